package views

import (
	"encoding/json"
	"maps"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// FollowsInputs reports whether a change of the workspace's inputs starts an apply.
func FollowsInputs(ws *workspace.Workspace) bool { return ws.Spec.Declared() && ws.Deletion == nil }

// WatchWorkspaces marks the named workspaces, and finds what is downstream of them and of the users.
func WatchWorkspaces(
	env *usecase.Env, tx *store.Tx, c access.Caller, orgID string, named, users []string,
) (*protocol.Watch, error) {
	upstreams, err := tx.UpstreamGraph(orgID)
	if err != nil {
		return nil, err
	}
	watch := &protocol.Watch{Users: users}
	downstream := downstreamOf(upstreams, slices.Concat(named, users))
	for some := range slices.Chunk(slices.Concat(named, slices.Sorted(maps.Keys(downstream))), usecase.PageSize) {
		found, err := ReadableNamed(tx, c, orgID, some)
		if err != nil {
			return nil, err
		}
		for _, ws := range found {
			if !downstream[ws.Name] {
				mark, err := markWorkspace(env, ws)
				if err != nil {
					return nil, err
				}
				watch.Marks = append(watch.Marks, mark)
			} else if FollowsInputs(ws) {
				watch.Downstream = append(watch.Downstream, protocol.Dependent{Name: ws.Name, Flow: ws.UpstreamValuesHash})
			}
		}
	}
	return watch, nil
}

// downstreamOf returns all that depends on the roots, however far away, less the roots themselves.
func downstreamOf(upstreams map[string][]string, roots []string) map[string]bool {
	dependents := map[string][]string{}
	for name, ups := range upstreams {
		for _, up := range ups {
			dependents[up] = append(dependents[up], name)
		}
	}
	found := map[string]bool{}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		for _, name := range dependents[queue[0]] {
			if !found[name] {
				found[name] = true
				queue = append(queue, name)
			}
		}
	}
	for _, root := range roots {
		delete(found, root)
	}
	return found
}

// markWorkspace leaves out the settings that change how a run goes, but not what it deploys.
func markWorkspace(env *usecase.Env, ws *workspace.Workspace) (protocol.Mark, error) {
	spec := ws.Spec
	spec.Approval = ""
	spec.Timeout = ""
	spec.Retry = nil
	spec.Sync = nil
	spec.Gateway = nil
	encoded, err := json.Marshal(spec)
	return protocol.Mark{
		Kind:   protocol.KindWorkspace,
		Name:   ws.Name,
		Digest: env.Store.Fingerprint("mark "+ws.ID, encoded),
	}, err
}

func MarkDocument(env *usecase.Env, doc *store.Document) (protocol.Mark, error) {
	encoded, err := json.Marshal(doc.Spec)
	return protocol.Mark{Kind: doc.Kind, Name: doc.Name, Digest: env.Store.Fingerprint("mark "+doc.ID, encoded)}, err
}

// superseded returns the marks that no longer stand. A digest is keyed, so a made-up one says nothing of what exists.
func (s *Service) superseded(
	tx *store.Tx, orgID string, marks []protocol.Mark, workspaces []*workspace.Workspace,
) ([]protocol.Mark, error) {
	byName := map[string]*workspace.Workspace{}
	for _, ws := range workspaces {
		byName[ws.Name] = ws
	}
	var stale []protocol.Mark
	for _, mark := range marks {
		var now protocol.Mark
		var err error
		if mark.Kind != protocol.KindWorkspace {
			now, err = s.currentMark(tx, orgID, mark)
		} else if ws := byName[mark.Name]; ws != nil {
			now, err = markWorkspace(s.Env, ws)
		} else {
			continue // Its missing line says that it is gone.
		}
		if err != nil {
			return nil, err
		}
		if now != mark {
			stale = append(stale, mark)
		}
	}
	return stale, nil
}

func (s *Service) currentMark(tx *store.Tx, orgID string, of protocol.Mark) (protocol.Mark, error) {
	doc, err := usecase.Optional(tx.Document(orgID, of.Kind, of.Name))
	if doc == nil {
		return protocol.Mark{}, err
	}
	return MarkDocument(s.Env, doc)
}
