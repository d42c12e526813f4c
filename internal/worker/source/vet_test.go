package source

import (
	"strings"
	"testing"

	"furrow/internal/worker/sandbox"
)

func TestOnlyTheOperatorsCredentialFilesReachTheSDKs(t *testing.T) {
	policy := &sandbox.Policy{Read: []string{"/operator/file", "/operator/.aws"}}
	for _, c := range []struct {
		store, name, value string
		ok                 bool
	}{
		{"s3", "AWS_CONFIG_FILE", "/operator/file", true},
		{"s3", "HOME", "/operator", true},
		{"s3", "HOME", "/run", false},
		{"s3", "AWS_WEB_IDENTITY_TOKEN_FILE", "/data/key", false},
		{"s3", "shared_config_files", "/run/config", false},
		{"azurerm", "oidc_token_file_path", "/data/key", false},
		{"gcs", "GOOGLE_CREDENTIALS", `{"type": "service_account"}`, true},
		{"gcs", "GOOGLE_CREDENTIALS", `{"credential_source": {"file": "/operator/file"}}`, true},
		{"gcs", "GOOGLE_CREDENTIALS", `{"credential_source": {"file": "/data/key"}}`, false},
		{"gcs", "credentials", `{"source_credentials": {"credential_source": {"file": "/data/key"}}}`, false},
		{"gcs", "credentials", `{"credential_source": {"executable": {"command": "x"}}}`, false},
	} {
		env, args := environment{c.name: c.value}, arguments{}
		if c.name == strings.ToLower(c.name) {
			env, args = environment{}, arguments{c.name: c.value}
		}
		if err := vetFiles(policy, c.store, env, args); (err == nil) != c.ok {
			t.Errorf("%s=%s: %v", c.name, c.value, err)
		}
	}
}
