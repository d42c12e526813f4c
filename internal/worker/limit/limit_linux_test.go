package limit

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/testenv"
)

var must = testenv.Must

// delegated is the cgroup that the tests use. It is set only under `make check-cgroups`.
var delegated string

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "hold" {
		hold(number(os.Args[2]) << 20)
		return
	}
	if os.Getenv("TEST_CGROUPS") != "" {
		var err error
		delegated, err = Enable()
		if err != nil {
			panic(err)
		}
	}
	m.Run()
}

// hold takes its memory from outside Go's heap, which the race detector would multiply.
func hold(size int64) {
	held, err := syscall.Mmap(-1, 0, int(size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		panic(err)
	}
	for i := 0; i < len(held); i += os.Getpagesize() {
		held[i] = 1
	}
	time.Sleep(time.Minute)
}

// job is a group whose engine is a shell. In its script, `$HOLD N` holds N MiB.
type job struct {
	*testing.T
	group  *Group
	engine *exec.Cmd
	dir    string
}

func newJob(t *testing.T, limits Limits) *job {
	j := &job{T: t, group: Policy{Limits: limits, Cgroup: delegated}.NewGroup(), dir: t.TempDir()}
	t.Cleanup(func() { j.group.End(0) })
	return j
}

func (j *job) start(script string) *job {
	self, err := os.Executable()
	must(j, err)
	// The script waits for its mark, as a real engine does by starting slowly.
	j.engine = exec.Command("sh", "-c", "read go; "+script)
	j.engine.Dir, j.engine.Env = j.dir, append(os.Environ(), "HOLD="+self+" hold")
	input, err := j.engine.StdinPipe()
	must(j, err)
	must(j, j.group.StartEngine(j.engine, (*exec.Cmd).Start))
	must(j, input.Close())
	return j
}

// watch returns the function that waits for the interruption, and checks its words.
func (j *job) watch() func(words string) {
	causes := make(chan error, 1)
	w := j.group.Watch(func(cause error) { causes <- cause })
	w.AddDirs(j.dir)
	j.Cleanup(w.Stop)
	return func(words string) {
		j.Helper()
		j.await("an interruption", func() bool { return len(causes) > 0 })
		if cause := <-causes; !strings.Contains(cause.Error(), words) || !fault.Is(cause, fault.TooLarge) {
			j.Errorf("interrupted because %v, want a fault about %q", cause, words)
		}
	}
}

func (j *job) await(what string, done func() bool) {
	j.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			j.Fatalf("waited in vain for %s", what)
		}
	}
}

// pid waits for the script to write a process's ID to a file.
func (j *job) pid(name string) int {
	path := filepath.Join(j.dir, name)
	j.await(name, func() bool { return strings.HasSuffix(readText(path), "\n") })
	return int(number(readText(path)))
}

func alive(pid int) bool {
	p, ok := inspect(pid)
	return ok && !p.dead
}

func TestEndReachesDaemonsAndNobodyElse(t *testing.T) {
	t.Parallel()
	const script = `(setsid env -i sh -c 'trap "" TERM; echo $$ >daemon; exec sleep 60' &)
		nohup sleep 60 >/dev/null 2>&1 & echo $! >background`
	ours, other := newJob(t, Limits{}).start(script), newJob(t, Limits{}).start(script)
	must(t, errors.Join(ours.engine.Wait(), other.engine.Wait()))
	doomed, spared := []int{ours.pid("daemon"), ours.pid("background")}, other.pid("daemon")

	// Only the ID is left of the group, as after a runner's death.
	ours.group.Leave()
	if left := ours.group.policy.Resume(ours.group.ID()).End(20 * time.Millisecond); left != 2 {
		t.Errorf("%d processes were left, want 2", left)
	}
	if slices.ContainsFunc(doomed, alive) || !alive(spared) || !alive(other.pid("background")) {
		t.Errorf("ours live: %t; the other job's daemon lives: %t", slices.ContainsFunc(doomed, alive), alive(spared))
	}
	if ours.group.Start(exec.Command("true"), (*exec.Cmd).Start) == nil {
		t.Error("a program was started in a group that nobody will end")
	}
}

func TestJustPastTheLimitNothingIsEnded(t *testing.T) {
	t.Parallel()
	j := newJob(t, Limits{Memory: 64 << 20})
	causes := make(chan error, 1)
	w := j.group.Watch(func(cause error) { causes <- cause })
	defer w.Stop()
	j.start(`$HOLD 80 & echo $! >child; wait`)
	j.await("an interruption", func() bool { return len(causes) > 0 })
	w.lookAtProcesses()
	time.Sleep(secondLook)
	if !alive(j.pid("child")) {
		t.Error("a process was ended within the margin, where it should have time to finish")
	}
}

func TestTheOffenderIsEndedAndTheEngineSpared(t *testing.T) {
	t.Parallel()
	for words, c := range map[string]struct {
		limits   Limits
		offender string
	}{
		"64 MiB of memory; if it needs more, raise --run-memory (FURROW_RUN_MEMORY)": {
			Limits{Memory: 64 << 20}, `$HOLD 160`,
		},
		"32 processes and threads; if it needs more, raise --run-processes": {
			Limits{Processes: 32}, `for i in $(seq 80); do sleep 60 & done; exec sleep 60`,
		},
		"1.0 MiB of disk; if it needs more, raise --run-disk": {
			Limits{Disk: 1 << 20}, `head -c 24000000 /dev/zero >big; sleep 60`,
		},
		"2.0 MiB of disk": {
			Limits{Disk: 2 << 20}, `exec 3>gone; rm gone; head -c 24000000 /dev/zero >&3; sleep 60`,
		},
	} {
		t.Run(words[:strings.IndexByte(words, ' ')], func(t *testing.T) {
			t.Parallel()
			j := newJob(t, c.limits)
			interrupted := j.watch()
			j.start("(" + c.offender + "); echo $? >status")
			interrupted(words)
			must(t, j.engine.Wait())
			if status := j.pid("status"); status != 128+int(syscall.SIGKILL) {
				t.Errorf("the offender ended with status %d", status)
			}
		})
	}
}

