package reconcile_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// TestMain fixes the seed, so that a failure is never a flake. -rapid.seed and -rapid.checks explore further.
func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "500")
	m.Run()
}

// Each workspace may depend only on those before it, so there are no cycles.
var allNames = []string{"a", "b", "c", "d", "e", "f"}

func drawSpec(t *rapid.T, name string) workspace.Spec {
	spec := workspace.Spec{
		Module:   "# code",
		Vars:     map[string]json.RawMessage{"version": fmt.Append(nil, rapid.IntRange(0, 3).Draw(t, "version"))},
		VarsFrom: map[string]workspace.Ref{},
		Approval: rapid.SampledFrom([]workspace.Approval{
			workspace.ApproveAuto, workspace.ApproveAuto, workspace.ApproveManual,
		}).Draw(t, "approval"),
	}
	for _, up := range allNames[:slices.Index(allNames, name)] {
		switch rapid.IntRange(0, 4).Draw(t, "edge") {
		case 1, 2:
			spec.VarsFrom[up] = workspace.Ref{Workspace: up, Output: "out"}
		case 3:
			spec.DependsOn = append(spec.DependsOn, up)
		}
	}
	if rapid.Bool().Draw(t, "sync") {
		spec.Sync = &workspace.Sync{Enabled: new(true), Policy: workspace.ApplyOnly}
	}
	return spec
}

func newWorld(t *rapid.T) *world {
	w := &world{t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), nodes: map[string]*node{}}
	for _, name := range rapid.Permutation(allNames).Draw(t, "order") {
		w.declare(name, drawSpec(t, name))
	}
	return w
}

var outcomes = []run.Result{
	{Outcome: run.Succeeded}, {Outcome: run.Succeeded}, {Outcome: run.Succeeded}, {Outcome: run.Succeeded},
	{Outcome: run.Succeeded},
	{Outcome: run.Failed}, {Outcome: run.Failed, Terminal: true}, {Outcome: run.Lost}, {Outcome: run.Abandoned},
}

var events = []string{
	"edit", "delete", "approve", "discard", "cancel", "pause", "mend", "drift", "wait", "check", "cancel check",
	"change pool",
}

// disturb does one thing that a person, the clock or the cloud might do.
func (w *world) disturb() {
	name := rapid.SampledFrom(allNames).Draw(w.t, "workspace")
	n := w.nodes[name]
	event := rapid.SampledFrom(events).Draw(w.t, "event")
	switch {
	case event == "wait":
		w.now = w.now.Add(time.Minute)
	case event == "edit" || n == nil:
		w.declare(name, drawSpec(w.t, name))
	case event == "delete":
		w.change(n, func(*reconcile.Reconciler) error { return n.ws.Delete(rapid.Bool().Draw(w.t, "gated"), w.now) })
	case event == "approve" || event == "discard":
		w.decide(n, event == "approve")
	case event == "cancel" && len(n.runs) > 0:
		w.change(n, func(k *reconcile.Reconciler) error { return k.Cancel(n.runs[0], "person", false) })
	case event == "pause":
		w.change(n, func(*reconcile.Reconciler) error { n.ws.Paused = true; return nil })
	case event == "mend":
		w.mend(n)
	case event == "drift":
		n.drifted = true
	case event == "check":
		w.serial++
		id := n.ws.Checks.Current.Request(fmt.Sprint("check-", w.serial), rapid.Bool().Draw(w.t, "full"))
		n.asked = append(n.asked, id)
		w.change(n, nil)
	case event == "cancel check" && n.ws.Checks.Current.Running():
		w.change(n, func(k *reconcile.Reconciler) error { return k.CancelCheck("person") })
	case event == "change pool":
		w.serial++
		n.ws.PoolID = fmt.Sprint("pool-", w.serial)
		w.change(n, nil)
	}
}

// mend does all that a status can ask of a person, apart from approving.
func (w *world) mend(n *node) {
	w.change(n, func(k *reconcile.Reconciler) error {
		n.ws.Paused = false
		if n.ws.Hold != nil {
			return k.Release("person")
		}
		n.ws.Retry(w.now)
		return nil
	})
}

// TestItAlwaysSettles also checks each apply: never on stale inputs, never an upstream's destroy first.
func TestItAlwaysSettles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		for range 50 + rapid.IntRange(0, 250).Draw(t, "steps") {
			moves := w.moves(func() run.Result { return rapid.SampledFrom(outcomes).Draw(t, "outcome") })
			if len(moves) == 0 || rapid.IntRange(0, 4).Draw(t, "calm") == 4 {
				w.disturb()
			} else {
				moves[rapid.IntRange(0, len(moves)-1).Draw(t, "move")]()
			}
		}
		w.drain()
		for _, name := range w.names() {
			// A passing failure must need nobody.
			if n := w.nodes[name]; n != nil && n.ws.Status.Reason != "TransientError" {
				w.mend(n)
			}
		}
		for range allNames {
			w.now = w.now.Add(time.Hour)
			w.drain()
		}
		w.checkSettled()

		for _, name := range rapid.Permutation(w.names()).Draw(t, "deletes") {
			if n := w.nodes[name]; n != nil {
				w.change(n, func(*reconcile.Reconciler) error { return n.ws.Delete(false, w.now) })
			}
		}
		w.drain()
		if len(w.nodes) > 0 {
			t.Fatalf("%v remain after all were deleted: %+v", w.names(), w.nodes[w.names()[0]].ws.Status)
		}
	})
}

func TestOneEditAppliesEachWorkspaceAtMostOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		w.drain()
		built := map[string]string{}
		for name, n := range w.nodes {
			if n.applies != 1 {
				t.Fatalf("%s was first applied %d times", name, n.applies)
			}
			built[name] = n.built
		}
		edited := rapid.SampledFrom(allNames).Draw(t, "edited")
		w.declare(edited, drawSpec(t, edited))
		w.drain()
		w.checkSettled()
		for name, n := range w.nodes {
			if want := map[bool]int{true: 1, false: 2}[n.built == built[name]]; n.applies != want {
				t.Fatalf("%s went from %s to %s in %d applies", name, built[name], n.built, n.applies-1)
			}
		}
	})
}
