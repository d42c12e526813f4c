package reconcile_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"pgregory.net/rapid"

	"furrow/internal/core/backend"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
)

// world plays the server, the workers and the cloud. Like the server, it reconciles a workspace
// only when something happens to it or it is due, so a lost wake-up shows as a world that never settles.
type world struct {
	t     *rapid.T
	now   time.Time
	nodes map[string]*node
	// serial makes IDs unique.
	serial int
}

// node is a workspace, and the truth about its infrastructure.
type node struct {
	ws   *workspace.Workspace
	runs []*run.Run
	// inputs are each run's snapshot.
	inputs map[string]string
	// built are the inputs that the infrastructure was last built from; "" if there is none.
	built string
	// reliesOn are the upstreams that the infrastructure may use.
	reliesOn []string
	drifted  bool
	// plans are what each run's plan found. A replay gives the same answers if a plan would find the same.
	plans   map[string][]run.Change
	applies int
	// asked are the requests for a check that have had no verdict.
	asked []string
}

func (w *world) names() []string { return slices.Sorted(maps.Keys(w.nodes)) }

// desired returns the inputs that the workspace's spec calls for now.
func (w *world) desired(n *node) (string, *resolve.Blocker) {
	materials := resolve.InputSources{Workspace: n.ws, Outputs: map[string]state.Outputs{}}
	for name, other := range w.nodes {
		materials.Outputs[name] = other.ws.Outputs
	}
	in, obstacle := materials.Inputs()
	if obstacle != nil {
		return "", obstacle
	}
	encoded, _ := json.Marshal(in.Vars)
	return string(encoded), nil
}

func (w *world) dependents(name string) (found []*node) {
	for _, other := range w.names() {
		if slices.Contains(w.nodes[other].ws.Upstreams(), name) {
			found = append(found, w.nodes[other])
		}
	}
	return found
}

func (w *world) load(k *reconcile.Reconciler, n *node) {
	ws := n.ws
	k.Upstreams, k.Dependents, k.Sync = nil, nil, ws.Spec.Sync
	for _, name := range ws.Spec.Upstreams() {
		up := reconcile.Neighbour{Name: name, Missing: true}
		if other := w.nodes[name]; other != nil {
			up = reconcile.AsNeighbour(other.ws)
		}
		k.Upstreams = append(k.Upstreams, up)
	}
	if ws.Deletion == nil {
		k.Fingerprint, k.Blocker = w.desired(n)
		return
	}
	k.Fingerprint, k.Blocker = n.inputs[ws.AttemptedRunID], nil
	for _, dependent := range w.dependents(ws.Name) {
		k.Dependents = append(k.Dependents, reconcile.AsNeighbour(dependent.ws))
	}
}

// change is one transaction on a workspace.
func (w *world) change(n *node, fn func(*reconcile.Reconciler) error) {
	ws := n.ws
	before, outputs, upstreams := reconcile.AsNeighbour(ws), ws.Outputs, ws.Upstreams()
	replayID := ws.Checks.Current.ReplayID()
	k := &reconcile.Reconciler{
		Snapshot: reconcile.Snapshot{Workspace: ws, Runs: n.runs, Sync: ws.Spec.Sync, FullPlanInterval: 3 * time.Minute},
		Now:      w.now,
	}
	if fn != nil {
		w.must(fn(k))
	}
	w.load(k, n)
	w.must(k.Advance(func(r *run.Run) error {
		k.Add(r, reconcile.Actor)
		n.inputs[r.ID] = k.Fingerprint
		if k.Repeats(r) != "" {
			n.inputs[r.ID] = n.inputs[k.Repeats(r)]
		}
		return nil
	}))
	n.runs = k.Runs
	w.checkRequests(n, k.Checked)
	w.checkReplayJobs(ws, replayID)
	outputsChanged := ws.TakeOutputsChanged()
	if outputsChanged == reflect.DeepEqual(outputs, ws.Outputs) {
		w.t.Fatalf("the outputs of %s went from %v to %v, and OutputsChanged is %v", ws.Name, outputs, ws.Outputs,
			outputsChanged)
	}
	if ws.Removed {
		if n.built != "" {
			w.t.Fatalf("%s was removed, but its resources exist", ws.Name)
		}
		delete(w.nodes, ws.Name)
	}
	news := reconcile.PropagationOf(before, reconcile.AsNeighbour(ws), outputsChanged)
	if news.Invalidate {
		w.invalidate(ws.Name)
	}
	for _, dependent := range w.dependents(ws.Name) {
		if news.Wake && !reconcile.AsNeighbour(dependent.ws).Current {
			dependent.ws.DueAt = w.now
		}
	}
	for _, name := range append(upstreams, ws.Upstreams()...) {
		if up := w.nodes[name]; up != nil && up.ws.Deletion != nil && (news.Wake || !slices.Contains(ws.Upstreams(), name)) {
			up.ws.DueAt = w.now
		}
	}
}

