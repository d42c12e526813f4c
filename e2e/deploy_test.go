package e2e

import (
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

func deployFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "deploy", name))
	must(t, err)
	return string(text)
}

// allOfDeploy returns the text of every file in deploy/, with its manual.
func allOfDeploy(t *testing.T) files {
	all := files{"docs/deploy.md": deployFile(t, "../docs/deploy.md")}
	must(t, fs.WalkDir(os.DirFS(filepath.Join(testenv.Root(), "deploy")), ".",
		func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && name != ".env" {
				all[name] = deployFile(t, name)
			}
			return err
		}))
	return all
}

// matches returns the first group of each match.
func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// launch is how deploy/ starts one furrow.
type launch struct {
	args, env []string
	// stopLimit is how long it has between SIGTERM and SIGKILL.
	stopLimit time.Duration
	// probes are the paths that must answer.
	probes []string
}

// deployment is one way in deploy/ to run a server and a worker. Secrets are $database and $token.
type deployment struct{ server, worker launch }

func firstDocument[T any](t *testing.T, name string, wanted func(T) bool) T {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(deployFile(t, name))); ; {
		var doc T
		must(t, decoder.Decode(&doc))
		if wanted(doc) {
			return doc
		}
	}
}

func imageEnv(t *testing.T) []string {
	return strings.Fields(strings.Join(matches(`(?m)^ENV (.*)`, deployFile(t, "Dockerfile")), " "))
}

func duration(t *testing.T, text string) time.Duration {
	t.Helper()
	d, err := time.ParseDuration(strings.Replace(text, "min", "m", 1))
	must(t, err)
	return d
}

func onKubernetes(t *testing.T, component string) launch {
	type named struct{ Name, Key string }
	type probe struct {
		HTTPGet struct{ Path string } `yaml:"httpGet"`
	}
	type container struct {
		Args    []string
		EnvFrom []struct {
			ConfigMapRef named `yaml:"configMapRef"`
		} `yaml:"envFrom"`
		Env []struct {
			Name, Value string
			ValueFrom   struct {
				SecretKeyRef named `yaml:"secretKeyRef"`
			} `yaml:"valueFrom"`
		}
		Startup   probe `yaml:"startupProbe"`
		Readiness probe `yaml:"readinessProbe"`
		Liveness  probe `yaml:"livenessProbe"`
	}
	type workload struct {
		Spec struct {
			Template struct {
				Spec struct {
					Grace      int `yaml:"terminationGracePeriodSeconds"`
					Containers []container
				}
			}
		}
	}
	type kustomization struct {
		ConfigMaps []struct {
			Name     string
			Literals []string
		} `yaml:"configMapGenerator"`
	}
	pod := firstDocument(t, "kubernetes/"+component+".yaml", func(w workload) bool {
		return len(w.Spec.Template.Spec.Containers) > 0
	}).Spec.Template.Spec
	c := pod.Containers[0]
	l := launch{args: c.Args, env: imageEnv(t), stopLimit: time.Duration(pod.Grace) * time.Second}
	for _, config := range firstDocument(t, "kubernetes/kustomization.yaml", func(kustomization) bool {
		return true
	}).ConfigMaps {
		if config.Name == c.EnvFrom[0].ConfigMapRef.Name {
			l.env = append(l.env, config.Literals...)
		}
	}
	secrets := map[named]string{{"furrow-database", "url"}: "$database", {"furrow-worker", "token"}: "$token"}
	for _, v := range c.Env {
		l.env = append(l.env, v.Name+"="+v.Value+secrets[v.ValueFrom.SecretKeyRef])
	}
	l.probes = strings.Fields(c.Startup.HTTPGet.Path + " " + c.Readiness.HTTPGet.Path + " " + c.Liveness.HTTPGet.Path)
	return l
}

func inCompose(t *testing.T, name string) launch {
	type project struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
			Healthcheck struct{ Test []string }
			Grace       string `yaml:"stop_grace_period"`
		}
	}
	service := firstDocument(t, "compose.yaml", func(project) bool { return true }).Services[name]
	l := launch{args: service.Command, env: imageEnv(t), stopLimit: duration(t, service.Grace)}
	for key, value := range service.Environment {
		value = strings.Replace(value, "${WORKER_TOKEN:-}", "$token", 1)
		value = regexp.MustCompile(`\$\{\w+:-(.*)\}`).ReplaceAllString(value, "$1")
		l.env = append(l.env, key+"="+regexp.MustCompile(`^postgres://.*`).ReplaceAllLiteralString(value, "$database"))
	}
	l.probes = matches(`:8080(/\w+)`, strings.Join(service.Healthcheck.Test, " "))
	return l
}

func underSystemd(t *testing.T, component string, settings ...string) launch {
	unit := deployFile(t, "systemd/furrow-"+component+".service")
	return launch{
		args: strings.Fields(matches(`(?m)^ExecStart=/usr/bin/furrow (.*)`, unit)[0]),
		env: slices.Concat(
			matches(`(?m)^Environment=(.*)`, unit),
			matches(`(?m)^(\w+=.*)`, deployFile(t, "systemd/"+component+".env")), settings,
		),
		stopLimit: duration(t, matches(`(?m)^TimeoutStopSec=(.*)`, unit)[0]),
	}
}

// setting returns the value that a launch gives a flag, directly or through its variable.
func (l launch) setting(flag string) string {
	all := slices.Concat(
		matches(`(?m)^`+variableOf(flag)+`=(.*)`, strings.Join(l.env, "\n")),
		matches(`--`+flag+`=(\S+)`, strings.Join(l.args, " ")),
	)
	if len(all) == 0 {
		return ""
	}
	return all[len(all)-1]
}

