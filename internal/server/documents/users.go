package documents

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/shortlist"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// user is a workspace or a document that needs another document.
type user struct {
	documentKey
	// leaving says that the user is being deleted.
	leaving bool
	// keys are the keys that the user reads of a Secret.
	keys []string
	// fetches says that the Secret is the user's sourceSecret, or a Repository's secret.
	fetches bool
}

func (u user) isLeaving() bool { return u.leaving }

func workspaceUser(ws *workspace.Workspace) user {
	return user{documentKey: workspaceKey(ws.Name), leaving: ws.Deletion != nil}
}

func listUsers(users []user) string {
	const most = 5
	var names []string
	for _, u := range users {
		names = append(names, u.String())
	}
	return shortlist.Join(names, most)
}

// linkedWorkspaces returns, by name, the workspaces that may use something: those with any of the links,
// and those that a batch has changed, whose links are not stored yet.
func linkedWorkspaces(
	tx *store.Tx, orgID string, changed []*workspace.Workspace, links ...store.Link,
) ([]*workspace.Workspace, error) {
	byID := map[string]*workspace.Workspace{}
	for _, link := range links {
		linked, err := tx.Dependents(orgID, link)
		if err != nil {
			return nil, fmt.Errorf("list the dependents: %w", err)
		}
		if damage := usecase.FirstDamage(tx, linked); damage != nil {
			return nil, damage
		}
		for _, ws := range linked {
			byID[ws.ID] = ws
		}
	}
	for _, ws := range changed {
		byID[ws.ID] = ws
	}
	maps.DeleteFunc(byID, func(_ string, ws *workspace.Workspace) bool { return ws.Removed })
	return slices.SortedFunc(maps.Values(byID), func(a, b *workspace.Workspace) int {
		return strings.Compare(a.Name, b.Name)
	}), nil
}

// deletingUsers returns the workspaces that are being deleted, and that a document watches.
func deletingUsers(tx *store.Tx, orgID string, watches func(*workspace.Workspace) (bool, error)) ([]user, error) {
	deleting, err := tx.DeletingWorkspaces(orgID)
	if err != nil {
		return nil, fmt.Errorf("list the workspaces that are being deleted: %w", err)
	}
	if damage := usecase.FirstDamage(tx, deleting); damage != nil {
		return nil, damage
	}
	var users []user
	for _, ws := range deleting {
		watched, err := watches(ws)
		if err != nil {
			return nil, err
		}
		if watched {
			users = append(users, workspaceUser(ws))
		}
	}
	return users, nil
}

// WakeUsers has the workspaces reconciled that are concerned when a document changes or goes.
func WakeUsers(tx *store.Tx, doc *store.Document, now time.Time) error {
	if err := kindOf(doc.Kind).wake(tx, doc, now); err != nil {
		return fmt.Errorf("wake the users of %s: %w", keyOf(doc), err)
	}
	// A Repository's commit may have been refused for want of the document.
	if err := tx.WakeRepositories(doc.OrgID, now); err != nil {
		return fmt.Errorf("wake the Repositories: %w", err)
	}
	return nil
}

// wakeLinked marks as stale the workspaces that the document's links reach.
func wakeLinked(tx *store.Tx, doc *store.Document, now time.Time) error {
	links, err := kindOf(doc.Kind).links(tx, doc)
	if err != nil {
		return err
	}
	for _, link := range links {
		if err := tx.Invalidate(doc.OrgID, link, now); err != nil {
			return fmt.Errorf("mark the users as stale: %w", err)
		}
	}
	return nil
}