// checkReplayJobs requires that the job of a replay that has ended is dropped, and that a new replay gets a job.
func (w *world) checkReplayJobs(ws *workspace.Workspace, before string) {
	var want workspace.ReplayJobs
	if now := ws.Checks.Current.ReplayID(); now != before {
		want = workspace.ReplayJobs{Drop: before, Queue: now != ""}
	}
	if got := ws.Checks.Current.TakeUnsaved(); got != want {
		w.t.Fatalf("the replay jobs of %s are %+v, want %+v", ws.Name, got, want)
	}
}

// checkRequests requires that a request for a check is never lost, and is answered only once.
func (w *world) checkRequests(n *node, ended []workspace.Check) {
	for _, check := range ended {
		n.asked = slices.DeleteFunc(n.asked, func(id string) bool { return slices.Contains(check.RequestIDs, id) })
		if slices.ContainsFunc(check.RequestIDs, func(id string) bool {
			return id != "retry" && n.ws.Checks.Current.Requests.Has(id)
		}) {
			w.t.Fatalf("%s will answer one of %v again", n.ws.Name, check.RequestIDs)
		}
	}
	for _, id := range n.asked {
		if !n.ws.Checks.Current.Requests.Has(id) {
			w.t.Fatalf("%s has lost the request %s", n.ws.Name, id)
		}
	}
}

func (w *world) invalidate(name string) {
	for _, dependent := range w.dependents(name) {
		wasCurrent := reconcile.AsNeighbour(dependent.ws).Current
		dependent.ws.DueAt = w.now
		if wasCurrent {
			dependent.ws.Stale = true
			w.invalidate(dependent.ws.Name)
		}
	}
}

func (w *world) must(err error) {
	if err != nil {
		w.t.Fatal(err)
	}
}

// declare applies a spec, as the server does.
func (w *world) declare(name string, spec workspace.Spec) {
	n := w.nodes[name]
	if n == nil {
		n = &node{
			ws:     &workspace.Workspace{ID: name, Name: name},
			inputs: map[string]string{},
			plans:  map[string][]run.Change{},
		}
		w.nodes[name] = n
	}
	if slices.ContainsFunc(n.runs, (*run.Run).TearingDown) {
		return
	}
	w.change(n, func(*reconcile.Reconciler) error {
		if n.ws.Deletion != nil {
			n.ws.Deletion, n.ws.LastAttempt = nil, nil
		}
		n.ws.Spec, n.ws.Generation, n.ws.Stale = spec.WithDefaults(), n.ws.Generation+1, true
		w.invalidate(name)
		return nil
	})
}

// start begins a queued phase, unless reconciling first ends the run.
func (w *world) start(n *node, r *run.Run) {
	w.change(n, nil)
	if r.Done() {
		return
	}
	if r.Status == run.ApplyQueued {
		w.checkApply(n, r)
	}
	w.change(n, func(k *reconcile.Reconciler) error { return k.Begin(r, backend.Target{}, "worker") })
}

