package source

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/core/backend"
	"furrow/internal/testenv"
)

func targetOf(kind, arguments string) backend.Target {
	return backend.Target{
		Type:     kind,
		Location: kind + "://states",
		HCL:      "terraform {\nbackend \"" + kind + "\" {\n" + arguments + "\n}\n}\n",
	}
}

func TestStateVersionChangesWithAnApplyAndNotWithAPlan(t *testing.T) {
	t.Parallel()
	for kind, c := range map[string]struct {
		start     func(testing.TB) testenv.ObjectStore
		arguments string
	}{
		"s3": {
			func(t testing.TB) testenv.ObjectStore { return testenv.Moto(t) },
			"bucket = \"states\"\nkey = \"a b/app\"\nuse_lockfile = true\n" +
				"assume_role = { role_arn = \"arn:aws:iam::123456789012:role/state\" }",
		},
		"gcs": {func(t testing.TB) testenv.ObjectStore {
			return testenv.FakeGCS(t)
		}, "bucket = \"states\"\nprefix = \"/a/app/\""},
		"azurerm": {
			func(t testing.TB) testenv.ObjectStore { return testenv.Azurite(t) },
			"storage_account_name = \"furrow\"\ncontainer_name = \"states\"\nkey = \"a/app\"",
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			store, target, dir := c.start(t), targetOf(kind, c.arguments), t.TempDir()
			store.CreateBucket(t, "states")
			env := append(testenv.Environ(t), store.Env()...)
			if _, err := StateVersion(t.Context(), target, env, nil); err == nil || !strings.Contains(err.Error(), "404") {
				t.Errorf("with no state: %v", err)
			}
			if err := os.WriteFile(
				filepath.Join(dir, "main.tf"), []byte(target.HCL+`output "new" { value = uuid() }`), 0o644,
			); err != nil {
				t.Fatal(err)
			}
			after := func(commands ...string) string {
				for _, command := range commands {
					cmd := exec.CommandContext(t.Context(), testenv.Program(t, "tofu"), strings.Fields(command)...)
					cmd.Dir, cmd.Env = dir, env
					if output, err := cmd.CombinedOutput(); err != nil {
						t.Fatalf("%s: %v\n%s", command, err, output)
					}
				}
				version, err := StateVersion(t.Context(), target, env, nil)
				if err != nil {
					t.Fatal(err)
				}
				return version
			}
			first, planned, second := after("init", "apply -auto-approve"), after("plan"), after("apply -auto-approve")
			if first != planned || first == second {
				t.Errorf("applied %q, planned %q, applied again %q", first, planned, second)
			}
		})
	}
}

func TestStateVersionRefusesWhatItDoesNotUnderstand(t *testing.T) {
	// Were a refusal missing, the request would still stay on loopback.
	closed := "http://" + testenv.FreeAddr(t)
	env := append((&testenv.AWS{URL: closed}).Env(), (&testenv.GCS{URL: closed}).Env()...)
	env = append(env, "HTTPS_PROXY="+closed, "ARM_ACCESS_KEY=dGVzdA==")
	for _, c := range []struct{ kind, arguments, want string }{
		{"pg", "", "the pg backend"},
		{"s3", `assume_role = { policy = "hidden" }`, "understands assume_role.policy"},
		{"s3", `profile = "team"`, "profile or the environment"},
		{"s3", `key = var.key`, "key is not a constant"},
		{"s3", `shared_config_files = ["/a", "/b"]`, "shared_config_files has several values"},
		{"s3", `shared_config_files = ["config"]`, "not an absolute path"},
		{"gcs", `impersonate_service_account = "hidden"`, "understands impersonate_service_account"},
		{"azurerm", `environment = "china"`, "understands ARM_ENVIRONMENT"},
		{"azurerm", `lookup_blob_endpoint = true`, "understands lookup_blob_endpoint"},
	} {
		_, err := StateVersion(t.Context(), targetOf(c.kind, c.arguments), env, nil)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s with %s: got %v, want %q", c.kind, c.arguments, err, c.want)
		}
	}
}

func TestStateVersionTakesAGCSEndpointAsTheManualsGiveIt(t *testing.T) {
	t.Parallel()
	gcs := testenv.FakeGCS(t)
	gcs.CreateBucket(t, "states")
	gcs.Put(t, "states", "app/prod.tfstate", []byte("{}"))
	for _, path := range []string{"/storage/v1/b", "/storage/v1/"} {
		target := targetOf("gcs", "bucket = \"states\"\nprefix = \"app\"\nstorage_custom_endpoint = \""+gcs.URL+path+"\"")
		target.Workspace = "prod"
		if _, err := StateVersion(t.Context(), target, gcs.Env(), nil); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}
