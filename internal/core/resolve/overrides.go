package resolve

import (
	"slices"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
)

// Explained is Stored for people: each variable that has no effect names what wins over it.
// That includes a TF_VAR_ variable, which does reach the engine, but which the engine ranks below every other source.
func (s InputSources) Explained() []variable.Sourced {
	all := s.Stored()
	explained := slices.Clone(all)
	for i, v := range all {
		var winner string
		if v.Overridden {
			winner = s.winner(all, v.Variable)
		}
		if input, ok := strings.CutPrefix(v.Key, run.InputPrefix); ok && v.Category == variable.Env && winner == "" {
			winner = s.winner(all, variable.Variable{Key: input, Category: variable.Terraform})
		}
		explained[i].Overridden = winner != ""
		explained[i].OverriddenBy = winner
	}
	return explained
}

// winner names what gives a run its value for a key and category, or returns "" if nothing does.
func (s InputSources) winner(all []variable.Sourced, like variable.Variable) string {
	spec, key := s.Workspace.Spec, like.Key
	i := slices.IndexFunc(all, func(v variable.Sourced) bool {
		return !v.Overridden && variable.Compare(v.Variable, like) == 0
	})
	switch {
	case i >= 0 && all[i].Priority:
		return "the priority variable set " + all[i].Set
	case i >= 0 && all[i].SetID != "":
		return "the variable set " + all[i].Set
	case i >= 0:
		return "the workspace's own " + string(like.Category) + " variable " + key
	case like.Category == variable.Env:
		if slices.ContainsFunc(s.Profiles, func(p workspace.Profile) bool { return has(p.Env, key) || has(p.EnvFrom, key) }) {
			return "a Profile's environment"
		}
	case has(spec.VarsFrom, key):
		return "spec.varsFrom." + key + " of the workspace's document"
	case has(spec.Vars, key) || has(spec.TextVars, key):
		return "spec.vars." + key + " of the workspace's document"
	}
	return ""
}
