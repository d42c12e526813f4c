//go:build linux

// Command chaos runs a seeded workload on a cluster while machines fail and people make mistakes, and checks that
// nothing is lost, made twice, undone or falsely clean. docs/chaos.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"furrow/internal/sleep"
)

type options struct {
	seed               uint64
	faults, workspaces int
	only               *regexp.Regexp
	violations         int
	patience           time.Duration
	without            string
	mount, keep        bool
}

func main() {
	if len(os.Args) > 4 && os.Args[1] == enterCommand {
		fail(enterMachine(os.Args[2], os.Args[3], os.Args[4:]))
	}
	o := options{only: regexp.MustCompile("")}
	flag.Uint64Var(&o.seed, "seed", 1, "decides the edits and the order of the faults, though not their timing")
	flag.IntVar(&o.faults, "faults", 200, "how many faults to inject, machines' and people's together")
	flag.TextVar(o.only, "only", o.only, "inject only the faults whose names match this `regexp`")
	flag.IntVar(&o.violations, "violations", 20, "stop after this many violations")
	flag.IntVar(&o.workspaces, "workspaces", 8, "how many workspaces change at once")
	flag.DurationVar(&o.patience, "patience", 5*time.Minute, "how long an edit or a mistake has to settle")
	flag.StringVar(
		&o.without, "without", "",
		"build furrow without a guard, to see the checker fail: "+strings.Join(slices.Sorted(maps.Keys(guards)), ", "),
	)
	flag.BoolVar(&o.mount, "mount", true,
		"give each worker a tmpfs, if mounting is permitted; otherwise a full disk is a file size limit of 0")
	flag.BoolVar(&o.keep, "keep", false, "keep the logs even if all is well")
	flag.Parse()
	if flag.NArg() > 0 || o.faults < 0 || o.workspaces < 3 {
		fail(errors.New("give only flags, with at least three workspaces; see -help"))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if o.mount && os.Getenv(namespaceVariable) == "" {
		rerunInNamespace(ctx)
		o.mount = false
	}
	fail(runChaos(ctx, o))
}

func fail(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

const namespaceVariable = "CHAOS_HAS_NAMESPACE"

// rerunInNamespace runs this program again where its mounts end with it, and returns only if that is not permitted.
func rerunInNamespace(ctx context.Context) {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), namespaceVariable+"=1")
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if cmd.Start() == nil {
		_ = cmd.Wait() // The exit code says it.
		os.Exit(cmd.ProcessState.ExitCode())
	}
}

// trial is one run of chaos.
type trial struct {
	options
	*cluster
	checker *checker
	cloud   *cloud
	deck    *deck
	counts  counts
	// log says what was done to whom, and when.
	log *log.Logger
	// calm is closed when the last of the machines' faults has healed, and the last mistake has begun.
	calm chan struct{}
}

func runChaos(ctx context.Context, o options) (err error) {
	// Runners and engines outlive their parents, and must stay among our descendants to be found.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become the reaper of orphans: %w", err)
	}
	dir, err := os.MkdirTemp("", "furrow-chaos")
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	t := &trial{options: o, checker: newChecker(abort, o.violations), cloud: &cloud{}, calm: make(chan struct{})}
	t.cluster = &cluster{
		dir:     dir,
		host:    fmt.Sprintf("127.%d.%d.1", 1+rand.N(250), rand.N(250)),
		witness: t.checker.acknowledged,
	}
	defer func() {
		t.stop()
		fmt.Printf("It all used %s of CPU time, the build included.\n", cpuTime().Round(time.Second))
		if err != nil || o.keep {
			fmt.Println("The logs are in", t.path("logs"))
		} else {
			err = os.RemoveAll(dir)
		}
	}()
	t.deck, err = deal(o)
	if err != nil {
		return err
	}
	t.cloud.Linger = t.cloud.linger
	t.cloud.Witness = t.checker.witness
	t.cloud.url, err = t.serve(http.Handler(t.cloud))
	if err != nil {
		return err
	}
	if err := t.start(ctx, o); err != nil {
		return err
	}
	events, err := os.Create(t.path("logs", "faults.log"))
	if err != nil {
		return err
	}
	defer events.Close()
	t.log = log.New(events, "", log.Ltime|log.Lmicroseconds|log.LUTC)
	began := time.Now()
	t.work(ctx, abort)
	if ctx.Err() == nil {
		abort(t.checkRemains(ctx))
	}
	t.report(time.Since(began))
	if violations := t.checker.violations(); len(violations) > 0 {
		return fmt.Errorf("an invariant does not hold:\n  %s", strings.Join(violations, "\n  "))
	}
	if cause := context.Cause(ctx); !errors.Is(cause, errChecked) {
		return cause
	}
	fmt.Println("All six invariants hold.")
	return nil
}

// cpuTime is that of this program and of all that it started, which must have ended.
func cpuTime() time.Duration {
	// Those that outlived their parents count only once they are waited for.
	for pid := 1; pid > 0; {
		pid, _ = syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
	}
	var total time.Duration
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		if syscall.Getrusage(who, &usage) == nil {
			total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		}
	}
	return total
}

// work returns when the faults are over and every workspace has settled, or has been given up.
func (t *trial) work(ctx context.Context, abort context.CancelCauseFunc) {
	var teams sync.WaitGroup
	for i := range t.workspaces {
		teams.Go(func() { newTeam(t, i, habits[i%len(habits)]).work(ctx) })
	}
	if t.deck.hasMistakeFor(alone) {
		teams.Go(func() {
			if err := newTeam(t, t.workspaces, alone).workAlone(ctx); err != nil {
				abort(err)
			}
		})
	}
	t.injectFaults(ctx)
	_ = await(ctx, t.deck.empty) // The teams end with ctx too.
	close(t.calm)
	teams.Wait()
}

// counts are the figures of the report, by section and name.
type counts struct {
	mu     sync.Mutex
	byName map[[2]string]int
}

func (c *counts) add(section, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName == nil {
		c.byName = map[[2]string]int{}
	}
	c.byName[[2]string{section, name}]++
}

func (t *trial) report(took time.Duration) {
	for _, entry := range t.cloud.Entries() {
		switch {
		case entry.ByHand:
			t.counts.add("Resources", string(entry.Verb)+" by hand")
		case entry.Name != planObject:
			t.counts.add("Resources", string(entry.Verb))
		}
	}
	disk := "a file size limit of 0"
	if t.mounted {
		disk = "a full tmpfs"
	}
	fmt.Printf("Seed %d, %s, %d servers, %d workers. A full disk was %s.\n",
		t.seed, took.Round(time.Second), len(t.servers), len(t.machines), disk)
	section := ""
	for _, key := range slices.SortedFunc(maps.Keys(t.counts.byName), func(a, b [2]string) int {
		return slices.Compare(a[:], b[:])
	}) {
		if key[0] != section {
			section = key[0]
			fmt.Println(section)
		}
		fmt.Printf("%6d  %s\n", t.counts.byName[key], key[1])
	}
}

// await polls until done, and returns an error if ctx ends first.
func await(ctx context.Context, done func() bool) error {
	for !done() {
		if !sleep.For(ctx, 100*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
	return nil
}
