package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
	objects "furrow/internal/testenv/ledger"
)

func TestServersAndWorkersRestartInTurnDuringAnApply(t *testing.T) {
	t.Parallel()
	keys := newShell(t).write(files{"key": strings.Repeat("ab", 32)})
	settings := []string{"--workers=0", "FURROW_DATABASE=" + testenv.Postgres(t), "FURROW_KEY_FILE=" + keys.path("key")}
	a := newServer(t, append(settings, "--drain-delay=2s")...)
	b := newServer(t, settings...)
	gate := newTurnstile(t)
	a.ok("furrow", "pool", "create", "prod")
	token := strings.TrimSpace(b.ok("furrow", "pool", "token", "create", "prod").stdout.String())
	machine := newShell(
		t, "FURROW_URL="+a.client.URL+","+b.client.URL, "FURROW_TOKEN="+token, "FURROW_GRACE=1h",
		"FURROW_WORK_ROOT="+a.getenv("FURROW_WORK_ROOT"),
	)
	join := func(name string) *process {
		return machine.start("furrow", "worker", "--data", name, "--worker-name", name)
	}

	a.apply(doc("Workspace", "app", "{pool: prod, module: "+quote(gate.config())+"}")).exits(0)
	a.ok("furrow", "get", "workspace", "app").says("furrow pool allow prod --workspace app")
	a.ok("furrow", "pool", "allow", "prod", "--workspace", "app").says("admits workspace app")
	b.await("app", "short of a worker", func(st *protocol.WorkspaceStatus) bool { return st.Reason == "NoWorker" })
	first := join("first")
	eventually(t, "the apply", func() bool { return len(gate.arrivals()) > 0 })
	b.ok("furrow", "worker", "list").says("first prod live 1/")

	// The server says that it is not ready while it still answers.
	must(t, a.process.cmd.Process.Signal(syscall.SIGTERM))
	eventually(t, "the failure of /readyz", func() bool {
		resp, err := http.Get(a.client.URL + "/readyz")
		must(t, err)
		resp.Body.Close()
		return resp.StatusCode == http.StatusServiceUnavailable
	})
	a.process.exits(0)
	a.boot()
	// One worker is replaced at once and its successor adopts the apply; that one is then drained.
	first.stop(syscall.SIGKILL)
	first = join("first").awaitOutput("adopting a job")
	b.process.stop(syscall.SIGTERM).exits(0)
	must(t, first.cmd.Process.Signal(syscall.SIGTERM))
	gate.open()
	first.exits(0)
	b.boot()
	equal(t, "the run", b.awaitPhase("app", workspace.Ready).Run.Status, run.Applied)
	equal(t, "the number of runs", len(b.runs("app")), 1)
	equal(t, "the number of applies", len(gate.arrivals()), 1)

	second := join("second")
	tokens := decode[[]protocol.PoolToken](a.ok("furrow", "pool", "token", "list", "prod", "-o", "json"))
	b.ok("furrow", "pool", "token", "revoke", "prod", tokens[0].ID)
	second.exits(1).says("revoked")
}

// Under OpenTofu the engine dies before its first write of state, so only the log knows what it made.
// Under Terraform the provider dies, after which the engine ends in good order, as after any error.
func TestRecoverAfterADeathInMidCreate(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		probe, host := testenv.TestProvider(t), newShell(t)
		reached := make(chan struct{}, 1)
		account := &objects.Ledger{Linger: func(r *http.Request, e objects.Entry) {
			if e.Name == "last" && e.Value == "first try" {
				reached <- struct{}{}
				<-r.Context().Done()
			}
		}}
		api := httptest.NewServer(account)
		t.Cleanup(api.Close)
		s := newServer(t, "TF_CLI_CONFIG_FILE="+probe.Config, "FURROW_SANDBOX_ALLOW="+host.dir)
		object := func(name, value, more string) string {
			return "resource \"probe_object\" \"it\" {\nowner = \"app\"\nshape = \"s\"\nname = " + name + "\nvalue = " +
				quote(value) + "\n" + more + "\n}\n"
		}
		declare := func(value, imports string) *process {
			s.write(files{
				"app/main.tf": testenv.RequireProbe +
					"module \"m\" {\nsource = \"./m\"\nfor_each = toset([\"a \\\"b\\\"\"])\n}\n" + object(
					`"last"`, value, "depends_on = [module.m]",
				),
				"app/m/main.tf":  testenv.RequireProbe + object("each.key", "v", `for_each = toset(["$${x}", "c\\d"])`),
				"app/imports.tf": imports,
			})
			return s.apply(doc(
				"Profile", "p", "{env: {PROBE_LEDGER: "+quote(api.URL)+", PROBE_LOG: "+quote(host.path("log"))+"}}",
			) +
				doc("Workspace", "app", "{source: ./app, profiles: [p], engine: {binary: "+engine+"}}"))
		}
		declare("first try", "").exits(0)
		eventually(t, "the last create", func() bool { return len(reached) > 0 })
		var victim int
		for _, event := range testenv.ProbeLog(t, host.path("log")) {
			if event.Name == "ApplyResourceChange" {
				victim = event.Pid
			}
		}
		if engine == "tofu" {
			stat, err := os.ReadFile("/proc/" + strconv.Itoa(victim) + "/stat")
			must(t, err)
			victim, err = strconv.Atoi(strings.Fields(string(stat))[3])
			must(t, err)
		}
		must(t, syscall.Kill(victim, syscall.SIGKILL))
		s.awaitPhase("app", workspace.Held)
		report := s.ok("furrow", "recover", "app").says("create probe_object.it (started)")
		if engine == "terraform" {
			report.says("A provider died").hides("module.m")
			return
		}
		report.says(`to = module.m["a \"b\""].probe_object.it["$${x}"]`)
		imports := s.ok("furrow", "recover", "app", "--imports").says("1 other planned change").stdout.String()
		account.Destroy(account.Live("app")[2])
		declare("second try", imports).exits(0)
		s.ok("furrow", "recover", "app", "--release")
		ready := s.awaitPhase("app", workspace.Ready)
		equal(t, "what the next run did", ready.Run.Counts.Short(), "+1 ~0 -0, 2 to import")
		equal(t, "the number of objects", len(account.Live("app")), 3)

		plain := newShell(t, "TF_CLI_CONFIG_FILE="+probe.Config, "PROBE_LEDGER="+api.URL)
		plain.dir = s.path("app")
		plain.ok("terraform", "init")
		plain.ok("terraform", "plan").says("2 to import, 1 to add")
	})
}
