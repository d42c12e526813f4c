package documents

import (
	"fmt"
	"slices"

	"furrow/internal/core/search"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/views"
)

func prepareNotification(a *applier, draft *documentDraft) error {
	a.checkURL(draft, draft.spec.Notification.URL)
	return nil
}

// notificationUsers returns the workspaces whose destroy the Notification is to report.
// Any other workspace goes on well without it.
func notificationUsers(tx *store.Tx, doc *store.Document, _ []*workspace.Workspace) ([]user, error) {
	spec := doc.Spec.Notification
	return deletingUsers(tx, doc.OrgID, func(ws *workspace.Workspace) (bool, error) {
		named := len(spec.Workspaces) == 0 || slices.Contains(spec.Workspaces, ws.Name)
		return named && workspace.HasLabels(ws.Labels, spec.Labels), nil
	})
}

func notificationSecretKeys(tx *store.Tx, doc *store.Document) ([]workspace.SecretKey, error) {
	return givenKeys(tx, doc, doc.Spec.Notification.URLFrom, doc.Spec.Notification.SigningKey)
}

func renameInNotification(renames workspace.Renames, spec store.Spec) store.Spec {
	spec.Notification = new(*spec.Notification)
	spec.Notification.Workspaces = renames.All(spec.Notification.Workspaces)
	return spec
}

// warnOfIdleFilters warns of a filter that matches no workspace, since the Notification would only stay silent.
func warnOfIdleFilters(a *applier) error {
	for _, doc := range a.req.Notifications {
		found, err := views.ReadableNamed(a.tx, a.caller, a.orgID, doc.Spec.Workspaces)
		if err != nil {
			return err
		}
		for _, name := range doc.Spec.Workspaces {
			if !slices.ContainsFunc(found, func(ws *workspace.Workspace) bool { return ws.Name == name }) {
				a.warn("Notification %s names workspace %s, which does not exist; check the spelling", doc.Metadata.Name, name)
			}
		}
		filter := search.WorkspaceFilter{}
		for key, value := range doc.Spec.Labels {
			filter.Tags = append(filter.Tags, search.TagMatch{Name: key, Value: value})
		}
		if len(filter.Tags) == 0 {
			continue
		}
		counts, err := a.tx.FleetCounts(a.caller.Readable(a.orgID), filter)
		if err != nil {
			return fmt.Errorf("count the workspaces: %w", err)
		}
		if len(counts) == 0 {
			a.warn("no workspace has all the labels that Notification %s asks for, so it sends nothing yet; check the spelling",
				doc.Metadata.Name)
		}
	}
	return nil
}
