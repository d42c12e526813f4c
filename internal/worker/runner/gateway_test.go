package runner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/terraform/cliconfig"
	"furrow/internal/testenv"
	"furrow/internal/worker/providers"
	"furrow/internal/worker/spool"
	"furrow/internal/worker/trace"
)

// probeBench has the test provider, configured with the directory that it returns. The provider's log is there too.
func probeBench(t *testing.T, binary engine.Binary, body string) (b *bench, dir string) {
	dir = t.TempDir()
	b = newBench(t, binary, testenv.RequireProbe+fmt.Sprintf("provider \"probe\" { directory = %q }\n", dir)+body)
	b.settings.ProviderInstallation = must(cliconfig.ProviderInstallation(testenv.TestProvider(t).Config))
	b.job.Inputs.Env = map[string]string{"PROBE_LOG": filepath.Join(dir, "log")}
	return b, dir
}

// pids returns the processes that have logged an event, once for each time.
func (b *bench) pids(event string) (pids []int) {
	for _, e := range testenv.ProbeLog(b, b.job.Inputs.Env["PROBE_LOG"]) {
		if e.Name == event {
			pids = append(pids, e.Pid)
		}
	}
	return pids
}

func (b *bench) eventually(what string, holds func() bool) {
	b.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("timed out waiting until %s", what)
		}
	}
}

func (b *bench) providersEnded() bool {
	return !slices.ContainsFunc(b.pids("start"), func(pid int) bool {
		// An orphan stays a zombie for as long as nothing reaps it.
		state, err := exec.Command("ps", "-o", "stat=", "-p", fmt.Sprint(pid)).Output()
		return err == nil && !bytes.HasPrefix(bytes.TrimSpace(state), []byte("Z"))
	})
}

func TestGatewayChangesNoPlan(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		other := t.TempDir()
		b, dir := probeBench(t, binary, fmt.Sprintf(`
provider "probe" {
  alias     = "other"
  directory = %q
}
data "probe_cached" "here" { name = "x" }
data "probe_cached" "there" {
  provider = probe.other
  name     = "x"
}
resource "null_resource" "a" {
  triggers = { here = data.probe_cached.here.value, there = data.probe_cached.there.value, `+
			`called = provider::probe::read("%[1]s/x") }
}`, other))
		b.check(os.WriteFile(filepath.Join(dir, "x"), []byte("first"), 0o600))
		b.check(os.WriteFile(filepath.Join(other, "x"), []byte("second"), 0o600))
		// The engine lists relevant attributes in no fixed order.
		varying := regexp.MustCompile(`"timestamp":"[^"]*"|"relevant_attributes":\[.*?\]\}\]`)
		describe := func(o outcome) string {
			_, text, _ := strings.Cut(o.log, "will perform the following actions")
			return text + o.LockFile + varying.ReplaceAllString(string(o.artifact(protocol.PlanJSON)), "")
		}

		b.job.Gateway, b.job.Trace = false, true
		plain := b.do(protocol.JobPlan, run.Succeeded)
		b.contains(describe(plain), `"here"   = "first"`, `"there"  = "second"`, `"called":"second"`)
		if plain.Miss == nil || plain.Miss.Reason != run.GatewayOff {
			t.Errorf("without the gateway, the miss is %v", plain.Miss)
		}

		b.job.Gateway, b.files[providers.LockFile] = true, plain.LockFile
		for _, warm := range []bool{false, true} {
			b.check(os.Remove(b.job.Inputs.Env["PROBE_LOG"]))
			o := b.do(protocol.JobPlan, run.Succeeded)
			if got, want := describe(o), describe(plain); got != want {
				t.Errorf("through the gateway:\n%s\nwithout it:\n%s", got, want)
			}
			if asked := len(b.pids("GetProviderSchema")) > 0; asked == warm || o.called("init") == warm {
				t.Errorf("warm: %t, but asked for the schema: %t, and ran init: %t", warm, asked, o.called("init"))
			}
			if configured := b.pids("ConfigureProvider"); len(configured) != 2 || configured[0] == configured[1] ||
				len(b.pids("start")) != 3 || !b.providersEnded() {
				t.Errorf("started %v and configured %v; all ended: %t", b.pids("start"), configured, b.providersEnded())
			}
			if o.Miss != nil {
				t.Fatalf("no trace: %v", o.Miss)
			}
			recorded := must(trace.Decode(o.artifact(protocol.Trace)))
			for _, method := range []string{
				"/tfplugin6.Provider/ReadDataSource", "/tfplugin6.Provider/CallFunction",
				"/tfplugin5.Provider/PlanResourceChange",
			} {
				if !slices.ContainsFunc(recorded.Calls, func(c trace.Call) bool { return c.Method == method }) {
					t.Errorf("the trace lacks %s", method)
				}
			}
		}
		b.do(protocol.JobApply, run.Succeeded)
		b.stateHolds("data.probe_cached.here", "data.probe_cached.there", "null_resource.a")
	})
}

