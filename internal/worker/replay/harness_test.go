package replay

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
	"furrow/internal/worker/checkout"
	"furrow/internal/worker/checkout/checkouttest"
	"furrow/internal/worker/plugin"
	"furrow/internal/worker/spool"
	"furrow/internal/worker/trace"
	"furrow/internal/worker/workdir"
)

const v6 = "/tfplugin6.Provider/"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// message encodes fields 1, 2 and so on. An empty one is left out.
func message(fields ...string) string {
	var out []byte
	for i, field := range fields {
		if field != "" {
			out = protowire.AppendString(protowire.AppendTag(out, protowire.Number(i+1), protowire.BytesType), field)
		}
	}
	return string(out)
}

// object encodes, in msgpack, names and strings by turns. An empty string is null.
func object(pairs ...string) string {
	out := []byte{0x80 | byte(len(pairs)/2)}
	for _, s := range pairs {
		if s == "" {
			out = append(out, 0xc0)
		} else {
			out = append(append(out, 0xd9, byte(len(s))), s...)
		}
	}
	return string(out)
}

func read(dataSource, name string) trace.Call {
	return trace.Call{
		Method:  v6 + "ReadDataSource",
		Request: []byte(message(dataSource, message(object("name", name, "value", "")))),
	}
}

// rig replays calls to the test provider.
type rig struct {
	*testing.T
	*Replayer
	job protocol.ReplayJob
	// world is the directory that the provider is configured to read.
	world string

	checkouts *checkout.Pool
	// codes holds the code of each trace by its patch, which copies of the trace share.
	codes map[*byte]checkout.Code
}

// newRig lists the test provider, which stays resident if it is given memory.
func newRig(t *testing.T, residentMemory int64) *rig {
	t.Parallel()
	settings := spool.Settings{
		DataDir: t.TempDir(), WorkRoot: must(workdir.PrivateDir(filepath.Join(t.TempDir(), "work"))),
		Environ: testenv.Environ(t), Listed: []string{testenv.ProbeAddress},
	}
	r := &rig{T: t, Replayer: New(settings, residentMemory, evictNobody), world: t.TempDir()}
	r.job = protocol.ReplayJob{OrgID: "org-1", WorkspaceID: "ws-1", WorkspaceName: "app"}
	r.job.Inputs.Env = map[string]string{"PROBE_LOG": filepath.Join(t.TempDir(), "log")}
	r.checkouts = checkouttest.NewPool(t, settings.WorkRoot)
	r.codes = map[*byte]checkout.Code{}
	t.Cleanup(r.Close)
	return r
}

func (r *rig) set(name, content string) {
	must(0, os.WriteFile(filepath.Join(r.world, name), []byte(content), 0o644))
}

// record configures a provider with a directory, and makes calls one after another, as a plan in this tree would.
func (r *rig) record(files map[string]string, directory string, calls ...trace.Call) *trace.Trace {
	lease := must(workdir.Acquire(r.settings, r.job.WorkspaceID, evictNobody))
	defer func() { must(0, lease.Release()) }()
	code := checkouttest.Code(must(tree.FromFiles(files)))
	taken := must(r.checkouts.Take(r.Context(), code))
	defer taken.Return()
	borrowed := checkout.Borrowed{Index: filepath.Join(r.TempDir(), "index"), Dir: lease.Tree()}
	var patch bytes.Buffer
	must(0, errors.Join(taken.Lend(borrowed.Index), borrowed.MoveIn(), borrowed.WritePatch(&patch)))
	defer borrowed.MoveOut()
	binary := testenv.TestProvider(r).Path
	process := must(plugin.Start(r.Context(), plugin.Spec{
		Path: binary,
		Dir:  lease.Tree(),
		Env:  lease.Environ(run.Inputs{}, "app"),
	}))
	defer process.Kill()

	var recorder trace.Recorder
	instance := recorder.Instance(trace.Provider{
		Address: testenv.ProbeAddress,
		Path:    binary,
		Digest:  must(plugin.MemoryIn(r.settings.DataDir).Digest(binary)),
	})
	configure := trace.Call{
		Method:  v6 + "ConfigureProvider",
		Request: []byte(message("1.11.5", message(object("directory", directory, "region", "")))),
	}
	for _, c := range append([]trace.Call{configure}, calls...) {
		recorder.Begin(instance, c.Method, c.Request)(process.Invoke(r.Context(), c.Method, c.Request))
	}
	t, miss := recorder.Trace()
	if miss != nil {
		r.Fatal(miss)
	}
	t.Work, t.Root, t.Patch = lease.Work, ".", patch.Bytes()
	r.codes[&t.Patch[0]] = code
	return t
}

func (r *rig) replay(t *trace.Trace) *Miss {
	return r.Replay(r.Context(), &r.job, must(trace.Encode(t)), func(ctx context.Context) (*checkout.Checkout, error) {
		code := checkouttest.Code(tree.Tree{Root: tree.Empty})
		if len(t.Patch) > 0 {
			code = r.codes[&t.Patch[0]]
		}
		return r.checkouts.Take(ctx, code)
	})
}

func (r *rig) holds(t *trace.Trace) {
	r.Helper()
	if miss := r.replay(t); miss != nil {
		r.Fatalf("the trace does not hold: %v", miss)
	}
}

func (r *rig) misses(t *trace.Trace, reason run.MissReason, detail string) *Miss {
	r.Helper()
	miss := r.replay(t)
	if miss == nil || miss.Reason != reason || !strings.Contains(miss.Detail, detail) {
		r.Fatalf("got %v, want %s about %q", miss, reason, detail)
	}
	return miss
}

// pids returns the process of each time that a replay's provider logged an event.
func (r *rig) pids(event string) (pids []int) {
	log, _ := os.ReadFile(r.job.Inputs.Env["PROBE_LOG"])
	for line := range strings.Lines(string(log)) {
		if pid, ok := strings.CutSuffix(line, " "+event+"\n"); ok {
			pids = append(pids, must(strconv.Atoi(pid)))
		}
	}
	return pids
}

// has checks how many providers have been started, and which of them, counted from 0, still run.
func (r *rig) has(started int, running ...int) {
	r.Helper()
	pids, alive := r.pids("start"), map[int]bool{}
	for i, pid := range pids {
		if syscall.Kill(pid, 0) == nil {
			alive[i] = true
		}
	}
	if got := slices.Sorted(maps.Keys(alive)); len(pids) != started || !slices.Equal(got, running) {
		r.Fatalf("%d providers were started and %v run, want %d and %v", len(pids), got, started, running)
	}
}

func evictNobody(owner string) error {
	return errors.New("no runner has been here, yet the lock names " + owner)
}
