package views

import (
	"encoding/json"
	"fmt"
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

// WatchWorkspaces returns what a client needs to wait for an apply: a mark for each named workspace, and the workspaces
// downstream of the named ones and of users. Users are the workspaces that use a document which was applied.
func WatchWorkspaces(
	env *usecase.Env, tx *store.Tx, c access.Caller, orgID string, named, users []string,
) (*protocol.Watch, error) {
	upstreams, err := tx.UpstreamGraph(orgID)
	if err != nil {
		return nil, fmt.Errorf("read the dependencies: %w", err)
	}
	watch := &protocol.Watch{Users: users}
	downstream := downstreamOf(upstreams, slices.Concat(named, users))
	names := slices.Concat(named, slices.Sorted(maps.Keys(downstream)))
	for page := range slices.Chunk(names, usecase.PageSize) {
		found, err := ReadableNamed(tx, c, orgID, page)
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
	dependents := dependentsByName(upstreams)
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

// markWorkspace identifies a workspace's present spec. It ignores the settings that change how a run goes without
// changing what the run deploys.
func markWorkspace(env *usecase.Env, ws *workspace.Workspace) (protocol.Mark, error) {
	spec := ws.Spec
	spec.Approval = ""
	spec.Timeout = ""
	spec.Retry = nil
	spec.Sync = nil
	spec.Gateway = nil
	digest, err := specDigest(env, ws.ID, spec)
	return protocol.Mark{Kind: protocol.KindWorkspace, Name: ws.Name, Digest: digest}, err
}

// MarkDocument identifies a document's present spec, so that a client can tell when someone else has replaced it.
func MarkDocument(env *usecase.Env, doc *store.Document) (protocol.Mark, error) {
	digest, err := specDigest(env, doc.ID, doc.Spec)
	return protocol.Mark{Kind: doc.Kind, Name: doc.Name, Digest: digest}, err
}

// specDigest is keyed, so a client cannot learn what a spec holds by guessing digests.
func specDigest[Spec any](env *usecase.Env, id string, spec Spec) (string, error) {
	encoded, err := json.Marshal(spec)
	if err != nil {
		return "", fmt.Errorf("encode the spec of %s: %w", id, err)
	}
	return env.Store.Fingerprint("mark "+id, encoded), nil
}

// superseded returns the marks whose spec has changed since they were made.
func (s *Service) superseded(
	tx *store.Tx, orgID string, marks []protocol.Mark, workspaces []*workspace.Workspace,
) ([]protocol.Mark, error) {
	byName := map[string]*workspace.Workspace{}
	for _, ws := range workspaces {
		byName[ws.Name] = ws
	}
	var stale []protocol.Mark
	for _, mark := range marks {
		var current protocol.Mark
		var err error
		if mark.Kind != protocol.KindWorkspace {
			current, err = s.currentMark(tx, orgID, mark)
		} else if ws := byName[mark.Name]; ws != nil {
			current, err = markWorkspace(s.Env, ws)
		} else {
			// The client learns that the workspace is gone from its absence in the progress.
			continue
		}
		if err != nil {
			return nil, err
		}
		if current != mark {
			stale = append(stale, mark)
		}
	}
	return stale, nil
}

func (s *Service) currentMark(tx *store.Tx, orgID string, of protocol.Mark) (protocol.Mark, error) {
	doc, err := usecase.Optional(tx.Document(orgID, of.Kind, of.Name))
	if err != nil {
		return protocol.Mark{}, fmt.Errorf("read %s %s: %w", of.Kind, of.Name, err)
	}
	if doc == nil {
		return protocol.Mark{}, nil
	}
	return MarkDocument(s.Env, doc)
}
