package documents

import (
	"fmt"
	"maps"
	"slices"

	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// prepareSecret finds the projects that the Secret is lent to, and notes the keys that it loses.
func prepareSecret(a *applier, draft *documentDraft) error {
	if draft.old != nil {
		for _, key := range slices.Sorted(maps.Keys(draft.old.Spec.Secret.Data)) {
			if _, kept := draft.spec.Secret.Data[key]; !kept {
				a.droppedKeys[draft.name] = append(a.droppedKeys[draft.name], key)
			}
		}
	}
	return a.resolveProjects(draft, draft.spec.Secret.Projects, "spec", "projects")
}

// secretLinks includes the links to each Profile that uses the Secret. A workspace whose
// Profile has only just begun to use the Secret may not have its own link yet.
func secretLinks(tx *store.Tx, secret *store.Document) ([]store.Link, error) {
	profiles, err := tx.Documents(secret.OrgID, protocol.KindProfile)
	if err != nil {
		return nil, fmt.Errorf("list the Profiles: %w", err)
	}
	links := []store.Link{{Kind: store.ToSecret, Name: secret.Name}}
	for _, profile := range profiles {
		if slices.Contains(profile.Spec.Profile.SecretNames(), secret.Name) {
			links = append(links, linksToProfile(profile)...)
		}
	}
	return links, nil
}

// secretUsers returns the workspaces whose own spec names the Secret, and then the documents that name it.
func secretUsers(tx *store.Tx, secret *store.Document, changed []*workspace.Workspace) ([]user, error) {
	linked, err := linkedWorkspaces(tx, secret.OrgID, changed, store.Link{Kind: store.ToSecret, Name: secret.Name})
	if err != nil {
		return nil, err
	}
	var users []user
	for _, ws := range linked {
		u := workspaceUser(ws)
		u.fetches = ws.Spec.SourceSecret == secret.Name
		for _, ref := range ws.Spec.AllRefs() {
			if ref.Secret == secret.Name {
				u.keys = append(u.keys, ref.Key)
			}
		}
		if u.fetches || len(u.keys) > 0 {
			users = append(users, u)
		}
	}
	documents, err := documentsNamingSecret(tx, secret)
	return append(users, documents...), err
}

func documentsNamingSecret(tx *store.Tx, secret *store.Document) ([]user, error) {
	docs, err := tx.AllDocuments(secret.OrgID)
	if err != nil {
		return nil, fmt.Errorf("list the documents: %w", err)
	}
	var users []user
	for _, doc := range docs {
		named, err := kindOf(doc.Kind).secretKeys(tx, doc)
		if err != nil {
			return nil, err
		}
		u := user{documentKey: keyOf(doc), leaving: doc.Deleting}
		for _, key := range named {
			if key.Secret == secret.Name {
				u.keys = append(u.keys, key.Key)
				u.fetches = u.fetches || key.Key == ""
			}
		}
		if len(u.keys) > 0 {
			users = append(users, u)
		}
	}
	return users, nil
}

// givenKeys returns those of a document's optional keys that are set.
// It fails for a damaged document, which may name any Secret.
func givenKeys(tx *store.Tx, doc *store.Document, optional ...*workspace.SecretKey) ([]workspace.SecretKey, error) {
	var keys []workspace.SecretKey
	for _, key := range optional {
		if key != nil {
			keys = append(keys, *key)
		}
	}
	return keys, tx.Damage(doc.ID)
}

// checkDroppedKeys refuses to drop a key that is in use, since its value cannot be read back.
// It runs after pruning, so that one apply may drop a key together with its users.
func checkDroppedKeys(a *applier) error {
	for _, name := range slices.Sorted(maps.Keys(a.droppedKeys)) {
		secret, err := a.tx.Document(a.orgID, protocol.KindSecret, name)
		if err != nil {
			return fmt.Errorf("read the Secret: %w", err)
		}
		users, err := secretUsers(a.tx, secret, a.touched)
		if err != nil {
			return err
		}
		for _, key := range a.droppedKeys[name] {
			needing := slices.DeleteFunc(slices.Clone(users), func(u user) bool {
				needs := slices.Contains(u.keys, key) || u.fetches && neededToFetch(key, secret.Spec.Secret.Data)
				return u.leaving || !needs
			})
			if len(needing) > 0 {
				message := fmt.Sprintf("this drops the key %s, which is used by %s and cannot be read back; "+
					"keep the key, or stop using it in the same apply", key, listUsers(needing))
				a.refuse(protocol.KindSecret, name, message, "spec")
			}
		}
	}
	return nil
}

// neededToFetch reports whether a sourceSecret that is left with data would miss the key. It may change from one way of
// signing in to the other.
func neededToFetch(key string, data map[string]string) bool {
	left := source.CredentialsIn(data)
	switch key {
	case "username":
		return left.SSHKey == "" && data["token"] == ""
	case "password", "token":
		return !left.Usable()
	case "sshKey", "knownHosts":
		return left.Password == ""
	}
	return false
}
