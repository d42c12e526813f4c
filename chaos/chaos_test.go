//go:build linux

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv/ledger"
)

// TestShortSeed injects one fault of each kind.
func TestShortSeed(t *testing.T) {
	program := filepath.Join(t.TempDir(), "chaos")
	if output, err := exec.Command("go", "build", "-ldflags=-w", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	output, err := exec.Command(program, "-faults", strconv.Itoa(len(faults)), "-workspaces", "3").CombinedOutput()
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
	for _, f := range faults {
		if !strings.Contains(string(output), "1  "+f.name+"\n") {
			t.Errorf("the fault %q was not injected", f.name)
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
	a := ledger.Object{ID: "1", Owner: "app", Name: "base", Shape: "s", Value: "v"}
	twin, plan := a, ledger.Object{ID: "3", Owner: "app", Name: planObject, Value: "drawn"}
	twin.ID = "2"
	wanted := &design{Owner: "app", Value: "v", Shapes: map[string]string{"base": "s"}}
	history := func(verbs ...ledger.Verb) func(...ledger.Object) func(*checker) {
		return func(objects ...ledger.Object) func(*checker) {
			entries := make([]ledger.Entry, len(verbs))
			for i, verb := range verbs {
				entries[i] = ledger.Entry{Verb: verb, Object: objects[i]}
			}
			return func(c *checker) { c.checkLedger(entries) }
		}
	}
	locked := func(by string, phase workspace.Phase, done bool) func(*checker) {
		st := &protocol.WorkspaceStatus{Status: workspace.Status{Phase: phase}, LockedBy: by, Run: &protocol.Run{ID: "run-1", Done: done}}
		return func(c *checker) { c.observe("app", "ws-1", st, 0, false) }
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
		"in state":     {func(c *checker) { c.checkSettled(wanted, []ledger.Object{a}, map[string]bool{"1": true}) }, ""},
		"not in state": {func(c *checker) { c.checkSettled(wanted, []ledger.Object{a}, nil) }, accounted},
		"never made":   {func(c *checker) { c.checkSettled(wanted, nil, nil) }, settles},
		"named": {func(c *checker) {
			c.checkNamed(a, protocol.Recovery{Suspects: []protocol.Suspect{{Address: "probe_object.base"}}})
		}, ""},
		"misnamed": {func(c *checker) {
			c.checkNamed(a, protocol.Recovery{Suspects: []protocol.Suspect{{Address: "probe_object.base", ID: "2"}}})
		}, accounted},
		"unnamed": {func(c *checker) { c.checkNamed(a, protocol.Recovery{}) }, accounted},

		"replaced":      {history(ledger.Created, ledger.Destroyed, ledger.Created)(a, a, twin), ""},
		"created twice": {history(ledger.Created, ledger.Created)(a, twin), once},
		"applied twice": {history(ledger.Created, ledger.Updated)(plan, plan), once},
		"spent plan":    {history(ledger.Created, ledger.Destroyed, ledger.Missed)(a, a, a), once},

		"stored":           {stored(serial(1), serial(2)), ""},
		"missing":          {stored(serial(1)), durable},
		"stored backwards": {stored(serial(2), serial(1)), durable},
		"seen backwards":   {func(c *checker) { c.observe("app", "ws-1", &protocol.WorkspaceStatus{}, 1, false) }, durable},

		"locked by a live run": {locked("run-1", workspace.Reconciling, false), ""},
		"locked by a hold":     {locked("run-1", workspace.Held, true), ""},
		"locked by a dead run": {locked("run-1", workspace.Failed, true), settles},
		"locked by nobody":     {locked("admin", workspace.Ready, true), settles},
	} {
		c := &checker{abort: func(error) {}}
		tc.evidence(c)
		found := strings.Join(c.violations(), "\n")
		if (found == "") != (tc.broken == "") || !strings.Contains(found, string(tc.broken)) {
			t.Errorf("%s: found %q, want %q", name, found, tc.broken)
		}
	}
}
