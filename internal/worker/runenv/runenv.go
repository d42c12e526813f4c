// Package runenv decides which environment variables a run gets.
package runenv

import (
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/run"
)

var (
	inheritedNames = []string{
		"PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "TZ", "SSH_AUTH_SOCK", "GIT_SSH", "GIT_SSH_COMMAND",
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
		"GIT_SSL_CAINFO", "GIT_SSL_CAPATH",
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
		if slices.Contains(inheritedNames, name) || HasInheritedPrefix(name) {
			kept = append(kept, entry)
		}
	}
	return kept
}

// HasInheritedPrefix reports whether a variable is in a family that runs inherit whole, such as AWS_.
func HasInheritedPrefix(name string) bool {
	return slices.ContainsFunc(inheritedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// ForEngine returns the environment of an engine and its providers, given the worker's. Later entries win.
// workspace is the value of terraform.workspace, and cliConfig and temp are paths of the run's own.
func ForEngine(worker []string, inputs run.Inputs, workspace, cliConfig, temp string) []string {
	env := Inherited(worker)
	env = append(env, inputs.Context.Environ()...)
	for _, name := range slices.Sorted(maps.Keys(inputs.Env)) {
		env = append(env, name+"="+inputs.Env[name])
	}
	return append(env,
		"TF_IN_AUTOMATION=1", "TF_INPUT=0", "CHECKPOINT_DISABLE=1", "TF_WORKSPACE="+workspace,
		"TF_CLI_CONFIG_FILE="+cliConfig, "TMPDIR="+temp,
	)
}
