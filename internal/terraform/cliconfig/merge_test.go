package cliconfig

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"furrow/internal/core/fault"
	"furrow/internal/testenv"
)

type files map[string]string

func (f files) write(t *testing.T, dir string) string {
	t.Helper()
	for name, content := range f {
		path := filepath.Join(dir, name)
		if err := errors.Join(
			os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755),
		); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

var furrow = Server{Hostname: "localhost:8080", URL: "http://127.0.0.1:8080", Token: "own-token"}

// merge takes the environment as names and paths relative to home.
func merge(t *testing.T, s Server, home string, env map[string]string) (text, warnings string) {
	t.Helper()
	merged, list, err := Merge(s, func(name string) string {
		if path, ok := env[name]; ok || name == "HOME" {
			return filepath.Join(home, path)
		}
		return ""
	})
	if err != nil {
		t.Fatal(err)
	}
	return string(merged), strings.ReplaceAll(strings.Join(list, "\n"), home, "~")
}

func login(host, token string) string {
	return `credentials "` + host + `" { token = "` + token + `" }` + "\n"
}

func TestMerge(t *testing.T) {
	mirror := func(path string) string {
		return `provider_installation { filesystem_mirror { path = "` + path + `" } }`
	}
	for name, c := range map[string]struct {
		files   files
		env     map[string]string
		warning string
	}{
		// Each value that must reach the result is called keep, and each that must not, drop.
		"no files": {},
		"every default file": {files: files{
			".tofurc": login("a.test", "keep1"), ".terraformrc": `plugin_cache_dir = "$HOME/keep2"`,
			".terraform.d/x.tfrc": `credentials_helper "h" { args = ["keep3"] }`,
			".terraform.d/credentials.tfrc.json": `{"credentials": {"b.test": {"token": "keep4"}, "c.test": {"token": ` +
				`"keep5"},}}`,
			".terraform.d/x.txt":  login("d.test", "drop"),
			"xdg/opentofu/tofurc": login("e.test", "drop"), "xdg/opentofu/x.tfrc": login("f.test", "drop"),
		}, env: map[string]string{"XDG_CONFIG_HOME": "xdg"}},
		"xdg": {
			files: files{"xdg/opentofu/tofurc": login("a.test", "keep1"), "xdg/opentofu/x.tfrc": login("b.test", "keep2")},
			env:   map[string]string{"XDG_CONFIG_HOME": "xdg"},
		},
		"named file": {
			files: files{"a": mirror("keep1"), "b": mirror("drop"), ".terraform.d/x.tfrc": login("a.test", "drop")},
			env:   map[string]string{"TF_CLI_CONFIG_FILE": "a", "TERRAFORM_CONFIG": "b"},
		},
		"older variable": {files: files{"b": mirror("keep1")}, env: map[string]string{"TERRAFORM_CONFIG": "b"}},
		"named file is missing": {files: files{".terraformrc": mirror("drop")},
			env: map[string]string{"TF_CLI_CONFIG_FILE": "gone"}, warning: "~/gone"},
		"later credentials win": {files: files{
			".terraformrc": `credentials { "A.test:443" { token = "drop" } }`, ".terraform.d/x.tfrc": login("a.test", "keep1")}},
		"files agree": {files: files{".tofurc": mirror("keep1"), ".terraformrc": "# same\n" + mirror("keep1")}},
		"mirrors differ": {files: files{".tofurc": mirror("keep1"), ".terraformrc": mirror("drop")},
			warning: "~/.tofurc and ~/.terraformrc disagree on provider_installation"},
		"helpers differ": {
			files:   files{".tofurc": `credentials_helper "keep1" {}`, ".terraform.d/x.tfrc": `credentials_helper "drop" {}`},
			warning: "disagree on credentials_helper",
		},
		"tokens differ": {files: files{".tofurc": login("a.test", "keep1"), ".terraformrc": login("a.test", "drop")},
			warning: `disagree on credentials "a.test"`},
		"stale login": {files: files{".tofurc": login("LOCALHOST:8080", "drop")}, warning: "replaced by this server's own"},
		"broken file": {files: files{".tofurc": "\ntoken = drop\n", ".terraformrc": mirror("keep1")}, warning: "~/.tofurc:2"},
		"broken json": {
			files:   files{".terraform.d/a.tfrc.json": "{\"credentials\":\n {\"a\": {\"token\": \"drop\""},
			warning: "a.tfrc.json:2",
		},
		"oci mirror": {
			files:   files{".tofurc": `provider_installation { oci_mirror { include = ["keep1"] } }`},
			warning: "only tofu",
		},
	} {
		t.Run(strings.ReplaceAll(name, " ", "_"), func(t *testing.T) {
			text, warnings := merge(t, furrow, c.files.write(t, t.TempDir()), c.env)
			for _, content := range c.files {
				for _, keep := range []string{"keep1", "keep2", "keep3", "keep4", "keep5"} {
					if strings.Contains(content, keep) && strings.Count(text, keep) != 1 {
						t.Errorf("want %s once in:\n%s", keep, text)
					}
				}
			}
			if strings.Contains(text+warnings, "drop") || !strings.Contains(text, "own-token") {
				t.Errorf("got:\n%s\n%s", text, warnings)
			}
			if !strings.Contains(warnings, c.warning) || (c.warning == "") != (warnings == "") {
				t.Errorf("warnings are %q, want %q", warnings, c.warning)
			}
		})
	}
}

func TestMergeKeepsMeanings(t *testing.T) {
	home := files{
		".tofurc":      "disable_checkpoint = false\noci_default_credentials { docker_style_config_files = [\"auth.json\"] }",
		".terraformrc": "disable_checkpoint = true",
	}.write(t, t.TempDir())
	text, warnings := merge(t, furrow, home, nil)
	if !strings.Contains(text, "disable_checkpoint = true") ||
		!strings.Contains(text, filepath.Join(home, "auth.json")) || warnings != "" {
		t.Errorf("got:\n%s\n%s", text, warnings)
	}
}

func TestMergeGoesBackToTheOrigin(t *testing.T) {
	for own, env := range map[string]map[string]string{".terraformrc": nil, "mine": {"TF_CLI_CONFIG_FILE": "mine"}} {
		home := files{own: login("a.test", "before")}.write(t, t.TempDir())
		first, _ := merge(t, Server{Hostname: "other:1", URL: "http://other:1", Token: "other"}, home, env)
		files{"merged": first, own: login("a.test", "after")}.write(t, home)
		want, _ := merge(t, furrow, home, env)
		if got, _ := merge(t, furrow, home, map[string]string{"TF_CLI_CONFIG_FILE": "merged"}); got != want ||
			!strings.Contains(got, "after") {
			t.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
	}

	home := files{".tofurc": login("a.test", "mine")}.write(t, t.TempDir())
	env := map[string]string{"TF_CLI_CONFIG_FILE": "merged"}
	selfNamed, _ := merge(t, furrow, home, env)
	files{"merged": selfNamed}.write(t, home)
	if got, _ := merge(t, furrow, home, env); !strings.Contains(got, `"mine"`) {
		t.Errorf("a file that names itself gives:\n%s", got)
	}
}

func TestMergeRefusesABadServer(t *testing.T) {
	for _, s := range []Server{{Hostname: "a", URL: "a:80"}, {URL: "http://a"}, {Hostname: "http://a", URL: "http://a"}} {
		if _, _, err := Merge(s, func(string) string { return "" }); !fault.Is(err, fault.Invalid) {
			t.Errorf("%+v: got %v", s, err)
		}
	}
}

func runCLI(t *testing.T, cli, home, config, module string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, cli), append(args, "-no-color")...)
	cmd.Dir = files{"main.tf": module, "cli.tfrc": config}.write(t, t.TempDir())
	cmd.Env = append(testenv.Environ(t), "HOME="+home, "TF_CLI_CONFIG_FILE="+filepath.Join(cmd.Dir, "cli.tfrc"))
	out, err := cmd.CombinedOutput()
	if strings.Contains(string(out), "problems with the CLI configuration") {
		t.Errorf("%s\n%s", out, config)
	}
	return string(out), err
}