func variableOf(flag string) string {
	return "FURROW_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// here returns a shell with the launch's variables, and its arguments, with their paths, addresses and secrets
// replaced.
func (l launch) here(t *testing.T, places *strings.Replacer) (shell, []string) {
	replace := func(words []string) []string { return strings.Split(places.Replace(strings.Join(words, "\n")), "\n") }
	return newShell(t, replace(l.env)...), replace(l.args)
}

func fetch(t *testing.T, address string) string {
	t.Helper()
	response, err := http.Get(address)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	equal(t, "the status of "+address, response.StatusCode, http.StatusOK)
	return string(body)
}

func TestDeploymentsStartAWorkingServerAndWorker(t *testing.T) {
	t.Parallel()
	for name, d := range map[string]deployment{
		"kubernetes": {onKubernetes(t, "server"), onKubernetes(t, "worker")},
		"compose":    {inCompose(t, "server-1"), inCompose(t, "worker-1")},
		"systemd": {
			underSystemd(t, "server", "FURROW_LISTEN=127.0.0.1:8080"),
			underSystemd(t, "worker", "FURROW_TOKEN=$token"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if wait := duration(t, d.worker.setting("grace")) + time.Minute; d.worker.stopLimit < wait {
				t.Errorf("the worker is killed after %s, but needs %s", d.worker.stopLimit, wait)
			}
			if wait := duration(t, "0s"+d.server.setting("drain-delay")) + 10*time.Second; d.server.stopLimit <= wait {
				t.Errorf("the server is killed after %s, but needs %s", d.server.stopLimit, wait)
			}

			key := strings.Repeat("5a", 32)
			machine := newShell(t).write(files{"etc/furrow/key": key, "run/secrets/key": key})
			address, metrics := testenv.FreeAddr(t), testenv.FreeAddr(t)
			places := []string{
				"/var/", machine.path("var") + "/", "/etc/", machine.path("etc") + "/", "/run/", machine.path("run") + "/",
				"=:8080", "=" + address, "=:9090", "=" + metrics, "https://furrow.example.com", "http://" + address,
				"127.0.0.1:8080", address, "furrow:8080", address, "server-1:8080", address, "server-2:8080", address,
			}
			if d.server.setting("database") != "" {
				places = append(places, "$database", testenv.Postgres(t))
			}
			host, args := d.server.here(t, strings.NewReplacer(places...))
			server := host.start("furrow", args...).awaitOutput("Furrow is serving")
			for _, path := range d.server.probes {
				fetch(t, "http://"+address+path)
			}

			// As docs/deploy.md gets the first tokens.
			env := machine.path("var/lib/furrow/env")
			if slices.Contains(args, "--no-env-file") {
				equal(t, "the env file", machine.read("var/lib/furrow/env"), "")
				host.ok("furrow", "regain-admin")
			}
			admin := func(line string) *process { return machine.ok("sh", "-c", `. "$0" && `+line, env) }
			equal(t, "the number of admin tokens", len(decode[[]protocol.APIToken](admin("furrow token list -o json"))), 1)
			token := strings.TrimSpace(admin("furrow worker token").stdout.String())
			host, args = d.worker.here(t, strings.NewReplacer(append(places, "$token", token)...))
			worker := host.start("furrow", args...)

			machine.write(files{"a.yaml": doc("Workspace", "a", `{module: 'resource "terraform_data" "a" {}'}`)})
			admin("furrow apply -f a.yaml --wait --timeout 3m")
			if d.server.setting("metrics-listen") != "" {
				checkDeployedMetrics(t, fetch(t, "http://"+metrics+"/metrics"))
			}
			worker.stop(syscall.SIGTERM).exits(0)
			equal(t, "whether the server has ended", server.gone(), false)
		})
	}
}

func checkDeployedMetrics(t *testing.T, served string) {
	recorded := matches(`record: (\w+)`, deployFile(t, "alerts.yaml"))
	for name, text := range allOfDeploy(t) {
		for _, metric := range matches(`\b(furrow_[a-z_]+[a-z])\b`, text) {
			if !slices.Contains(recorded, metric) && !strings.Contains(served, "# TYPE "+metric+" ") {
				t.Errorf("%s names the metric %s, which is not served", name, metric)
			}
		}
	}
	series := append(matches(`(furrow_\w+\{\w+="\w+"\})`, deployFile(t, "alerts.yaml")),
		`furrow_pool_busy_slots{organization="",pool="default"}`)
	for _, name := range series {
		if !strings.Contains(served, name) {
			t.Errorf("the series %s is not served", name)
		}
	}
}

func TestDeployNamesOnlyFlagsAndVariablesThatExist(t *testing.T) {
	t.Parallel()
	flags := matches(`(?m)^\s+(?:-\w, )?--([a-z-]+)`,
		newShell(t).ok("sh", "-c", "furrow server --help && furrow worker --help").stdout.String())
	variables := []string{"FURROW_URL", "FURROW_TOKEN"}
	for _, flag := range flags {
		variables = append(variables, variableOf(flag))
	}
	for name, text := range allOfDeploy(t) {
		for _, variable := range matches(`\b(FURROW_[A-Z_]+)`, text) {
			if !slices.Contains(variables, variable) {
				t.Errorf("%s names %s, which nothing reads", name, variable)
			}
		}
	}
	// The other files' command lines are run, by the test above.
	for _, flag := range matches(`"--([a-z-]+)`, matches(`(?m)^CMD (.*)`, deployFile(t, "Dockerfile"))[0]) {
		if !slices.Contains(flags, flag) {
			t.Errorf("the Dockerfile gives --%s, which does not exist", flag)
		}
	}
}
