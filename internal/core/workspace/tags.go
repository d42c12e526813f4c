package workspace

import (
	"maps"
	"strings"
	"unicode"

	"furrow/internal/core/fault"
)

// A workspace has one set of labels, which HCP's API and the stock CLI call tags. A plain tag is a
// label with no value. Those in its document are the document's alone to change; the others are
// remembered in Tags, so that applying the document again leaves them be.

// DeclaredLabels returns the labels that the workspace has from its document.
func (w *Workspace) DeclaredLabels() map[string]string {
	declared := maps.Clone(w.Labels)
	for key := range w.Tags {
		delete(declared, key)
	}
	return declared
}

// DeclareLabels replaces the labels from the workspace's document, which takes over any tag that it names.
func (w *Workspace) DeclareLabels(declared map[string]string) {
	tags := maps.Clone(w.Tags)
	for key := range declared {
		delete(tags, key)
	}
	w.join(declared, tags)
}

func (w *Workspace) join(declared, tags map[string]string) {
	w.Labels = map[string]string{}
	w.Tags = tags
	maps.Copy(w.Labels, tags)
	maps.Copy(w.Labels, declared)
}

// TagChange changes the labels that are not a document's.
type TagChange struct {
	// Clear first takes them all away.
	Clear bool
	// Bind sets values. Add gives a plain tag, unless the workspace has that key with any value.
	Bind        map[string]string
	Add, Remove []string
}

// Retag makes a change, whole or not at all.
func (w *Workspace) Retag(change TagChange) error {
	declared, tags := w.DeclaredLabels(), map[string]string{}
	if !change.Clear {
		maps.Copy(tags, w.Tags)
	}
	for _, key := range change.Remove {
		if _, ok := declared[key]; ok {
			return w.labelIsDeclared(key)
		}
		delete(tags, key)
	}
	for key, value := range change.Bind {
		if fixed, ok := declared[key]; !ok {
			tags[key] = value
		} else if fixed != value {
			return w.labelIsDeclared(key)
		}
	}
	for _, key := range change.Add {
		if _, ok := declared[key]; !ok && tags[key] == "" {
			tags[key] = ""
		}
	}
	for key, value := range tags {
		// Lists of tags are searched for with commas between them.
		if strings.Contains(key, ",") || strings.ContainsFunc(key+value, unicode.IsControl) {
			return fault.New(fault.Invalid, "the tag %.64q cannot have a comma in its key, nor a control character anywhere",
				key)
		}
	}
	if err := CheckLabels(tags); err != nil {
		return err
	}
	w.join(declared, tags)
	return nil
}

func (w *Workspace) labelIsDeclared(key string) error {
	return fault.New(fault.Invalid,
		"the tag %q of workspace %s is a label in its document; change it there, and run `furrow apply`", key, w.Name)
}

// The limits on labels.
const (
	maxLabels     = 64
	maxLabelBytes = 256
)

// CheckLabels returns an error unless the labels are within their limits.
func CheckLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return fault.New(fault.Invalid, "there are %d labels; the limit is %d", len(labels), maxLabels)
	}
	for key, value := range labels {
		if key == "" || len(key) > maxLabelBytes || len(value) > maxLabelBytes {
			return fault.New(fault.Invalid, "a label needs a key, and its key and value are each limited to %d bytes",
				maxLabelBytes)
		}
	}
	return nil
}

// HasLabels reports whether labels holds every one of wanted.
func HasLabels(labels, wanted map[string]string) bool {
	for key, value := range wanted {
		if got, ok := labels[key]; !ok || got != value {
			return false
		}
	}
	return true
}
