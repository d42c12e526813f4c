package stage

import (
	"slices"

	"furrow/internal/core/run"
)

// Standing holds the properties of a workspace that decide which rules judge its applies.
type Standing struct {
	Subject
	// Local workspaces have no runs, so no rule judges them.
	Local bool
}

// Escaped returns a mandatory rule that a change would let a workspace avoid, either by leaving the rule's scope or by
// becoming a local workspace within that scope. For a new workspace, before is nil.
func Escaped(before *Standing, after Standing, rules []Rule) (Rule, bool) {
	for _, rule := range rules {
		var had []run.StageName
		if before != nil {
			had = rule.mandatoryAt(before.Subject)
		}
		wasLocal := before != nil && before.Local
		has := rule.mandatoryAt(after.Subject)
		if after.Local && len(has) > 0 && (!wasLocal || len(had) == 0) {
			return rule, true
		}
		lost := slices.ContainsFunc(had, func(at run.StageName) bool { return !slices.Contains(has, at) })
		if lost && !wasLocal {
			return rule, true
		}
	}
	return Rule{}, false
}

// mandatoryAt returns the stages at which the rule can stop the workspace's runs.
func (r Rule) mandatoryAt(ws Subject) []run.StageName {
	rules := For(ws, []Rule{r})
	if rules.Digest == "" {
		return nil
	}
	var names []run.StageName
	for _, s := range rules.Stages {
		if len(s.PolicySets) > 0 || s.Tasks[0].Enforcement == run.Mandatory {
			names = append(names, s.Name)
		}
	}
	return names
}

// Weakens reports whether replacing the attachment with next could stop fewer runs. For a removal, next is zero.
func (a Attachment) Weakens(next Attachment) bool {
	if a.Enforcement != run.Mandatory {
		return false
	}
	dropped := func(at run.StageName) bool { return at != run.PostApply && !slices.Contains(next.Stages, at) }
	return next.Enforcement != run.Mandatory || slices.ContainsFunc(a.Stages, dropped)
}
