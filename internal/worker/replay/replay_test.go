package replay

import (
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"furrow/internal/core/backend"
	"furrow/internal/core/run"
	"furrow/internal/testenv"
	"furrow/internal/worker/checkout/checkouttest"
	"furrow/internal/worker/trace"
	"furrow/internal/worker/workdir"
)

func TestEachReplayAsksAFreshProcess(t *testing.T) {
	r := newRig(t, 0)
	r.set("a", "one")
	recorded := r.record(map[string]string{"main.tf": `data "probe_cached" "a" {}`}, r.world, read("probe_cached", "a"))
	r.holds(recorded)
	r.set("a", "two")
	if miss := r.misses(recorded, run.AnswerDiffers, ""); miss.Detail != "data.probe_cached.a" {
		t.Errorf("the miss is about %q", miss.Detail)
	}
	r.set("a", "panic")
	r.misses(recorded, run.ReplayFailed, "did not answer about data.probe_cached.a")
	r.set("a", "one")
	r.holds(recorded)
	r.has(4)
	if n := len(r.pids("GetProviderSchema")); n != 0 {
		t.Errorf("an optional schema was asked for %d times", n)
	}
	recorded.Providers[0].NeedsSchema = true
	r.holds(recorded)
	if n := len(r.pids("GetProviderSchema")); n != 1 {
		t.Errorf("a required schema was asked for %d times", n)
	}
	if left := checkouttest.Leftovers(r.settings.WorkRoot); len(left) > 0 {
		t.Errorf("left in the work root: %v", left)
	}
}

func TestNoTraceCanSendACallThatChangesAnything(t *testing.T) {
	r := newRig(t, 0)
	r.set("a", "one")
	recorded := r.record(nil, r.world, read("probe_read", "a"))
	r.holds(recorded)
	for _, name := range []string{
		"ApplyResourceChange", "InvokeAction", "OpenEphemeralResource", "WriteStateBytes", "DeleteState",
		"StopProvider",
	} {
		for _, method := range []string{
			v6 + name, "/tfplugin5.Provider/" + name, v6[1:] + name, v6 + "ReadResource/../" + name,
		} {
			recorded.Calls[1].Method = method
			r.misses(recorded, run.ReplayFailed, "never replayed")
		}
		if len(r.pids(name)) > 0 {
			t.Errorf("the provider got %s", name)
		}
	}
	if n := len(r.pids("ReadDataSource")); n != 1 {
		t.Errorf("the provider's log has %d reads, so it proves nothing", n)
	}
}

func TestAnyDoubtIsAMiss(t *testing.T) {
	r := newRig(t, 0)
	r.set("TooManyRequests", "one")
	recorded := r.record(nil, r.world, read("probe_read", "TooManyRequests"))
	changed := func(change func(*trace.Trace)) *trace.Trace {
		other := *recorded
		other.Providers = slices.Clone(other.Providers)
		change(&other)
		return &other
	}
	r.misses(changed(func(t *trace.Trace) { t.Work += "-other" }), run.ReplayFailed, "the trace was made in")
	r.misses(changed(func(t *trace.Trace) { t.Providers[0].Digest += "0" }), run.ReplayFailed, "has changed")
	r.misses(changed(func(t *trace.Trace) { t.Providers[0].Path += "-gone" }), run.ReplayFailed, "not installed")
	r.misses(changed(func(t *trace.Trace) { t.Patch = nil }), run.ReplayFailed, "unpack")
	r.misses(changed(func(t *trace.Trace) { t.StateVersion = "7" }), run.StateChanged, "")
	r.has(0)

	// The provider's error quotes the file's name.
	must(0, os.Remove(r.world+"/TooManyRequests"))
	if miss := r.misses(recorded, run.ReplayFailed, "an error for data.probe_read"); !miss.Throttled {
		t.Error("a rate limit went unnoticed")
	}
	r.job.Inputs.Backend = backend.Target{Type: "pg"}
	r.misses(recorded, run.UnversionedState, "pg")

	busy := must(workdir.Acquire(r.settings, r.job.WorkspaceID, evictNobody))
	defer func() { must(0, busy.Release()) }()
	r.job.Inputs.Timeout = time.Millisecond
	r.misses(recorded, run.ReplayFailed, "did not end within 1ms")
}

func TestASubjectHoldsAnIDAndNoOtherValue(t *testing.T) {
	s := &session{tree: t.TempDir(), hosts: map[int]*host{0: {}}}
	state := message(object("content", "secret", "id", "i-1"))
	if got := s.subject(trace.Call{
		Method:  v6 + "ReadResource",
		Request: []byte(message("a_b", state)),
	}); got != "a_b [id=i-1]" {
		t.Errorf("got %q", got)
	}
}

func TestCallsKeepTheirRecordedOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	calls := make([]trace.Call, 5000)
	for i := range calls {
		calls[i] = trace.Call{Instance: i, After: max(0, i-random.IntN(40))}
	}
	var mu sync.Mutex
	done, running := make([]bool, len(calls)), 0
	miss := inOrder(t.Context(), calls, func(_ context.Context, c trace.Call) *Miss {
		mu.Lock()
		running++
		if running > parallelism || slices.Contains(done[:c.After], false) {
			t.Errorf("call %d began too early, as one of %d", c.Instance, running)
		}
		mu.Unlock()
		time.Sleep(time.Duration(c.Instance%3) * time.Microsecond)
		mu.Lock()
		defer mu.Unlock()
		done[c.Instance], running = true, running-1
		return nil
	})
	if miss != nil || slices.Contains(done, false) {
		t.Errorf("not every call was made: %v", miss)
	}
}

func TestAMissEndsTheCallsBesideIt(t *testing.T) {
	want := missf(run.AnswerDiffers, "second")
	got := inOrder(t.Context(), []trace.Call{{}, {Instance: 1}, {Instance: 2, After: 2}},
		func(ctx context.Context, c trace.Call) *Miss {
			switch c.Instance {
			case 1:
				return want
			case 2:
				t.Error("a call began after the miss")
			}
			<-ctx.Done()
			return failed(ctx.Err())
		})
	if got != want {
		t.Errorf("got %v", got)
	}
}

const plenty = 1 << 40

func TestAResidentIsSharedOnlyWhenAllIsIdentical(t *testing.T) {
	r := newRig(t, plenty)
	r.set("a", "one")
	recorded := r.record(nil, r.world, read("probe_read", "a"))
	r.holds(recorded)
	r.job.WorkspaceID, r.job.WorkspaceName = "ws-2", "other"
	recorded = r.record(nil, r.world, read("probe_read", "a"))
	r.holds(recorded)
	r.has(1, 0)
	if n := len(r.pids("ConfigureProvider")); n != 2 {
		t.Errorf("two replays configured it %d times", n)
	}

	r.job.OrgID = "org-2"
	r.holds(recorded)
	r.set("config", "region = a")
	r.job.Inputs.Env["AWS_CONFIG_FILE"] = r.world + "/config"
	r.holds(recorded)
	r.set("config", "region = b")
	r.holds(recorded)
	r.holds(r.record(nil, r.world+"/", read("probe_read", "a")))
	r.has(5, 0, 1, 2, 3, 4)

	r.set("a", "two")
	r.misses(recorded, run.AnswerDiffers, "probe_read")
	r.has(5, 0, 1, 2, 4)
	r.Close()
	r.has(5)
}

func TestTheLeastRecentlyUsedResidentMakesRoom(t *testing.T) {
	r := newRig(t, plenty)
	recorded := r.record(nil, r.world)
	for _, r.job.OrgID = range []string{"a", "b", "a", "c"} {
		r.holds(recorded)
	}
	r.has(3, 0, 1, 2)
	r.residents.limit = r.residents.memory - 1
	r.residents.trim()
	r.has(3, 0, 2)

	r.residents.limit, r.residents.lifetime, r.job.OrgID = plenty, 0, "d"
	r.holds(recorded)
	r.has(4, 0, 2)
	r.residents.idle[0].ends = time.Now()
	r.residents.trim()
	r.has(4, 2)
}

func TestARelativePathNeverReachesAResident(t *testing.T) {
	r := newRig(t, plenty)
	r.holds(r.record(map[string]string{"a": "one"}, "", read("probe_read", "a")))
	r.has(1)

	// In an empty directory this file would be missing for ever.
	outside := "../../outside"
	function := func(path string) trace.Call {
		return trace.Call{
			Method:  v6 + "CallFunction",
			Request: []byte(message("read", message("\xd9"+string(byte(len(path)))+path))),
		}
	}
	recorded := r.record(nil, "", function(outside))
	r.holds(recorded)
	must(0, os.WriteFile(r.settings.WorkRoot+"/outside", []byte("here"), 0o644))
	r.misses(recorded, run.AnswerDiffers, "the function read of "+testenv.ProbeAddress)

	// So would one that another provider has begun to write.
	r.set("made", "here")
	recorded = r.record(nil, r.world, read("probe_copy", "made"))
	reader := r.record(nil, "", function("made"))
	recorded.Providers, recorded.Instances = append(recorded.Providers, reader.Providers[0]), []int{0, 1}
	recorded.Providers[0].Address = "furrow.test/furrow/unlisted"
	for _, c := range reader.Calls {
		c.Instance, c.After = 1, len(recorded.Calls)
		recorded.Calls = append(recorded.Calls, c)
	}
	r.misses(recorded, run.AnswerDiffers, "the function read")
}
