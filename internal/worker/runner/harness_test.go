package runner

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/engine"
	"furrow/internal/core/ident"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/terraform/cliconfig"
	"furrow/internal/testenv"
	"furrow/internal/worker/checkout"
	"furrow/internal/worker/checkout/checkouttest"
	"furrow/internal/worker/release"
	"furrow/internal/worker/spool"
)

// bench stands in for a server and a worker: it keeps one workspace's state and plan, and makes spools.
type bench struct {
	*testing.T
	settings spool.Settings
	job      protocol.RunJob
	files    map[string]string
	state    []byte
	plan     []byte

	checkouts *checkout.Pool
	lent      map[*spool.Spool][]*checkout.Checkout
}

var engineCache string

// runnerVariable names a spool, and makes the test binary its runner.
const runnerVariable = "TEST_RUNNER_SPOOL"

func TestMain(m *testing.M) {
	if dir := os.Getenv(runnerVariable); dir != "" {
		must(0, Main(dir))
		return
	}
	var err error
	engineCache, err = os.MkdirTemp("", "engines")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(engineCache)
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newBench(t *testing.T, binary engine.Binary, mainTF string) *bench {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	return &bench{
		T: t,
		settings: spool.Settings{
			DataDir: dir, WorkRoot: filepath.Join(dir, "work"), Environ: testenv.Environ(t), Gateway: true,
			Releases:             release.Config{CacheDir: engineCache, Path: testenv.BinDir(), Offline: true},
			ProviderInstallation: must(cliconfig.ProviderInstallation(testenv.MirrorConfig(t))),
		},
		job: protocol.RunJob{
			WorkspaceID: ident.New("ws"), WorkspaceName: "billing", Mode: run.Writing, Gateway: true,
			Inputs: run.Inputs{Engine: engine.Choice{Binary: binary}, Timeout: 2 * time.Minute},
		},
		files: map[string]string{"main.tf": mainTF},
		lent:  map[*spool.Spool][]*checkout.Checkout{},
	}
}

func eachEngine(t *testing.T, test func(t *testing.T, binary engine.Binary)) {
	t.Parallel()
	for _, binary := range []engine.Binary{engine.Tofu, engine.Terraform} {
		t.Run(string(binary), func(t *testing.T) {
			t.Parallel()
			test(t, binary)
		})
	}
}

func (b *bench) spool(kind protocol.JobKind) *spool.Spool {
	job := b.job
	job.HasState = b.state != nil
	id := ident.New("job")
	code := must(tree.FromFiles(b.files))
	claimed := protocol.Job{ID: id, Kind: kind, Check: job.Trace, Run: &job}
	claimed.Trees = map[protocol.Artifact]tree.Digest{protocol.Configuration: code.Root}
	s := must(spool.Create(filepath.Join(b.settings.DataDir, id), claimed, b.settings))
	for name, data := range map[protocol.Artifact][]byte{protocol.State: b.state, protocol.PlanArchive: b.plan} {
		b.check(os.WriteFile(s.Input(name), data, 0o600))
	}
	b.lend(s, protocol.Configuration, code)
	return s
}

// lend gives a job a checkout.
func (b *bench) lend(s *spool.Spool, name protocol.Artifact, code tree.Tree) {
	if b.checkouts == nil {
		b.checkouts = checkouttest.NewPool(b.T, b.settings.WorkRoot)
	}
	taken := must(b.checkouts.Take(b.Context(), checkouttest.Code(code)))
	b.lent[s] = append(b.lent[s], taken)
	b.check(taken.Lend(s.Index(name)))
}

func (b *bench) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// outcome is all that a job left.
type outcome struct {
	run.Result
	log   string
	spool *spool.Spool
}

func (o outcome) artifact(name protocol.Artifact) []byte {
	data, _ := os.ReadFile(o.spool.Output(name))
	return data
}

func (o outcome) called(name string) bool { return exists(o.spool.Path(recordsDir, name)) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// start runs a job in the background, and returns a function that waits for it to end in the given way.
func (b *bench) start(s *spool.Spool) func(want run.Outcome) outcome {
	done := make(chan error, 1)
	go func() { done <- Main(s.Dir) }()
	return func(want run.Outcome) outcome {
		b.Helper()
		b.check(<-done)
		for _, taken := range b.lent[s] {
			taken.Return()
		}
		result, _ := s.Result()
		o := outcome{result, string(must(os.ReadFile(s.LogPath()))), s}
		if o.Outcome != want {
			b.Fatalf("the %s ended as %s, want %s: %s\n%.6000s", s.Job.Kind, o.Outcome, want, o.Message, o.log)
		}
		if data := o.artifact(protocol.State); data != nil {
			b.state = data
		}
		if data := o.artifact(protocol.PlanArchive); data != nil {
			b.plan, b.job.Inputs.Engine = data, o.Engine
		}
		return o
	}
}

func (b *bench) do(kind protocol.JobKind, want run.Outcome) outcome {
	b.Helper()
	return b.start(b.spool(kind))(want)
}

func (b *bench) converge() outcome {
	b.Helper()
	b.do(protocol.JobPlan, run.Succeeded)
	return b.do(protocol.JobApply, run.Succeeded)
}

func (b *bench) refused(kind protocol.JobKind, words ...string) outcome {
	b.Helper()
	o := b.do(kind, run.Failed)
	if !o.Terminal {
		b.Errorf("the failure is not terminal: %s", o.Message)
	}
	b.contains(o.Message, words...)
	return o
}

func (b *bench) contains(text string, words ...string) {
	b.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			b.Errorf("no %q in:\n%.4000s", word, text)
		}
	}
}

func (b *bench) stateHolds(want ...string) {
	b.Helper()
	var got []string
	for _, r := range must(parseState(b.state)).Resources {
		got = append(got, r.Address)
	}
	if !slices.Equal(got, want) {
		b.Errorf("state holds %q, want %q", got, want)
	}
}

func (b *bench) output(name string) string {
	var text string
	b.check(json.Unmarshal(must(parseState(b.state)).Outputs[name].Value, &text))
	return text
}

func (b *bench) await(path string) {
	b.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !exists(path); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("%s never appeared", path)
		}
	}
}