func TestUnmentionedSchemasAreNotMissed(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		b := newBench(t, binary, `resource "random_pet" "a" {}`)
		b.settings.Listed, b.job.Structured = []string{"hashicorp/random"}, true
		b.converge()

		// One type is now only in the state, and the other only in a module.
		b.files["main.tf"] = `module "m" { source = "./m" }`
		b.files["m/main.tf.json"] = `{"resource": {"random_id": {"a": {"byte_length": 4}}}}`
		documents := func() string {
			o := b.do(protocol.JobPlan, run.Succeeded)
			return regexp.MustCompile(`"timestamp":"[^"]*"`).ReplaceAllString(string(o.artifact(protocol.PlanJSON)), "") +
				string(o.artifact(protocol.RenderedPlan))
		}
		narrowed := documents()
		b.job.Gateway = false
		if whole := documents(); narrowed != whole {
			t.Errorf("through the gateway:\n%s\nwithout it:\n%s", narrowed, whole)
		}

		b.job.Gateway, b.files["main.tf"] = true, `resource "random_uuud" "a" {}`
		b.contains(b.do(protocol.JobPlan, run.Failed).log, `Did you mean \"random_uuid`)
	})
}

func TestProviderCrashAndLog(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		b, dir := probeBench(t, binary, `data "probe_read" "a" { name = "x" }`)
		b.check(os.WriteFile(filepath.Join(dir, "x"), []byte("panic"), 0o600))
		b.job.Trace, b.job.Inputs.Env["TF_LOG_PROVIDER"] = true, "debug"
		o := b.do(protocol.JobPlan, run.Failed)
		b.contains(o.log, "Plugin did not respond", "[DEBUG] provider.terraform-provider-probe_v1.0.0: ",
			"Stack trace from the terraform-provider-probe_v1.0.0 plugin:\n\npanic: probe was told to panic", "main.read(")
		if strings.Contains(o.log, "[TRACE] provider.terraform-provider-probe") || o.artifact(protocol.Trace) != nil {
			t.Error("the log is more detailed than was asked, or a failed plan left a trace")
		}
	})
}

const slowRead = `data "probe_slow" "a" { name = "never" }`

func TestCancelReachesProviders(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		b, _ := probeBench(t, binary, slowRead)
		s := b.spool(protocol.JobPlan)
		wait := b.start(s)
		b.eventually("the provider waits", func() bool { return len(b.pids("waiting")) > 0 })
		b.check(s.RequestStop(spool.StopRequest{Orders: protocol.Orders{Interrupt: true}}))
		wait(run.Interrupted)
		if !slices.Contains(b.pids("StopProvider"), b.pids("waiting")[0]) || !b.providersEnded() {
			t.Errorf("of %v, Stop reached %v; all ended: %t", b.pids("start"), b.pids("StopProvider"), b.providersEnded())
		}
	})
}

func TestProvidersDieWithTheRunner(t *testing.T) {
	t.Parallel()
	b, _ := probeBench(t, engine.Tofu, slowRead)
	s := b.spool(protocol.JobPlan)
	runner := exec.Command(os.Args[0])
	runner.Env = []string{runnerVariable + "=" + s.Dir}
	b.check(runner.Start())
	b.eventually("the provider waits", func() bool { return len(b.pids("waiting")) > 0 })
	b.check(runner.Process.Signal(syscall.SIGKILL))
	_ = runner.Wait()
	b.eventually("the providers have ended", b.providersEnded)
	result := must(Salvage(t.Context(), s, "killed"))
	if result.Outcome != run.Failed {
		t.Errorf("the plan ended as %s", result.Outcome)
	}
	if result.Reads == nil || result.Reads.Everything == "" {
		t.Errorf("what the plan read is said to be known: %v", result.Reads)
	}
}

func TestTraceOrMiss(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		body, args string
		want       run.MissReason
	}{
		"a read in a check block": {
			body: "check \"c\" {\ndata \"probe_read\" \"a\" { name = \"log\" }\nassert {\n" +
				"condition = data.probe_read.a.value != \"\"\nerror_message = \"e\"\n}\n}",
		},
		"an unused provider":    {args: "-parallelism=2"},
		"an ephemeral resource": {body: `ephemeral "probe_token" "t" {}`, want: run.UnseenInput},
		"no refresh":            {args: "-refresh=false", want: run.UnseenInput},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, _ := probeBench(t, engine.Tofu, c.body)
			b.job.Trace, b.job.Inputs.Env["TF_CLI_ARGS_plan"] = true, c.args
			o := b.do(protocol.JobPlan, run.Succeeded)
			var got run.Miss
			if o.Miss != nil {
				got = *o.Miss
			}
			if traced := o.artifact(protocol.Trace) != nil; got.Reason != c.want || traced != (c.want == "") ||
				o.Plan.HasChanges {
				t.Errorf("the miss is %v, want %q; traced: %t; changes: %t", got, c.want, traced, o.Plan.HasChanges)
			}
		})
	}
}

