package documents

import (
	"maps"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/views"
)

// watch says what the batch's documents concern. It is called once they are all stored.
func (b *Batch) watch() (*protocol.Watch, error) {
	var named []string
	for _, result := range b.Results {
		if result.Kind == protocol.KindWorkspace && result.Effect != protocol.Pruned && result.Effect != protocol.Spared {
			named = append(named, result.Name)
		}
	}
	var marks []protocol.Mark
	users := map[string]bool{}
	for _, result := range b.Results {
		if result.Kind != protocol.KindSecret && result.Kind != protocol.KindProfile ||
			!b.declared[result.Kind][result.Name] {
			continue
		}
		doc, err := b.Tx.Document(b.OrgID, result.Kind, result.Name)
		if err != nil {
			return nil, err
		}
		mark, err := views.MarkDocument(b.Env, doc)
		if err != nil {
			return nil, err
		}
		marks = append(marks, mark)
		// A shared document that merely comes along must not make the caller answer for all who use it.
		if result.Effect == protocol.Unchanged && len(named) > 0 {
			continue
		}
		if err := b.addUsers(users, doc); err != nil {
			return nil, err
		}
	}
	for _, name := range named {
		delete(users, name)
	}
	watch, err := views.WatchWorkspaces(b.Env, b.Tx, b.caller, b.OrgID, named, slices.Sorted(maps.Keys(users)))
	if err != nil {
		return nil, err
	}
	watch.Marks = append(watch.Marks, marks...)
	return watch, nil
}

// addUsers adds the declared workspaces that use a Secret or Profile, and that the caller may read.
func (b *Batch) addUsers(users map[string]bool, doc *store.Document) error {
	links, err := b.linksReaching(doc)
	if err != nil {
		return err
	}
	for _, link := range links {
		found, err := b.Tx.Dependents(b.OrgID, link)
		if err != nil {
			return err
		}
		for _, ws := range found {
			if views.FollowsInputs(ws) && b.caller.Can(access.Read, ws.Scope()) {
				users[ws.Name] = true
			}
		}
	}
	return nil
}
