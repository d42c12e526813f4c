package documents

import (
	"fmt"
	"maps"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/document"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/views"
)

// watch says which workspaces the caller is to wait for. It is called once the request's documents are all stored.
func (a *applier) watch() (*protocol.Watch, error) {
	var named []string
	for _, result := range a.results {
		if result.Kind == protocol.KindWorkspace && result.Effect != protocol.Pruned && result.Effect != protocol.Spared {
			named = append(named, result.Name)
		}
	}
	var marks []protocol.Mark
	users := map[string]bool{}
	for _, result := range a.results {
		if typeOf(result.Kind).Scope != document.Lendable || !a.declared[documentKey{result.Kind, result.Name}] {
			continue
		}
		doc, err := a.tx.Document(a.orgID, result.Kind, result.Name)
		if err != nil {
			return nil, fmt.Errorf("read the document: %w", err)
		}
		mark, err := views.MarkDocument(a.env, doc)
		if err != nil {
			return nil, err
		}
		marks = append(marks, mark)
		// An unchanged Secret or Profile that is applied beside workspaces must not make the caller wait for all its users.
		if result.Effect == protocol.Unchanged && len(named) > 0 {
			continue
		}
		if err := a.addUsers(users, doc); err != nil {
			return nil, err
		}
	}
	for _, name := range named {
		delete(users, name)
	}
	watch, err := views.WatchWorkspaces(a.env, a.tx, a.caller, a.orgID, named, slices.Sorted(maps.Keys(users)))
	if err != nil {
		return nil, err
	}
	watch.Marks = append(watch.Marks, marks...)
	return watch, nil
}

// addUsers adds the declared workspaces that use a Secret or Profile, and that the caller may read.
func (a *applier) addUsers(users map[string]bool, doc *store.Document) error {
	links, err := kindOf(doc.Kind).links(a.tx, doc)
	if err != nil {
		return err
	}
	for _, link := range links {
		found, err := a.tx.Dependents(a.orgID, link)
		if err != nil {
			return fmt.Errorf("list the dependents: %w", err)
		}
		for _, ws := range found {
			if views.FollowsInputs(ws) && a.caller.Can(access.Read, ws.Scope()) {
				users[ws.Name] = true
			}
		}
	}
	return nil
}
