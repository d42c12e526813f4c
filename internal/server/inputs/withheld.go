package inputs

import (
	"fmt"
	"strings"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Withheld are the values that a preview must not get, whatever its proposed documents say. Each has the words that
// name it. They go by the stored documents, which no preview can change.
type Withheld struct {
	// ForApplies are given only to applies, and ForForge can write to a forge.
	ForApplies, ForForge Named
	// Open are those that the stored documents give to plans already.
	Open Named
}

// Named describes secret values, without regard to white space at their ends.
type Named map[string]string

// Of returns what describes a value, or "".
func (n Named) Of(value string) string { return n[strings.TrimSpace(value)] }

func (n Named) add(value, words string) {
	value = strings.TrimSpace(value)
	if value != "" {
		n[value] = words
	}
}

// LoadWithheld reads what is withheld from previews of a workspace.
func LoadWithheld(tx *store.Tx, orgID, workspaceID string) (Withheld, error) {
	w := Withheld{ForApplies: Named{}, ForForge: Named{}, Open: Named{}}
	secrets := secretReader{tx: tx, orgID: orgID, read: map[string]map[string]string{}}
	open, err := keysInSpec(tx, workspaceID)
	if err != nil {
		return w, err
	}
	profiles, err := tx.Documents(orgID, protocol.KindProfile)
	if err != nil {
		return w, fmt.Errorf("list the Profiles: %w", err)
	}
	for _, doc := range profiles {
		// A damaged Profile may withhold anything.
		if err := tx.Damage(doc.ID); err != nil {
			return w, err
		}
		open = append(open, doc.Spec.Profile.PlanSecretKeys()...)
		for _, key := range doc.Spec.Profile.ApplyEnvFrom {
			w.ForApplies.add(secrets.data(key.Secret)[key.Key], "key "+key.Key+" of Secret "+key.Secret)
		}
	}
	repositories, err := tx.Repositories(orgID)
	if err != nil {
		return w, fmt.Errorf("list the Repositories: %w", err)
	}
	for _, doc := range repositories {
		spec := doc.Spec.Repository
		for _, value := range spec.ForgeSecrets(secrets.data(spec.Secret)) {
			w.ForForge.add(value, "Secret "+spec.Secret)
		}
	}
	for _, key := range open {
		w.Open.add(secrets.data(key.Secret)[key.Key], "Secret "+key.Secret)
	}
	return w, secrets.err
}

// keysInSpec returns the keys of Secrets that a workspace's stored spec uses. A new workspace has none.
func keysInSpec(tx *store.Tx, workspaceID string) (keys []workspace.SecretKey, err error) {
	ws, err := usecase.Optional(tx.Workspace(workspaceID))
	if ws == nil || ws.Removed {
		return nil, err
	}
	for _, ref := range ws.Spec.AllRefs() {
		keys = append(keys, workspace.SecretKey{Secret: ref.Secret, Key: ref.Key})
	}
	return keys, nil
}

// secretReader reads each Secret once, and keeps its first error.
type secretReader struct {
	tx    *store.Tx
	orgID string
	read  map[string]map[string]string
	err   error
}

func (r *secretReader) data(name string) map[string]string {
	if data, ok := r.read[name]; ok || name == "" || r.err != nil {
		return data
	}
	r.read[name] = nil
	doc, err := usecase.Optional(r.tx.Document(r.orgID, protocol.KindSecret, name))
	if err != nil {
		r.err = fmt.Errorf("read Secret %s: %w", name, err)
	}
	if doc != nil {
		r.read[name] = doc.Spec.Secret.Data
	}
	return r.read[name]
}
