package run

import "regexp"

// Scope says in which ways a plan looked at less than everything, or changed less than it saw.
type Scope struct {
	Targeted    bool
	RefreshOnly bool
	SkipRefresh bool
}

// Whole reports whether applying the plan leaves nothing that differs from the configuration.
func (s Scope) Whole() bool { return s == Scope{} }

// These find options in TF_CLI_ARGS. Text within a quoted value may match too, which errs on the safe side.
var (
	targetOption      = regexp.MustCompile(`(^|\s)['"]?--?(target|exclude)(-file)?\b`)
	refreshOnlyOption = regexp.MustCompile(`(?i)(^|\s)['"]?--?refresh-only(=['"]?(true|t|1))?['"]?(\s|$)`)
	skipRefreshOption = regexp.MustCompile(`(?i)(^|\s)['"]?--?refresh=['"]?(false|f|0)\b`)
)

// Scope returns the scope of the run's plan, which was made in the environment env.
func (r *Run) Scope(env map[string]string) Scope {
	args := env["TF_CLI_ARGS"] + " " + env["TF_CLI_ARGS_plan"]
	scope := Scope{Targeted: len(r.Options.Targets) > 0 || targetOption.MatchString(args)}
	// The runner takes the options about refreshing out of a repair's environment.
	if r.Operation != OpRepair {
		scope.RefreshOnly = r.Options.RefreshOnly || refreshOnlyOption.MatchString(args)
		scope.SkipRefresh = r.Options.SkipRefresh || skipRefreshOption.MatchString(args)
	}
	return scope
}
