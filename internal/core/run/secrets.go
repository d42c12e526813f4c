package run

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/mask"
	"furrow/internal/core/state"
)

// GivenOpenly returns those of the values that the inputs give a module without calling them secrets.
func (in Inputs) GivenOpenly(values []string) []string {
	if len(values) == 0 {
		return nil
	}
	var given []string
	for _, value := range in.Vars {
		given = append(given, mask.Values(value)...)
	}
	for _, texts := range []map[string]string{in.TextVars, in.Env} {
		for _, text := range texts {
			given = append(given, text)
		}
	}
	return mask.Within(values, mask.New(in.Secrets).Text(strings.Join(given, "\x00")))
}

// LateSecrets are values that became secrets after a workspace's runs had been given them in the open, as when
// a variable is made sensitive. No worker has masked them in those runs, so they are masked as the runs are read.
type LateSecrets struct {
	// Values are in order, newest first.
	Values []string `json:"values"`
	// Until is when the newest became a secret. Later runs know them all.
	Until time.Time `json:"until"`
	// FromStates are the sensitive outputs that plans could read from remote states. Only previews hide them.
	FromStates []string `json:"fromStates,omitempty"`
}

// Concern reports whether the run began before one of the values became a secret.
func (l LateSecrets) Concern(r *Run) bool {
	return len(l.Values) > 0 && len(r.Timeline) > 0 && !r.Timeline[0].At.After(l.Until)
}

// Masker hides the values, and the forms in which a diff or a message may have kept them:
// the start of one that was cut short, and the leaves of one that is a JSON document.
func (l LateSecrets) Masker() *mask.Masker {
	const start = 24
	forms := slices.Clone(l.Values)
	for _, value := range l.Values {
		if runes := []rune(value); len(runes) > start {
			forms = append(forms, string(runes[:start]))
		}
		forms = append(forms, mask.Values(json.RawMessage(value))...)
	}
	return mask.New(forms)
}

// MaskChanges returns a copy of changes that have been drawn already, with more secrets hidden.
func MaskChanges(changes []Change, m *mask.Masker) []Change {
	if m == nil {
		return changes
	}
	masked := slices.Clone(changes)
	for i, c := range masked {
		masked[i] = c.Masked(m)
	}
	return masked
}

// Masked returns a copy of the change with more secrets hidden.
func (c Change) Masked(m *mask.Masker) Change {
	c.Address = m.Text(c.Address)
	c.MovedFrom = m.Text(c.MovedFrom)
	c.ImportedFrom = m.Text(c.ImportedFrom)
	c.Attributes = slices.Clone(c.Attributes)
	for i, a := range c.Attributes {
		c.Attributes[i] = AttributeChange{Path: m.Text(a.Path), Before: hideWhole(a.Before, m), After: hideWhole(a.After, m)}
	}
	c.Diff = slices.Clone(c.Diff)
	for i, line := range c.Diff {
		line.Name = m.Text(line.Name)
		line.Path = m.Text(line.Path)
		line.Was = hideWhole(line.Was, m)
		line.Value = hideWhole(line.Value, m)
		c.Diff[i] = line
	}
	return c
}

// MaskAssertions returns a copy of the assertions with more secrets hidden.
func MaskAssertions(all []state.Assertion, m *mask.Masker) []state.Assertion {
	masked := slices.Clone(all)
	for i, a := range masked {
		masked[i] = state.Assertion{Address: m.Text(a.Address), Message: m.Text(a.Message)}
	}
	return masked
}

// MaskStages returns a copy of the stages with more secrets hidden in what policies and tasks said,
// and whether there were any.
func MaskStages(stages []Stage, m *mask.Masker) (masked []Stage, found bool) {
	hide := func(text *string) {
		found = found || m.In(*text)
		*text = m.Text(*text)
	}
	masked = CloneStages(stages)
	for _, stage := range masked {
		for i := range stage.Tasks {
			hide(&stage.Tasks[i].Message)
			hide(&stage.Tasks[i].URL)
		}
		for _, set := range stage.PolicySets {
			for i, policy := range set.Policies {
				messages := slices.Clone(policy.Messages)
				for j := range messages {
					hide(&messages[j])
				}
				set.Policies[i].Messages = messages
			}
		}
	}
	return masked, found
}

// Mask hides more secrets in the run's message, and in what its check blocks, policies and tasks have said.
func (r *Run) Mask(m *mask.Masker) {
	r.maskReviews(m)
	message := m.Text(r.Message)
	assertions := MaskAssertions(r.Assertions, m)
	stages, inStages := MaskStages(r.Stages, m)
	if message == r.Message && slices.Equal(assertions, r.Assertions) && !inStages {
		return
	}
	r.changed()
	r.Message = message
	r.Assertions = assertions
	r.Stages = stages
}

// MaskFindings returns a copy of the findings with more secrets hidden.
func MaskFindings(findings []Finding, m *mask.Masker) []Finding {
	masked := make([]Finding, len(findings))
	for i, f := range findings {
		tags := map[string][]Tag{}
		for key, values := range f.Tags {
			shown := m.Text(key)
			for _, tag := range values {
				tags[shown] = append(tags[shown], Tag{Label: m.Text(tag.Label), Level: m.Text(tag.Level)})
			}
		}
		masked[i] = Finding{
			ID: m.Text(f.ID), Description: m.Text(f.Description), Body: m.Text(f.Body), URL: m.Text(f.URL), Tags: tags,
		}
	}
	return masked
}

// hideWhole hides all of a value that holds a secret, since it may have been cut short within that secret.
func hideWhole(value string, m *mask.Masker) string {
	if m.In(value) {
		return mask.Placeholder
	}
	return value
}