func TestRealCLIsObeyTheMergedFile(t *testing.T) {
	for _, cli := range []string{"tofu", "terraform"} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			var mu sync.Mutex
			var seen []string
			stub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				seen = append(seen, r.URL.Path+" "+r.Header.Get("Authorization"))
				w.WriteHeader(http.StatusNotFound)
				_, _ = io.WriteString(w, "{}")
			}))
			defer stub.Close()
			second := httptest.NewServer(stub.Config.Handler)
			defer second.Close()

			mirror, err := os.ReadFile(testenv.MirrorConfig(t))
			if err != nil {
				t.Fatal(err)
			}
			// Every host is a name for a stub, so nothing leaves this machine even if a host block is lost.
			port := stub.URL[strings.LastIndex(stub.URL, ":"):]
			registry, helped, server := "127.0.0.1"+port, second.Listener.Addr().String(), "localhost"+port
			services := `{"services": {"modules.v1": "` + stub.URL + `/modules/"}}`
			home := files{
				".terraformrc": string(mirror) + `plugin_cache_dir = "$HOME/cache"` +
					"\ncredentials_helper \"stub\" { args = [\"from-helper\"] }",
				".terraform.d/hosts.tfrc.json": `{"host": {"` + registry + `": ` + services + `, "` + helped + `": ` +
					services + `}}`,
				".terraform.d/credentials.tfrc.json": `{"credentials": {"` + registry + `": {"token": "a\"b\\${c"}}}`,
				"cache/.keep":                        "",

				".terraform.d/plugins/terraform-credentials-stub": "#!/bin/sh\necho \"{\\\"token\\\": \\\"$1\\\"}\"\n",
			}.write(t, t.TempDir())
			config, warnings := merge(t, Server{Hostname: server, URL: stub.URL, Token: "own-token"}, home, nil)
			if warnings != "" || !strings.Contains(config, "filesystem_mirror") {
				t.Fatalf("%s\n%s", warnings, config)
			}

			if out, err := runCLI(t, cli, home, config, `resource "null_resource" "a" {}`, "init"); err != nil {
				t.Errorf("init from the mirror: %v\n%s", err, out)
			}
			if cached, _ := filepath.Glob(filepath.Join(home, "cache", "*", "hashicorp", "null")); len(cached) != 1 {
				t.Errorf("the plugin cache holds %v", cached)
			}
			for module, want := range map[string]string{
				`module "m" { source = "` + registry + `/a/b/c" }`: `/modules/a/b/c/versions Bearer a"b\${c`,
				`module "m" { source = "` + helped + `/a/b/c" }`:   `/modules/a/b/c/versions Bearer from-helper`,

				"terraform {\n cloud {\n hostname = \"" + server +
					"\"\n organization = \"o\"\n workspaces { name = \"w\" }\n}\n}": "/api/v2/ping Bearer own-token",
			} {
				out, _ := runCLI(t, cli, home, config, module, "init") // the stub has nothing to give
				mu.Lock()
				if !slices.Contains(seen, want) {
					t.Errorf("the stub saw %q, want %q\n%s", seen, want, out)
				}
				mu.Unlock()
			}
		})
	}
}
