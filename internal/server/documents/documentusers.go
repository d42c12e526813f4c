package documents

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/shortlist"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/policies"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// user is a workspace or a document that needs another document.
type user struct {
	documentKey
	// leaving says that the user is being deleted.
	leaving bool
	// keys are those that it reads of a Secret. It fetches if that is its sourceSecret.
	keys    []string
	fetches bool
}

func (u user) isLeaving() bool { return u.leaving }

func workspaceUser(ws *workspace.Workspace) user {
	return user{documentKey: documentKey{protocol.KindWorkspace, ws.Name}, leaving: ws.Deletion != nil}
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
			return nil, err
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

// usersOf returns what needs a document that is not a stack. A rule or a notification is needed only by
// the workspaces whose destroy it is to see: any other goes on well without it.
func usersOf(tx *store.Tx, doc *store.Document, changed []*workspace.Workspace) (users []user, err error) {
	if doc.Kind != protocol.KindSecret && doc.Kind != protocol.KindProfile {
		return watchedDeletions(tx, doc)
	}
	workspaces, err := linkedWorkspaces(tx, doc.OrgID, changed, linksTo(doc)...)
	if err != nil {
		return nil, err
	}
	if doc.Kind == protocol.KindSecret {
		return secretUsers(tx, doc, workspaces)
	}
	for _, ws := range workspaces {
		if slices.Contains(ws.Spec.Profiles, doc.Name) || ws.Spec.ClassName() == doc.Spec.Profile.DefaultFor {
			users = append(users, workspaceUser(ws))
		}
	}
	return users, nil
}

func watchedDeletions(tx *store.Tx, doc *store.Document) (users []user, err error) {
	deleting, err := tx.DeletingWorkspaces(doc.OrgID)
	if err != nil {
		return nil, err
	}
	if damage := usecase.FirstDamage(tx, deleting); damage != nil {
		return nil, damage
	}
	for _, ws := range deleting {
		var watched bool
		if n := doc.Spec.Notification; n != nil {
			watched = (len(n.Workspaces) == 0 ||
				slices.Contains(n.Workspaces, ws.Name)) && workspace.HasLabels(ws.Labels, n.Labels)
		} else {
			subject, err := policies.SubjectOf(tx, ws)
			if err != nil {
				return nil, err
			}
			watched = judges(doc.Rule(), subject)
		}
		if watched {
			users = append(users, workspaceUser(ws))
		}
	}
	return users, nil
}

func secretUsers(tx *store.Tx, secret *store.Document, workspaces []*workspace.Workspace) (users []user, err error) {
	for _, ws := range workspaces {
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
	docs, err := tx.AllDocuments(secret.OrgID)
	for _, doc := range docs {
		if damage := tx.Damage(doc.ID); damage != nil && mayNameSecrets(doc.Spec) {
			return nil, damage
		}
		u := user{documentKey: documentKey{doc.Kind, doc.Name}, leaving: doc.Deleting}
		for _, key := range policies.SecretKeysOf(doc.Spec) {
			if key != nil && key.Secret == secret.Name {
				u.keys = append(u.keys, key.Key)
			}
		}
		if len(u.keys) > 0 {
			users = append(users, u)
		}
	}
	return users, err
}

func mayNameSecrets(spec store.Spec) bool {
	return spec.Notification != nil || spec.RunTask != nil || spec.Profile != nil
}

func (b *Batch) noteDroppedKeys(doc *store.Document, spec store.Spec) {
	if doc.Spec.Secret == nil {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(doc.Spec.Secret.Data)) {
		if _, kept := spec.Secret.Data[key]; !kept {
			b.droppedKeys[doc.Name] = append(b.droppedKeys[doc.Name], key)
		}
	}
}

// checkDroppedKeys refuses to drop a key that is in use, since its value cannot be read back.
// It runs last, so that one apply may drop a key together with its users.
func (b *Batch) checkDroppedKeys() error {
	for _, name := range slices.Sorted(maps.Keys(b.droppedKeys)) {
		secret, err := b.Tx.Document(b.OrgID, protocol.KindSecret, name)
		if err != nil {
			return err
		}
		users, err := usersOf(b.Tx, secret, b.touched)
		if err != nil {
			return err
		}
		for _, key := range b.droppedKeys[name] {
			needing := slices.DeleteFunc(slices.Clone(users), func(u user) bool {
				return u.leaving || !slices.Contains(u.keys, key) && (!u.fetches || !neededToFetch(key, secret.Spec.Secret.Data))
			})
			if len(needing) > 0 {
				message := fmt.Sprintf("this drops the key %s, which is used by %s and cannot be read back; "+
					"keep the key, or stop using it in the same apply", key, listUsers(needing))
				b.refuse(protocol.KindSecret, name, message, "spec")
			}
		}
	}
	return nil
}

// neededToFetch reports whether a sourceSecret that is left with data would miss the key. It may change from one way of
// signing in to the other.
func neededToFetch(key string, data map[string]string) bool {
	switch key {
	case "username", "password":
		return data["sshKey"] == ""
	case "sshKey", "knownHosts":
		return data["password"] == ""
	}
	return false
}
