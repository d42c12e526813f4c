package source

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/worker/sandbox"
)

// credentialFiles lists, by store, the variables and backend arguments that name a file for its SDK.
func credentialFiles(store string, env environment) (names []string, inHome string) {
	switch store {
	case "s3":
		return strings.Fields("AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE " +
			"shared_config_files shared_credentials_files"), env.inHome(".aws")
	case "gcs":
		return strings.Fields("GOOGLE_CREDENTIALS GOOGLE_BACKEND_CREDENTIALS GOOGLE_APPLICATION_CREDENTIALS credentials"),
			env.inHome(".config/gcloud")
	case "azurerm":
		return strings.Fields(
			`ARM_CLIENT_CERTIFICATE_PATH AZURE_CLIENT_CERTIFICATE_PATH ARM_OIDC_TOKEN_FILE_PATH AZURE_FEDERATED_TOKEN_FILE
			ARM_CLIENT_ID_FILE_PATH ARM_CLIENT_SECRET_FILE_PATH client_certificate_path oidc_token_file_path`,
		), ""
	}
	return nil, ""
}

// vetFiles refuses a credential file that is not the operator's. The SDKs run in this process, outside the
// sandbox, and would send any file as a token, or start any program that a file of settings names.
func vetFiles(policy *sandbox.Policy, store string, env environment, args arguments) error {
	if policy == nil {
		return nil
	}
	names, inHome := credentialFiles(store, env)
	files := map[string][]string{"HOME": {inHome}}
	for _, name := range names {
		files[name] = []string{fileOf(env[name]), fileOf(args[name])}
	}
	for name, paths := range files {
		for _, path := range paths {
			if path != "" && !policy.Vouches(path) {
				return fault.New(fault.Invalid,
					"%s leads to a file that is not among the worker's own credentials; list it in the worker's FURROW_SANDBOX_READ",
					name)
			}
		}
	}
	return nil
}

// fileOf returns the path that a setting is, or that the Google credentials in it name.
func fileOf(value string) string {
	type source struct {
		File                    string
		Executable, Certificate json.RawMessage
	}
	var google struct {
		Source source          `json:"credential_source"`
		Nested json.RawMessage `json:"source_credentials"`
	}
	switch {
	case json.Unmarshal([]byte(value), &google) != nil, google.Source.Executable != nil, google.Source.Certificate != nil:
		return value
	case google.Nested != nil && google.Source.File == "":
		return fileOf(string(google.Nested))
	case google.Nested != nil:
		return value
	}
	return google.Source.File
}

// localRepository returns the directory that a file URL names, if it is a repository that git or hg may be let into.
func localRepository(policy *sandbox.Policy, address string) (string, bool) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "file" {
		return "", false
	}
	for _, dir := range []string{u.Path, u.Path + ".git"} {
		for _, sign := range []string{".git", "objects", ".hg"} {
			if _, err := os.Stat(filepath.Join(dir, sign)); err == nil {
				return filepath.Clean(dir), !policy.Hides(dir)
			}
		}
	}
	return "", false
}
