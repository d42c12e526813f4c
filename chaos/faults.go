//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"furrow/internal/sleep"
)

// aim is where a fault lands. Its workspace, if it has one, is at work on its machine.
type aim struct {
	*trial
	ctx       context.Context
	workspace string
	machine   *machine
	server    *server
	// lasts is how long the fault does, which is sometimes longer than a lease.
	lasts time.Duration
}

// mishap is a kind of machine's fault. It breaks something, and returns what heals it in time; or nil if there is
// nothing to break now.
type mishap struct {
	name string
	// weight is how often it comes in each round.
	weight int
	inject func(aim) (heal func() error)
}

var mishaps = []mishap{
	{"server killed", 5, func(a aim) func() error { return a.haltServers(syscall.SIGKILL, a.server) }},
	{"server stopped", 2, func(a aim) func() error { return a.haltServers(syscall.SIGTERM, a.server) }},
	{"all servers killed", 1, func(a aim) func() error { return a.haltServers(syscall.SIGKILL, a.servers...) }},
	{"PostgreSQL crashed", 2, crashPostgres},
	{"database link cut", 3, func(a aim) func() error { return a.spoil(&a.server.network, cut) }},
	{"database link delayed", 3, func(a aim) func() error { return a.spoil(&a.server.network, slow) }},
	{"worker's links cut", 3, func(a aim) func() error { return a.spoil(&a.machine.network, cut) }},
	{"worker's links silent", 2, func(a aim) func() error { return a.spoil(&a.machine.network, silent) }},
	{"worker's links delayed", 3, func(a aim) func() error { return a.spoil(&a.machine.network, slow) }},
	{"worker's answers lost", 3, func(a aim) func() error { return a.spoil(&a.machine.network, deaf) }},
	{"worker killed", 4, func(a aim) func() error { return a.haltWorker(syscall.SIGKILL) }},
	{"worker stopped", 1, func(a aim) func() error { return a.haltWorker(syscall.SIGTERM) }},
	{"runner killed", 2, func(a aim) func() error { return a.kill(runner) }},
	{"engine killed", 2, func(a aim) func() error { return a.kill(engine) }},
	{"provider killed", 2, func(a aim) func() error { return a.kill(provider) }},
	{"worker's machine killed", 1, func(a aim) func() error { return a.powerCut(func() error { return nil }) }},
	{"worker's disk lost", 1, func(a aim) func() error { return a.powerCut(a.machine.wipe) }},
	{"worker's disk filled", 2, fillDisk},
}

// weakSpots are the changes that some faults wait for, because Furrow has the most to get right there.
var weakSpots = map[string]func(*change) bool{
	"provider killed":      func(c *change) bool { return c.replaces },
	"worker's disk filled": func(c *change) bool { return ownBackend.has(c.owner) },
}

// target returns the change at which to aim a fault, pinned; or nil if none comes.
func (t *trial) target(ctx context.Context, next mishap) *change {
	if suits := weakSpots[next.name]; suits != nil {
		if found := t.cloud.pin(ctx, 2*time.Second, suits); found != nil {
			return found
		}
	}
	return t.cloud.pin(ctx, 5*time.Second, func(*change) bool { return true })
}

// injectFaults returns when the last of the machines' faults has healed. They overlap, unless they are of the same
// thing.
func (t *trial) injectFaults(ctx context.Context) {
	var healing sync.WaitGroup
	defer healing.Wait()
	random := rand.New(rand.NewPCG(t.seed, 0))
	for queue := slices.Clone(t.deck.mishaps); len(queue) > 0 && sleep.For(ctx, 100*time.Millisecond); {
		if !t.deck.mishapDue() {
			continue
		}
		a := aim{
			trial:   t,
			ctx:     ctx,
			machine: t.machines[random.IntN(machineCount)],
			server:  t.servers[random.IntN(serverCount)],
		}
		a.lasts = time.Duration(200+random.IntN(1000)) * time.Millisecond
		if random.IntN(6) == 0 {
			a.lasts += leaseTime * 3 / 2
		}
		// One in five lands on whatever there is, so that plans, checks and claims get theirs.
		var target *change
		if random.IntN(5) > 0 {
			target = t.target(ctx, queue[0])
		}
		when := "machines', at any other time"
		if target != nil {
			when = "machines', while the cloud held the answer to a change"
			a.aimAt(t.checker.workspaceID(target.owner))
		}
		// The next fault takes the turn of one whose victim is down already.
		for i, f := range queue[:min(len(queue), 4)] {
			heal := f.inject(a)
			if heal == nil {
				continue
			}
			t.log.Println(f.name, a.workspace, a.machine.disk, a.server.address, a.lasts)
			t.deck.mishapInjected()
			t.counts.add("Machines' faults", f.name)
			t.counts.add("Faults, in all", when)
			healing.Go(func() {
				if err := heal(); err != nil {
					t.checker.abort(fmt.Errorf("%s: %w", f.name, err))
				}
			})
			queue = slices.Delete(queue, i, i+1)
			break
		}
		if target != nil {
			target.pinned.Unlock()
		}
	}
}

