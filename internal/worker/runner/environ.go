package runner

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/variable"
	"furrow/internal/worker/runenv"
	"furrow/internal/worker/workdir"
)

func (j *engineSession) environ(workspace string) []string {
	config := j.progress.Work.Path(workdir.CLIConfig)
	return runenv.ForEngine(j.spool.Settings.Environ, j.Inputs, workspace, config, j.progress.Temp)
}

// stateFlag matches the engine's options that would send state somewhere else.
var stateFlag = regexp.MustCompile(`(?:^|\s)--?(state|state-out|backend|backend-config)(?:$|[=\s])`)

// checkEnv refuses a variable of the run's own that could not be honoured safely.
func (j *engineSession) checkEnv() error {
	unquote := strings.NewReplacer(`"`, "", `'`, "", `\`, "")
	for _, name := range slices.Sorted(maps.Keys(j.Inputs.Env)) {
		value := j.Inputs.Env[name]
		if err := variable.CheckEnv(name, value); err != nil {
			return err
		}
		if m := stateFlag.FindStringSubmatch(unquote.Replace(value)); m != nil && strings.HasPrefix(name, "TF_CLI_ARGS") {
			return fault.New(fault.Invalid,
				"%s holds -%s, but Furrow decides where state goes; remove it, "+
					"and use spec.backendConfig or the backend of a Profile",
				name, m[1])
		}
	}
	return nil
}

// steersInstall matches the variables by which a run could change where init finds providers.
var steersInstall = regexp.MustCompile(
	`(?i)^(TF_CLI_ARGS.*|HOME|PATH|XDG_.*|.*_PROXY|SSL_CERT_.*|LD_.*|DYLD_.*|GODEBUG|` +
		// These can make init start a program of the run's choice, which could swap a package.
		`GIT_.*|HG.*|SSH_.*|BASH_.*|ENV|AWS_(CONFIG|SHARED_CREDENTIALS)_FILE|GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES)$`,
)
