// Package ownsecrets finds the secrets in what a worker lends to its runs, so that they can be masked:
// its environment, and the credential files that the environment or the home directory has.
package ownsecrets

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// homeFiles are the patterns of the files, among those that runs get from the worker's home, that hold secrets.
const homeFiles = `.aws/credentials .aws/config .aws/sso/cache/* .aws/cli/cache/* .aws/login/cache/*
	.azure/msal_token_cache.json .azure/service_principal_entries.json .azure/accessTokens.json
	.config/gcloud/*.json .config/gcloud/credentials.db .config/gcloud/access_tokens.db
	.config/gcloud/legacy_credentials/*/adc.json
	.kube/config .kube/cache/oidc-login/* .oci/* .oci/sessions/*/* .aliyun/config.json
	.config/openstack/*.yaml .config/scw/config.yaml .vault-token .ssh/*
	.gitconfig .config/git/* .git-credentials .netrc
	.config/helm/repositories.yaml .config/helm/registry/config.json .docker/config.json`

// movedFiles gives, for each variable that moves a tool's directory out of the home, where that usually is.
var movedFiles = map[string]string{"AZURE_CONFIG_DIR": ".azure/", "CLOUDSDK_CONFIG": ".config/gcloud/"}

const serviceAccountToken = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// largestFile is the size above which a file is taken for something other than credentials.
const largestFile = 1 << 20

// namesPublicFiles matches the variables that name programs or certificate authorities, which are large.
var namesPublicFiles = regexp.MustCompile(`^(PATH|GIT_SSH|SSL_CERT_.*)$|CA_?(BUNDLE|CERT|INFO|PATH)`)

// Find returns the secrets in an environment and in its credential files, as they are now.
func Find(environ []string) []string {
	env := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	var secrets []string
	for name, value := range env {
		secrets = append(secrets, InValue(name, value)...)
		if namesPublicFiles.MatchString(name) {
			continue
		}
		for _, path := range pathsIn(value) {
			secrets = append(secrets, inFile(name, path)...)
		}
	}
	for _, path := range usualFiles(env) {
		secrets = append(secrets, inFile("", path)...)
	}
	secrets = slices.DeleteFunc(secrets, isOrdinary)
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

// pathsIn returns the absolute paths in a value, which may be a list or a command.
func pathsIn(value string) []string {
	words := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" \t\n:,='\"", r) })
	if !slices.Contains(words, value) {
		words = append(words, value)
	}
	return slices.DeleteFunc(words, func(word string) bool { return !filepath.IsAbs(word) })
}

func usualFiles(env map[string]string) []string {
	var paths []string
	if env["KUBERNETES_SERVICE_HOST"] != "" {
		paths = append(paths, serviceAccountToken)
	}
	for pattern := range strings.FieldsSeq(homeFiles) {
		paths = append(paths, matching(env["HOME"], pattern)...)
		for variable, usual := range movedFiles {
			if rest, ok := strings.CutPrefix(pattern, usual); ok {
				paths = append(paths, matching(env[variable], rest)...)
			}
		}
	}
	return paths
}

// globEscapes makes a directory's name stand for itself in a pattern.
var globEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

func matching(dir, pattern string) []string {
	if !filepath.IsAbs(dir) {
		return nil
	}
	paths, _ := filepath.Glob(filepath.Join(globEscapes.Replace(dir), pattern)) // The patterns are valid.
	return paths
}

// inFile returns the secrets in a file. variable is the one that names it, if any does.
func inFile(variable, path string) []string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > largestFile {
		return nil
	}
	content, err := os.ReadFile(path)
	if err != nil || bytes.HasPrefix(content, []byte("\x7fELF")) || filepath.Base(path) == "known_hosts" {
		return nil
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	secrets := inText(text)
	// Some files are nothing but the secret.
	if secretWord.MatchString(variable+filepath.Base(path)) && !strings.ContainsAny(text, "\n{") {
		secrets = append(secrets, text)
	}
	return secrets
}
