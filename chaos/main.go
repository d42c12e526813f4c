//go:build linux

// Command chaos runs a seeded workload on a cluster while it breaks things, and then checks that
// nothing was lost or made twice. docs/chaos.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"furrow/internal/sleep"
	"furrow/internal/testenv/ledger"
)

type options struct {
	seed               uint64
	faults, workspaces int
	patience           time.Duration
	without            string
	mount, keep        bool
}

func main() {
	if disk := os.Getenv(machineVariable); disk != "" && len(os.Args) > 2 && os.Args[1] == enterCommand {
		fail(enterMachine(disk, os.Args[2], os.Args[3:]))
	}
	var o options
	flag.Uint64Var(&o.seed, "seed", 1, "decides the edits and the order of the faults, though not their timing")
	flag.IntVar(&o.faults, "faults", 200, "how many faults to inject")
	flag.IntVar(&o.workspaces, "workspaces", 5, "how many workspaces change at once")
	flag.DurationVar(&o.patience, "patience", 5*time.Minute, "how long everything has to settle after the last fault")
	flag.StringVar(&o.without, "without", "", "build furrow without a guard, to see the checker fail: "+strings.Join(slices.Sorted(maps.Keys(guards)), ", "))
	flag.BoolVar(&o.mount, "mount", true, "give each worker a tmpfs, if mounting is permitted; otherwise a full disk is a file size limit of 0")
	flag.BoolVar(&o.keep, "keep", false, "keep the logs even if all is well")
	flag.Parse()
	if flag.NArg() > 0 || o.faults < 0 || o.workspaces < 1 {
		fail(errors.New("give only flags, with at least one workspace; see -help"))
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
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), namespaceVariable+"=1"), os.Stdout, os.Stderr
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
	counts  counts
	// calm is closed when the last fault has healed.
	calm chan struct{}
}

func runChaos(ctx context.Context, o options) (err error) {
	// Runners and engines outlive their parents, and must stay among our descendants to be found.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "furrow-chaos")
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	t := &trial{options: o, checker: &checker{abort: abort}, cloud: &cloud{}, calm: make(chan struct{})}
	t.cluster = &cluster{dir: dir, host: fmt.Sprintf("127.%d.%d.1", 1+rand.N(250), rand.N(250)), witness: t.checker.acknowledged}
	defer func() {
		if t.stop(); err != nil || o.keep {
			fmt.Println("The logs are in", t.path("logs"))
		} else {
			err = os.RemoveAll(dir)
		}
	}()
	t.cloud.Linger = t.cloud.linger
	if t.cloud.url, err = t.serve(http.Handler(t.cloud)); err != nil {
		return err
	}
	if err := t.start(ctx, o); err != nil {
		return err
	}
	began := time.Now()
	t.work(ctx, abort)
	t.checker.checkLedger(t.cloud.Entries())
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
	fmt.Println("All four invariants hold.")
	return nil
}

// work returns when the faults are over and every workspace has settled, or at the first violation.
func (t *trial) work(ctx context.Context, abort context.CancelCauseFunc) {
	var teams sync.WaitGroup
	for i := range t.workspaces {
		teams.Go(func() {
			if err := newTeam(t, i).work(ctx); err != nil {
				abort(err)
			}
		})
	}
	t.injectFaults(ctx)
	close(t.calm)
	deadline := time.AfterFunc(t.patience, func() {
		t.checker.violate(settles, "%s after the last fault, not everything has settled: %s", t.patience, t.checker.waits())
	})
	defer deadline.Stop()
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
		if entry.Name == planObject && entry.Verb != ledger.Destroyed {
			t.counts.add("Applies", "that reached the cloud, destroys apart")
		} else {
			t.counts.add("Resources", string(entry.Verb))
		}
	}
	disk := "a file size limit of 0"
	if t.mounted {
		disk = "a full tmpfs"
	}
	fmt.Printf("Seed %d, %s, %d servers, %d workers. A full disk was %s.\n", t.seed, took.Round(time.Second), len(t.servers), len(t.machines), disk)
	section := ""
	for _, key := range slices.SortedFunc(maps.Keys(t.counts.byName), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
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
