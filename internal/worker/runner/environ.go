package runner

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/variable"
	"furrow/internal/worker/spool"
)

var (
	inheritedNames = []string{
		"PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "TZ", "SSH_AUTH_SOCK", "GIT_SSH", "GIT_SSH_COMMAND",
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH",
		"STORAGE_EMULATOR_HOST", "IDENTITY_ENDPOINT", "IDENTITY_HEADER", "MSI_ENDPOINT", "MSI_SECRET",
	}
	inheritedPrefixes = []string{
		"LC_", "AWS_", "ARM_", "AZURE_", "GOOGLE_", "GCLOUD_", "GCE_METADATA_", "CLOUDSDK_", "KUBE", "VAULT_", "BAO_",
		"ALICLOUD_", "ALIBABA_CLOUD_", "CLOUDFLARE_", "DIGITALOCEAN_", "HCLOUD_", "LINODE_", "OCI_", "OS_", "SCW_",
	}
)

// Inherited returns the part of a worker's environment that runs get: its identity in the clouds
// and what it takes to reach them. Nothing of Furrow's own, and no setting of the engines, is in it.
func Inherited(environ []string) []string {
	var kept []string
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		if slices.Contains(inheritedNames, name) || slices.ContainsFunc(inheritedPrefixes, func(p string) bool { return strings.HasPrefix(name, p) }) {
			kept = append(kept, entry)
		}
	}
	return kept
}

func (j *job) environ(workspace string) []string {
	return environ(j.spool.Settings, j.Inputs, workspace, j.progress.Work, j.progress.Temp)
}

// environ returns the engine's environment. Later entries win.
func environ(settings spool.Settings, inputs run.Inputs, workspace string, w workDir, temp string) []string {
	env := Inherited(settings.Environ)
	env = append(env, inputs.Context.Environ()...)
	for _, name := range slices.Sorted(maps.Keys(inputs.Env)) {
		env = append(env, name+"="+inputs.Env[name])
	}
	return append(env,
		"TF_IN_AUTOMATION=1", "TF_INPUT=0", "CHECKPOINT_DISABLE=1", "TF_WORKSPACE="+workspace,
		"TF_CLI_CONFIG_FILE="+w.path(cliConfig), "TMPDIR="+temp,
	)
}

// stateFlag matches the engine's options that would send state somewhere else.
var stateFlag = regexp.MustCompile(`(?:^|\s)--?(state|state-out|backend|backend-config)(?:$|[=\s])`)

// checkEnv refuses a variable of the run's own that could not be honoured safely.
func (j *job) checkEnv() error {
	unquote := strings.NewReplacer(`"`, "", `'`, "", `\`, "")
	for _, name := range slices.Sorted(maps.Keys(j.Inputs.Env)) {
		value := j.Inputs.Env[name]
		if err := variable.CheckEnv(name, value); err != nil {
			return err
		}
		if m := stateFlag.FindStringSubmatch(unquote.Replace(value)); m != nil && strings.HasPrefix(name, "TF_CLI_ARGS") {
			return fault.New(fault.Invalid, "%s holds -%s, but Furrow decides where state goes; remove it, and use spec.backendConfig or the backend of a Profile", name, m[1])
		}
	}
	return nil
}

// steersInstall matches the variables by which a run could change where init finds providers.
var steersInstall = regexp.MustCompile(`(?i)^(TF_CLI_ARGS.*|HOME|PATH|XDG_.*|.*_PROXY|SSL_CERT_.*|LD_.*|DYLD_.*|GODEBUG|` +
	// These can make init start a program of the run's choice, which could swap a package.
	`GIT_.*|HG.*|SSH_.*|BASH_.*|ENV|AWS_(CONFIG|SHARED_CREDENTIALS)_FILE|GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES)$`)
