package vcs

import (
	"fmt"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

func sharedKey(kind store.LinkKind, name string) string { return fmt.Sprint(kind, " ", name) }

// sharedKeysOf returns the keys of sharedMarks by which a spec gets Profiles and Secrets.
func sharedKeysOf(spec workspace.Spec) []string {
	keys := []string{sharedKey(store.ToClass, spec.ClassName())}
	for _, name := range spec.Profiles {
		keys = append(keys, sharedKey(store.ToProfile, name))
	}
	for _, ref := range spec.AllRefs() {
		if ref.Secret != "" {
			keys = append(keys, sharedKey(store.ToSecret, ref.Secret))
		}
	}
	if spec.SourceSecret != "" {
		keys = append(keys, sharedKey(store.ToSecret, spec.SourceSecret))
	}
	return keys
}

// sharedMarks returns a mark for each Secret, each Profile and each class that has Profiles. It changes with any edit
// of those, or of a Secret that the Profile uses.
func (s *surroundings) sharedMarks() (map[string]string, error) {
	secrets, err := s.tx.Documents(s.c.doc.OrgID, protocol.KindSecret)
	if err != nil {
		return nil, fmt.Errorf("list the Secrets: %w", err)
	}
	profiles, err := s.tx.Documents(s.c.doc.OrgID, protocol.KindProfile)
	if err != nil {
		return nil, fmt.Errorf("list the Profiles: %w", err)
	}
	version := func(doc *store.Document) string { return fmt.Sprint(doc.ID, "@", doc.Generation, " ") }
	marks := map[string]string{}
	for _, doc := range secrets {
		marks[sharedKey(store.ToSecret, doc.Name)] = version(doc)
	}
	for _, doc := range profiles {
		mark := version(doc)
		for _, name := range doc.Spec.Profile.SecretNames() {
			mark += marks[sharedKey(store.ToSecret, name)]
		}
		marks[sharedKey(store.ToProfile, doc.Name)] = mark
		if class := doc.Spec.Profile.DefaultFor; class != "" {
			marks[sharedKey(store.ToClass, class)] += mark
		}
	}
	return marks, nil
}

// sharedChanged reports whether one of an attempt's Shared marks is out of date.
func (s *surroundings) sharedChanged(then map[string]string) (changed bool, err error) {
	if len(then) == 0 {
		return false, nil
	}
	if s.shared == nil {
		s.shared, err = s.sharedMarks()
		if err != nil {
			return false, err
		}
	}
	for key, mark := range then {
		changed = changed || s.shared[key] != mark
	}
	return changed, nil
}