// checkApply holds the promises about what may be applied.
func (w *world) checkApply(n *node, r *run.Run) {
	name := n.ws.Name
	if n.ws.Hold != nil || slices.ContainsFunc(n.runs, func(other *run.Run) bool { return other.Status == run.Applying }) {
		w.t.Fatalf("%s applies while it is held, or beside another apply", name)
	}
	switch r.Operation {
	case run.OpTeardown:
		for _, other := range w.names() {
			if dependent := w.nodes[other]; slices.Contains(dependent.reliesOn, name) ||
				slices.Contains(dependent.ws.Spec.Upstreams(), name) {
				w.t.Fatalf("%s is destroyed before its dependent %s", name, other)
			}
		}
	case run.OpRepair:
		if n.inputs[r.ID] != n.built {
			w.t.Fatalf("%s is repaired with %s, but was built from %s", name, n.inputs[r.ID], n.built)
		}
	default:
		if want, _ := w.desired(n); n.inputs[r.ID] != want {
			w.t.Fatalf("%s is applied with stale inputs %s, not %s", name, n.inputs[r.ID], want)
		}
	}
	approver := r.Timeline[slices.IndexFunc(r.Timeline, func(e run.Event) bool { return e.Status == run.Confirmed })].By
	if approver == reconcile.Actor && r.HasChanges && n.ws.Spec.Approval == workspace.ApproveManual {
		w.t.Fatalf("%s is applied without the approval that it asks for", name)
	}
}

// finish ends a running phase.
func (w *world) finish(n *node, r *run.Run, res run.Result) {
	var outputs state.Outputs
	inputs := n.inputs[r.ID]
	if r.Status == run.Planning {
		n.plans[r.ID] = n.plan(inputs, r.Options.Destroy)
		res.Plan = &run.Plan{HasChanges: len(n.plans[r.ID]) > 0, Changes: n.plans[r.ID]}
	} else if res.Outcome != run.Abandoned {
		outputs = w.build(n, r, res.Outcome == run.Succeeded)
	}
	w.change(n, func(k *reconcile.Reconciler) error { return k.Finish(r, res, outputs) })
}

func (n *node) plan(inputs string, destroy bool) []run.Change {
	if destroy || n.drifted || n.built != inputs {
		return []run.Change{{Address: "thing.a", Action: run.Update}}
	}
	return nil
}

// replay ends the awaited replay, whose verdict must be what a plan of the last apply would give now.
func (w *world) replay(n *node, res run.Result) {
	traced := n.ws.Checks.ReplayedTrace().RunID
	if len(n.plan(n.inputs[traced], false)) != len(n.plans[traced]) {
		res.Miss = &run.Miss{Reason: run.AnswerDiffers}
	}
	w.change(n, func(k *reconcile.Reconciler) error {
		w.must(k.Replayed(res, n.plans[traced], "worker", w.now))
		for _, check := range k.Checked {
			if want := len(n.plan(n.inputs[n.ws.Applied.RunID], false)); check.Changes != want {
				w.t.Fatalf("a replay of %s found %d changes, not %d", n.ws.Name, check.Changes, want)
			}
		}
		return nil
	})
}

// build changes the infrastructure, wholly or in part, and returns its outputs.
func (w *world) build(n *node, r *run.Run, whole bool) state.Outputs {
	n.applies++
	inputs := n.inputs[r.ID]
	switch {
	case r.Operation == run.OpTeardown && whole:
		n.built, n.reliesOn = "", nil
	case r.Operation == run.OpRepair:
		n.drifted = !whole
	case r.Operation == run.OpTeardown || !whole:
		n.built = "a part of " + inputs
	default:
		n.built, n.drifted, n.reliesOn = inputs, false, nil
	}
	if r.Converges() {
		var vars map[string]json.RawMessage
		w.must(json.Unmarshal([]byte(inputs), &vars))
		delete(vars, "version")
		n.reliesOn = slices.AppendSeq(n.reliesOn, maps.Keys(vars))
	}
	n.ws.State.VersionID, n.ws.State.Empty = fmt.Sprint("sv-", n.applies), n.built == ""
	// With three values, a change often leaves the output as it was.
	return state.Outputs{"out": {Value: fmt.Append(nil, int(workspace.Spread(inputs)*3))}}
}

