//go:build linux

package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv/ledger"
)

// TestShortSeed injects one machine's fault of each kind, and a few of the mistakes that cost the fewest runs.
func TestShortSeed(t *testing.T) {
	names := []string{
		"directory copied, with a name left unchanged", "pruned without the secrets", "region changed",
		"edited by hand",
	}
	for _, m := range mishaps {
		names = append(names, m.name)
	}
	program := filepath.Join(t.TempDir(), "chaos")
	if output, err := exec.Command("go", "build", "-ldflags=-w", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	output, err := exec.Command(
		program, "-faults", strconv.Itoa(len(names)), "-only", strings.Join(names, "|"), "-workspaces", "3",
		"-violations", "1",
	).CombinedOutput()
	t.Logf("%s", output)
	if _, dir, kept := strings.Cut(string(output), "The logs are in "); kept {
		logs, _ := filepath.Glob(filepath.Join(strings.Fields(dir)[0], "*"))
		for _, path := range logs {
			text, _ := os.ReadFile(path)
			t.Logf("%s:\n%s", path, text[max(len(text)-6000, 0):])
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		if !strings.Contains(string(output), "1  "+name+"\n") {
			t.Errorf("the fault %q was not injected", name)
		}
	}
}

func TestEveryGuardCanBeTurnedOff(t *testing.T) {
	for name, g := range guards {
		if _, err := g.disabled(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestCheckerSeesEachViolation(t *testing.T) {
	wanted := &design{Owner: "app", value: "v2", Shapes: map[string]string{"base": "s"}}
	former := &design{Owner: "app", value: "v1", Shapes: wanted.Shapes}
	a := ledger.Object{ID: "1", Owner: "app", Name: "base", Shape: "s", Value: wanted.objectValue()}
	twin, spare, older, edited := a, a, a, a
	twin.ID, spare.Shape, older.Value, edited.Value = "2", "unwanted", former.objectValue(), handValue
	plan := ledger.Object{ID: "3", Owner: "app", Name: planObject, Value: "drawn"}
	saved := values{a.ID: a.Value}

	created := func(o ledger.Object) ledger.Entry { return ledger.Entry{Verb: ledger.Created, Object: o} }
	destroyed := func(o ledger.Object) ledger.Entry { return ledger.Entry{Verb: ledger.Destroyed, Object: o} }
	updated := func(from, to ledger.Object) ledger.Entry {
		return ledger.Entry{Verb: ledger.Updated, Object: to, Was: from.Value}
	}
	after := func(wish func(*history), entries ...ledger.Entry) func(*checker) {
		return func(c *checker) {
			c.history.settled(former)
			c.history.ask(wanted)
			wish(&c.history)
			for _, e := range entries {
				c.witness(e)
			}
		}
	}
	changes := func(entries ...ledger.Entry) func(*checker) { return after(func(*history) {}, entries...) }
	settled := func(saved values, live ...ledger.Object) func(*checker) {
		return func(c *checker) { _ = c.checkSettled(wanted, live, saved) }
	}
	clean := func(saved values, live ...ledger.Object) func(*checker) {
		return func(c *checker) { _ = c.checkClean(wanted, workspace.ByReplay, live, saved) }
	}
	named := func(suspects ...protocol.Suspect) func(*checker) {
		return func(c *checker) { _, _ = c.checkNamed(a, protocol.Recovery{Suspects: suspects}) }
	}
	locked := func(by string, phase workspace.Phase, done bool) func(*checker) {
		st := &protocol.WorkspaceStatus{
			Status:   workspace.Status{Phase: phase},
			LockedBy: by,
			Run:      &protocol.Run{ID: "run-1", Done: done},
		}
		return func(c *checker) { _ = c.observe("app", "ws-1", st, 0, false) }
	}
	serial := func(n int) []byte { return []byte(`{"serial":` + strconv.Itoa(n) + `}`) }
	stored := func(files ...[]byte) func(*checker) {
		return func(c *checker) {
			c.acknowledged(serial(2))
			c.checkStored(map[string][][]byte{"app": files}, nil)
		}
	}
	for name, tc := range map[string]struct {
		evidence func(*checker)
		broken   invariant
	}{
		"in state":     {settled(saved, a), ""},
		"not in state": {settled(nil, a), accounted},
		"never made":   {settled(nil), settles},
		"named":        {named(protocol.Suspect{Address: "probe_object.base"}), ""},
		"misnamed":     {named(protocol.Suspect{Address: "probe_object.base", ID: "2"}), accounted},
		"unnamed":      {named(), accounted},

		"replaced":      {changes(created(spare), destroyed(spare), created(twin)), ""},
		"created twice": {changes(created(a), created(twin)), once},
		"applied twice": {changes(created(plan), updated(plan, plan)), once},
		"spent plan":    {changes(ledger.Entry{Verb: ledger.Missed, Object: a}), once},

		"stored":           {stored(serial(1), serial(2)), ""},
		"missing":          {stored(serial(1)), durable},
		"stored backwards": {stored(serial(2), serial(1)), durable},
		"seen backwards": {func(c *checker) {
			_ = c.observe("app", "ws-1", &protocol.WorkspaceStatus{}, 1, false)
		}, durable},

		"locked by a live run": {locked("run-1", workspace.Reconciling, false), ""},
		"locked by a hold":     {locked("run-1", workspace.Held, true), ""},
		"locked by a dead run": {locked("run-1", workspace.Failed, true), settles},
		"locked by nobody":     {locked("admin", workspace.Ready, true), settles},

		"edit applied":       {changes(updated(older, a)), ""},
		"edit undone":        {changes(updated(a, older)), asked},
		"unwanted value":     {changes(updated(a, edited)), asked},
		"withdrawn value":    {after(func(h *history) { h.settled(wanted) }, created(older)), asked},
		"destroyed unasked":  {changes(destroyed(a)), asked},
		"destroyed as asked": {after(func(h *history) { h.askDestroy("app") }, destroyed(a)), ""},
		"destroyed by hand":  {changes(ledger.Entry{Verb: ledger.Destroyed, Object: a, ByHand: true}), ""},
		"fix undone":         {changes(updated(edited, a)), asked},
		"repaired as asked":  {after(func(h *history) { h.askRepair("app") }, updated(edited, a)), ""},

		"clean":                     {clean(saved, a), ""},
		"clean with a state behind": {clean(values{a.ID: older.Value}, a), ""},
		"clean although edited":     {clean(saved, edited), truthful},
		"clean although gone":       {clean(saved), truthful},
		"clean with a stray":        {clean(saved, a, twin), truthful},
	} {
		c := newChecker(func(error) {}, 1)
		tc.evidence(c)
		found := strings.Join(c.violations(), "\n")
		if (found == "") != (tc.broken == "") || !strings.Contains(found, string(tc.broken)) {
			t.Errorf("%s: found %q, want %q", name, found, tc.broken)
		}
	}
}

func TestViolationStopsOnlyItsOwnerUntilTheLimit(t *testing.T) {
	trial, abort := context.WithCancelCause(t.Context())
	defer abort(nil)
	app, stop := context.WithCancelCause(trial)
	defer stop(nil)
	c := newChecker(abort, 2)
	c.stops.Store("app", stop)
	_ = c.violate("app", asked, "the first")
	_ = c.violate("app", once, "its consequence")
	if app.Err() == nil || trial.Err() != nil || len(c.violations()) != 1 {
		t.Fatalf("the owner ended with %v and the trial with %v, after %q", app.Err(), trial.Err(), c.violations())
	}
	_ = c.violate("network", asked, "the second")
	if trial.Err() == nil {
		t.Error("the trial went on past its limit")
	}
}

func TestDeckIsUsedUpByTheFewestTeams(t *testing.T) {
	d, err := deal(options{seed: 1, faults: 1000, only: regexp.MustCompile("")})
	if err != nil {
		t.Fatal(err)
	}
	for dealt := 0; dealt < 1000; {
		before := dealt
		if d.injected < len(d.mishaps) && d.mishapDue() {
			d.mishapInjected()
			dealt++
		}
		for _, h := range []habit{habits[0], habits[1], habits[2], alone} {
			if next, _ := d.take(h); next != nil {
				dealt++
			}
		}
		if dealt == before {
			t.Fatalf("nothing is due after %d faults", dealt)
		}
	}
}