func (a *aim) aimAt(workspace string) {
	a.workspace = workspace
	for _, d := range descendants(func(d descendant) bool {
		return d.role == engine && strings.Contains(d.dir, workspace)
	}) {
		if i := slices.IndexFunc(a.machines, func(m *machine) bool { return m.owns(d) }); i >= 0 {
			a.machine = a.machines[i]
		}
	}
}

func (a aim) kill(victim role) func() error {
	if !kill(func(d descendant) bool {
		return d.role == victim && a.machine.owns(d) && strings.Contains(d.dir, a.workspace)
	}) {
		return nil
	}
	return func() error { return nil }
}

func (a aim) spoil(w *weather, c condition) func() error {
	if !w.busy.TryLock() {
		return nil
	}
	w.set(c)
	return func() error {
		defer w.busy.Unlock()
		sleep.For(a.ctx, a.lasts)
		w.set(fair)
		return nil
	}
}

// revive waits for a halted service to end, and for the fault's time, and lets it start again.
func (a aim) revive(s *service, exited <-chan struct{}) {
	select {
	case <-exited:
	case <-a.ctx.Done():
	}
	if sleep.For(a.ctx, a.lasts) {
		s.resume()
	}
}

func (a aim) haltServers(signal syscall.Signal, servers ...*server) func() error {
	for i, s := range servers {
		if !s.busy.TryLock() {
			for _, locked := range servers[:i] {
				locked.busy.Unlock()
			}
			return nil
		}
	}
	var back sync.WaitGroup
	for _, s := range servers {
		exited := s.halt(signal)
		back.Go(func() {
			defer s.busy.Unlock()
			a.revive(&s.service, exited)
			_ = s.awaitReady(a.ctx) // It fails only when the trial has.
		})
	}
	return func() error { back.Wait(); return nil }
}

// crashPostgres stops it with no checkpoint, so that it has to recover from its log.
func crashPostgres(a aim) func() error {
	if !a.postgres.busy.TryLock() {
		return nil
	}
	exited := a.postgres.halt(syscall.SIGQUIT)
	return func() error {
		defer a.postgres.busy.Unlock()
		a.revive(&a.postgres, exited)
		return a.awaitPostgres(a.ctx)
	}
}

// onMachine injects a fault unless the machine has another.
func (a aim) onMachine(inject func() (heal func() error)) func() error {
	if !a.machine.busy.TryLock() {
		return nil
	}
	heal := inject()
	return func() error {
		defer a.machine.busy.Unlock()
		err := heal()
		// A worker needs a moment to start, or the next fault would find nothing to break.
		sleep.For(a.ctx, 500*time.Millisecond)
		return err
	}
}

func (a aim) haltWorker(signal syscall.Signal) func() error {
	return a.onMachine(func() func() error {
		exited := a.machine.halt(signal)
		return func() error { a.revive(&a.machine.service, exited); return nil }
	})
}

func (a aim) powerCut(meanwhile func() error) func() error {
	return a.onMachine(func() func() error {
		a.machine.powerOff()
		err := meanwhile()
		return func() error {
			a.revive(&a.machine.service, a.machine.halt(syscall.SIGKILL))
			return err
		}
	})
}

func fillDisk(a aim) func() error {
	return a.onMachine(func() func() error {
		keep, err := a.machine.fill()
		return func() error {
			if err != nil {
				return err
			}
			// It must outlast the change, for the engine to have something to write.
			return keep(a.ctx, a.lasts+time.Second)
		}
	})
}