// moves lists what can happen next by itself. outcome says how a running phase ends.
func (w *world) moves(outcome func() run.Result) (moves []func()) {
	for _, name := range w.names() {
		n := w.nodes[name]
		if due := n.ws.DueAt; !due.IsZero() && !due.After(w.now) {
			moves = append(moves, func() { w.change(n, nil) })
		}
		if n.ws.Checks.Current.ReplayID() != "" {
			moves = append(moves, func() { w.replay(n, outcome()) })
		}
		for _, r := range n.runs {
			if _, queued := r.Queued(); queued {
				moves = append(moves, func() { w.start(n, r) })
			} else if !r.Discardable() {
				moves = append(moves, func() { w.finish(n, r, outcome()) })
			}
		}
	}
	return moves
}

// drain lets every run succeed, in any order, and approves every plan, until nothing is left to do.
func (w *world) drain() {
	const most = 5000
	for range most {
		moves := w.moves(func() run.Result { return run.Result{Outcome: run.Succeeded} })
		for _, name := range w.names() {
			if n := w.nodes[name]; n.ws.Status.Phase == workspace.NeedsApproval {
				moves = append(moves, func() { w.decide(n, true) })
			}
		}
		if len(moves) == 0 {
			return
		}
		moves[rapid.IntRange(0, len(moves)-1).Draw(w.t, "move")]()
	}
	w.t.Fatalf("the world has not settled after %d moves", most)
}

// decide approves or discards the workspace's waiting plan, if it has one.
func (w *world) decide(n *node, approve bool) {
	w.change(n, nil)
	if i := slices.IndexFunc(n.runs, (*run.Run).Confirmable); i >= 0 {
		w.change(n, func(k *reconcile.Reconciler) error {
			if approve {
				return n.runs[i].Confirm("person", w.now)
			}
			return k.Discard(n.runs[i], "person")
		})
	}
}

// stuck reports whether the workspace depends, however far away, on one that is gone or going.
func (w *world) stuck(name string) bool {
	n := w.nodes[name]
	return n == nil || n.ws.Deletion != nil || slices.ContainsFunc(n.ws.Spec.Upstreams(), w.stuck)
}

// checkSettled requires each workspace to be where it should be, or to name what stands in its way.
func (w *world) checkSettled() {
	for _, name := range w.names() {
		n := w.nodes[name]
		status := n.ws.Status
		want, _ := w.desired(n)
		switch {
		case status.Busy || n.ws.Stale:
			w.t.Fatalf("%s claims to be busy, but nothing happens: %+v", name, status)
		case len(n.asked) > 0:
			w.t.Fatalf("%s never answers %v: %+v", name, n.asked, n.ws.Checks.Current)
		case n.ws.Deletion != nil:
			if len(w.dependents(name)) == 0 || status.BlockedBy == "" {
				w.t.Fatalf("nothing keeps %s from being deleted: %+v", name, status)
			}
		case w.stuck(name):
			if status.BlockedBy == "" {
				w.t.Fatalf("%s does not say what it waits for: %+v", name, status)
			}
		case n.built != want || !n.ws.Current ||
			!slices.Contains([]workspace.Phase{workspace.Ready, workspace.Drifted}, status.Phase):
			w.t.Fatalf("%s was built from %s, not %s: %+v", name, cmp.Or(n.built, "nothing"), want, status)
		}
	}
}