func TestInitIsSkippedOnlyIfNothingChanged(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		b := newBench(t, binary, `module "m" { source = "./m" }`)
		b.files["m/main.tf"] = `resource "null_resource" "a" {}`
		plan := func(change string, wantInit bool) outcome {
			t.Helper()
			o := b.do(protocol.JobPlan, run.Succeeded)
			if o.called("init") != wantInit {
				t.Errorf("%s: ran init: %t", change, !wantInit)
			}
			return o
		}
		lock := plan("first", true).LockFile
		plan("no lock file", true)
		b.files[providers.LockFile] = lock
		plan("the lock file that init wrote", false)
		b.files["m/main.tf"] += "\n" + `resource "null_resource" "b" {}`
		plan("another resource", false)

		b.files[providers.LockFile] = regexp.MustCompile(`h1:[^"]*`).ReplaceAllString(lock, "h1:"+strings.Repeat("A", 43)+"=")
		b.refused(protocol.JobPlan, "checksum")
		b.files[providers.LockFile] = lock
		genuine := b.files["m/main.tf"]
		b.files["m/main.tf"] += "\nterraform {\nrequired_providers {\nnull = { source = \"hashicorp/null\", " +
			"version = \"< 1.0\" }\n}\n}"
		b.contains(b.do(protocol.JobPlan, run.Failed).log, "constraint")

		b.files["m/main.tf"] = genuine + "\n" + `resource "time_static" "t" {}`
		b.converge()
		b.files["m/main.tf"] = genuine
		b.contains(plan("a provider that only the state needs", true).LockFile, "hashicorp/time")
	})
}

func TestReuseWithOwnBackend(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		b := newBench(t, binary, `resource "null_resource" "a" {}`)
		b.job.Inputs.Backend = newHTTPBackend(t).Target
		b.job.Inputs.Backend.HCL = strings.Replace(b.job.Inputs.Backend.HCL, "lock_address",
			"username = \"u\"\npassword = \"hunter2\"\nlock_address", 1)
		b.job.Inputs.LockFile = b.do(protocol.JobPlan, run.Succeeded).LockFile
		b.job.Lineage = b.do(protocol.JobApply, run.Succeeded).State.Lineage

		b.job.Trace = true
		if o := b.do(protocol.JobPlan, run.Succeeded); o.called("init") || o.Plan.HasChanges || o.Miss == nil ||
			o.Miss.Reason != run.UnversionedState {
			t.Errorf("ran init: %t; changes: %t; the miss is %v", o.called("init"), o.Plan.HasChanges, o.Miss)
		}
		record := must(filepath.Glob(filepath.Join(b.settings.DataDir, "providers", "initialized", "*")))[0]
		if data := must(os.ReadFile(record)); bytes.Contains(data, []byte("hunter2")) || json.Valid(data) {
			t.Errorf("the record is in clear: %s", data)
		}
		b.job.Inputs.Backend = newHTTPBackend(t).Target
		b.refused(protocol.JobPlan, "has vanished")
	})
}

func TestAlteredProviderIsNotReused(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Tofu, `resource "null_resource" "a" {}`)
	mirror := t.TempDir()
	b.publish(mirror, "null")
	b.settings.ProviderInstallation = fmt.Sprintf("provider_installation {\nfilesystem_mirror { path = %q }\n}\n", mirror)
	b.files[providers.LockFile] = b.do(protocol.JobPlan, run.Succeeded).LockFile
	stored := must(filepath.Glob(filepath.Join(b.settings.DataDir, "providers", "packages", "*")))[0]
	b.check(os.WriteFile(filepath.Join(stored, "extra"), nil, 0o600))
	s := b.spool(protocol.JobPlan)
	b.check(Main(s.Dir))
	if !(outcome{spool: s}).called("init") {
		t.Error("the package's checksum went unchecked")
	}
}

func TestPlanGoesOnWithoutTheGateway(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Tofu, `resource "null_resource" "a" {}`)
	b.settings.ProviderInstallation = strings.Replace(b.settings.ProviderInstallation, "{", "{\ndev_overrides {}\n", 1)
	b.job.Trace = true
	o := b.do(protocol.JobPlan, run.Succeeded)
	b.contains(o.log, "runs without the gateway", "dev_overrides")
	if o.Miss == nil || o.Miss.Reason != run.GatewayOff {
		t.Errorf("the miss is %v", o.Miss)
	}
}
