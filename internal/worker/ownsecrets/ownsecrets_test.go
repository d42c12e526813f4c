package ownsecrets

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"furrow/internal/core/mask"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// In these settings each word that begins with "hide" is a secret, and each that begins with "show" is not.
func TestSecretsAreToldFromOrdinaryValues(t *testing.T) {
	home := filepath.Join(t.TempDir(), "a [home]")
	const begin, end = "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"
	environ := []string{
		"HOME=" + home, "AWS_SECRET_ACCESS_KEY=/hide-001", "AWS_SESSION_TOKEN=hide-002", "AWS_REGION=show-001",
		"AWS_ACCESS_KEY_ID=show-002", "AWS_CONTAINER_AUTHORIZATION_TOKEN=hide-003", "ARM_CLIENT_SECRET=hide-004",
		"ARM_ACCESS_KEY=hide-005", "ARM_CLIENT_ID=show-003", "ARM_CLIENT_CERTIFICATE=hide-006", "IDENTITY_HEADER=hide-007",
		"ARM_OIDC_REQUEST_URL=https://show-004/", "VAULT_SKIP_CHILD_TOKEN=true", "VAULT_SECRET_ID=hide-008",
		"AZURE_STORAGE_CONNECTION_STRING=AccountName=show-005;AccountKey=hide-009;Protocol=https",
		`GOOGLE_CREDENTIALS={"project_id": "show-006",` + "\n" + `"private_key": "` + begin + `\nhide-010\n` + end + `"}`,
		"GOOGLE_KMS_ENCRYPTION_KEY=show-007", "OCI_CLI_AUTH=show-008", "OS_PASSWORD=hide-011", "OS_USERNAME=show-009",
		"HTTPS_PROXY=http://show-010:hide%2D012@show-011:3128", "http_proxy=u:hide-013@show-012:3128",
		"ALL_PROXY=socks5://bob:pass@show-013", "HCLOUD_TOKEN=hide-014", "SCW_SECRET_KEY=testing", "KUBE_TOKEN=hide-015",
		"GIT_CONFIG_VALUE_0=Authorization: Bearer hide-016-long", "AWS_ENDPOINT_URL_SECRETS_MANAGER=http://show-014",
		"AWS_WEB_IDENTITY_TOKEN_FILE=" + home + "/jwt", "AZURE_CONFIG_DIR=" + home + "/az",
	}
	files := map[string]string{
		"jwt":                           "hide-020\n",
		"az/msal_token_cache.json":      `{"a": {"credential_type": "show-020", "secret": "hide-021"}}`,
		".aws/credentials":              "[a]\r\naws_secret_access_key = hide-022\r\nregion=show-021\r\n",
		".aws/sso/cache/a.json":         `{"accessToken": "hide-023", "expiresAt": "show-022"}`,
		".config/gcloud/credentials.db": "SQLite\x00\xff{\n" + `"refresh_token": "hide-024", "token_uri": "show-023"}`,
		".kube/config": "users:\n- name: show-024\n  user:\n    token: 'hide-025'\n    exec:\n      env:\n" +
			"      - name: A_SECRET\n        value: hide-026\n    client-key-data: " + encoded(begin+"\nhide-027\n"+end),
		".docker/config.json": `{"auths": {"show-025": {"auth": "` + encoded("u:hide-028") + `"}}}`,
		".netrc":              "machine show-026 login show-027 password hide-029\n",
		".git-credentials":    "https://u:hide-030@show-028\nhttps://hide-031-as-a-long-user@show-029\n",
		".vault-token":        "hide-032",
		".ssh/id_ed25519":     begin + "\nhide-033\nhide-034\n" + end + "\n",
		".ssh/id_ed25519.pub": "ssh-ed25519 show-030",
	}
	all := strings.Join(environ, "\n") + " hide-012 hide-027 hide-028"
	for name, content := range files {
		write(t, filepath.Join(home, name), content)
		all += "\n" + content
	}
	masker := mask.New(Find(environ))
	for _, word := range regexp.MustCompile(`/?hide-[\w-]+|show-\d+`).FindAllString(all, -1) {
		if masker.In(word) != strings.Contains(word, "hide") {
			t.Errorf("%s becomes %s", word, masker.Text(word))
		}
	}
	for _, ordinary := range []string{"true", "testing", "pass", begin, home + "/jwt"} {
		if masker.In(ordinary) {
			t.Errorf("%q is masked", ordinary)
		}
	}
	if !masker.In("socks5://bob:pass@") {
		t.Error("a short password shows in its URL")
	}
}

func TestATokenThatIsRenewedDuringAJobIsMasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "token")
		write(t, path, "first-token")
		w := Watch([]string{"AZURE_FEDERATED_TOKEN_FILE=" + path})
		write(t, path, "second-token")
		time.Sleep(rereadAfter)
		if !w.Renewed().In("second-token") || len(w.Seen()) != 2 {
			t.Errorf("the watcher has seen %q", w.Seen())
		}
	})
}

func FuzzSetting(f *testing.F) {
	f.Add("A_TOKEN", `{"auth": "dTpw", "key": "\ud800"} x://a:%zz@b password c`)
	f.Fuzz(func(t *testing.T, name, value string) {
		for _, secret := range InValue(name, value) {
			if len(secret) < mask.MinLength {
				t.Errorf("%q is too short to mask", secret)
			}
		}
	})
}
