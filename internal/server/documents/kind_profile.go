package documents

import (
	"slices"

	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

func prepareProfile(a *applier, draft *documentDraft) error {
	return a.resolveProjects(draft, draft.spec.Profile.Projects, "spec", "projects")
}

// linksToProfile returns the links of the workspaces that name the Profile, and of those that get it by their class.
func linksToProfile(doc *store.Document) []store.Link {
	return []store.Link{{Kind: store.ToProfile, Name: doc.Name}, {Kind: store.ToClass, Name: doc.Spec.Profile.DefaultFor}}
}

func profileLinks(_ *store.Tx, doc *store.Document) ([]store.Link, error) {
	return linksToProfile(doc), nil
}

func profileUsers(tx *store.Tx, doc *store.Document, changed []*workspace.Workspace) ([]user, error) {
	linked, err := linkedWorkspaces(tx, doc.OrgID, changed, linksToProfile(doc)...)
	if err != nil {
		return nil, err
	}
	var users []user
	for _, ws := range linked {
		if slices.Contains(ws.Spec.Profiles, doc.Name) || ws.Spec.ClassName() == doc.Spec.Profile.DefaultFor {
			users = append(users, workspaceUser(ws))
		}
	}
	return users, nil
}

// profileSecretKeys fails for a damaged Profile, which may name any Secret.
func profileSecretKeys(tx *store.Tx, doc *store.Document) ([]workspace.SecretKey, error) {
	return doc.Spec.Profile.SecretKeys(), tx.Damage(doc.ID)
}