func TestVictims(t *testing.T) {
	shares := func(engine int64, others ...int64) []share {
		all := []share{{process{engine: true}, engine}}
		for i, amount := range others {
			all = append(all, share{process{identity: identity{pid: i + 1}}, amount})
		}
		return all
	}
	for _, c := range []struct {
		shares []share
		want   []int
	}{
		{shares(50, 20, 30), nil},
		{shares(70, 10, 25), []int{2}},
		{shares(95, 10, 25, 1), []int{2, 1}},
		{shares(101, 10, 25), []int{0}},
	} {
		var got []int
		for _, p := range victims(c.shares, 100) {
			got = append(got, p.pid)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("victims(%v) = %v, want %v", c.shares, got, c.want)
		}
	}
}

func TestOptions(t *testing.T) {
	got, err := Choose(Options{Memory: new(int64(0)), Disk: new(int64(5 << 20))}, "/no/such/root")
	if want := (Limits{Processes: got.Processes, Disk: 5 << 20}); err != nil || got != want || got.Processes == 0 {
		t.Errorf("got %+v (%v)", got, err)
	}
	for flag, o := range map[string]Options{
		"--run-memory":    {Memory: new(int64(4))},
		"--run-processes": {Processes: new(int64(-1))},
		"--run-disk":      {Disk: new(int64(1 << 62))},
	} {
		if _, err := Choose(o, "/"); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: got %v", flag, err)
		}
	}
	if got, want := defaults(3<<30, mostPIDs, 1<<30, 1), (Limits{2 << 30, 4096, 4 << 30}); got != want {
		t.Errorf("a small machine gets %v, want %v", got, want)
	}
	if got, want := defaults(96<<30, mostPIDs, 1<<40, 64), (Limits{64 << 30, 8192, 32 << 30}); got != want {
		t.Errorf("a large machine gets %v, want %v", got, want)
	}
	if got := defaults(3<<30, 3000, 1<<30, 1).Processes; got != 2000 {
		t.Errorf("a container of 3000 processes gives a run %d, want 2000", got)
	}
}

// The tree here is made of plain files.
func TestOnlyADelegatedCgroupIsUsed(t *testing.T) {
	mount := t.TempDir()
	write := func(name, content string) {
		path := filepath.Join(mount, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	}
	write("cgroup.controllers", "memory pids")
	write("unit/cgroup.controllers", "cpu memory pids")
	write("poor/cgroup.controllers", "pids")
	user := os.Geteuid()
	if user == 0 {
		user = 4242
		for _, dir := range []string{".", "unit", "poor"} {
			must(t, os.Chown(filepath.Join(mount, dir), user, -1))
		}
	}
	for _, c := range []struct {
		own  string
		uid  int
		want bool
	}{
		{"/unit/worker", user, true},
		{"/unit/worker", 0, false},
		{"/unit/worker", user + 1, false},
		{"/unit/session.scope", user, false},
		{"/unit", user, false},
		{"/poor/worker", user, false},
		{"/worker", user, false},
		{"/", 0, false},
		{"", 0, false},
	} {
		if _, err := delegatedIn(mount, c.own, c.uid); (err == nil) != c.want {
			t.Errorf("user %d in %q: got %v, want delegation %t", c.uid, c.own, err, c.want)
		}
	}

	write("unit/memory.max", "1000\n")
	write("unit/worker/memory.max", "max\n")
	if got := lowestLimit(5000, mount, "/unit/worker", "memory.max"); got != 1000 {
		t.Errorf("the service's memory is %d, want 1000", got)
	}
}

func FuzzAProcessCannotLieByItsName(f *testing.F) {
	f.Add("a) Z 1 (b\n")
	f.Fuzz(func(t *testing.T, name string) {
		parseStat(7, name)
		got, ok := parseStat(7, fmt.Sprintf("7 (%s) S 5 %s3 0 99 0", name, strings.Repeat("0 ", 15)))
		if want := (process{identity: identity{7, 99}, parent: 5, name: name, threads: 3}); !ok || got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

// BenchmarkLook is one look of a watch at a job with that many processes.
func BenchmarkLook(b *testing.B) {
	for _, count := range []int{3, 100} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			g := Policy{Limits: Limits{Memory: 1 << 40, Processes: 4096}}.NewGroup()
			defer g.End(0)
			for range count {
				must(b, g.Start(exec.Command("/proc/self/exe", "hold", "0"), (*exec.Cmd).Start))
			}
			w := &Watch{limits: g.policy.Limits, groups: []*Group{g}}
			for b.Loop() {
				w.lookAtProcesses()
			}
		})
	}
}

// BenchmarkShortJob is all that a replay pays if it starts no provider, and ends before the first look.
func BenchmarkShortJob(b *testing.B) {
	dir := b.TempDir()
	for b.Loop() {
		g := Policy{Limits: Limits{1 << 40, 4096, 1 << 40}}.NewGroup()
		w := g.Watch(func(error) {})
		w.AddDirs(dir, dir, dir)
		w.Stop()
		g.End(0)
	}
}
