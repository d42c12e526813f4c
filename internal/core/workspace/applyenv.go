package workspace

import (
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/variable"
)

// plannedPrefixes begin the variables whose effect a saved plan has fixed.
var plannedPrefixes = []string{"TF_VAR_", "TF_CLI_ARGS", "TF_ENCRYPTION"}

func (p Profile) validateApplyEnv(problems *fault.Problems) {
	for _, name := range slices.Sorted(maps.Keys(p.ApplyEnv)) {
		problems.Check(checkApplyEnv(name, p.ApplyEnv[name]), "applyEnv", name)
	}
	for _, name := range slices.Sorted(maps.Keys(p.ApplyEnvFrom)) {
		err := checkApplyEnv(name, "")
		if err == nil {
			err = p.ApplyEnvFrom[name].Validate()
		}
		problems.Check(err, "applyEnvFrom", name)
		if _, twice := p.ApplyEnv[name]; twice {
			problems.Add("this variable is also in applyEnv; keep one", "applyEnvFrom", name)
		}
	}
}

func checkApplyEnv(name, value string) error {
	if slices.ContainsFunc(plannedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
		return fault.New(fault.Invalid, "an apply must have the same %s as its plan; move it to env or envFrom, "+
			"and give applies only the variables that a provider or backend signs in with", name)
	}
	return variable.CheckEnv(name, value)
}

// PlanSecretKeys returns the keys of Secrets that the profile gives to every run, plans included.
func (p Profile) PlanSecretKeys() []SecretKey {
	return slices.AppendSeq(slices.Collect(maps.Values(p.Secrets)), maps.Values(p.EnvFrom))
}
