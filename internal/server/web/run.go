package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/session"
	"furrow/internal/server/views"
)

const changePageSize = 100

type runView struct {
	views.Run
	at     place
	caller access.Caller
	// Results are the run's stages, with their tasks' findings.
	Results []run.Stage
	// Tally counts all the planned changes, and Changes are those that match Search and Action.
	Tally   map[run.Action]int
	Changes []run.Change
	// Destroyed are the first few resources that the plan deletes or replaces, whatever is searched for.
	Destroyed []string
	Search    string
	Action    run.Action
	window    window
	Logs      []logView
	// WaitsFor says why a queued run has no slot.
	WaitsFor string
	Links    views.RunLinks
}

// findRun reads the run in the address, which must name its workspace rightly.
func (ui *UI) findRun(r *http.Request) (views.Run, error) {
	id := r.PathValue("run")
	found, err := ui.service.Runs.ReadRun(r.Context(), session.Caller(r.Context()), id)
	if err == nil && placeOf(r) != (place{found.Workspace.Org, found.Workspace.Name}) {
		err = fault.New(fault.NotFound, "run %q not found", id)
	}
	return found, err
}

func (ui *UI) run(r *http.Request) (_ page, err error) {
	query := r.URL.Query()
	v := runView{
		at:     placeOf(r),
		caller: session.Caller(r.Context()),
		Search: query.Get("q"),
		Action: run.Action(query.Get("change")),
	}
	v.Run, err = ui.findRun(r)
	if err != nil {
		return page{}, err
	}
	v.window, err = windowOf(r, changePageSize)
	if err != nil {
		return page{}, err
	}
	described, err := ui.service.Runs.DescribeRun(r.Context(), v.caller, v.ID)
	if err != nil {
		return page{}, err
	}
	if err := fault.OneOf(v.Action, actions...); err != nil {
		return page{}, err
	}
	v.Links, err = ui.service.Views.RunLinks(r.Context(), v.caller, v.ID)
	if err != nil {
		return page{}, err
	}
	v.Results = described.Stages
	v.Affects = described.Affects
	v.WaitsFor = described.WaitsFor
	v.choose(slices.Concat(described.Changes, described.Asides))
	for _, phase := range []run.Phase{run.PlanPhase, run.ApplyPhase} {
		log, err := ui.readLog(r, phase, 0)
		if err != nil {
			return page{}, err
		}
		if log.Size > 0 {
			v.Logs = append(v.Logs, log)
		}
	}
	return page{Title: v.ID + " · " + v.at.Workspace, Section: sectionFleet, Org: v.at.Org, Body: runPage(v)}, nil
}

// choose counts the changes, and keeps those that are asked for: by action, with outputs last.
func (v *runView) choose(all []run.Change) {
	v.Tally = map[run.Action]int{}
	text := strings.ToLower(strings.TrimSpace(v.Search))
	rank := func(c run.Change) int {
		if c.IsOutput() {
			return len(actions)
		}
		return slices.Index(actions, c.Action)
	}
	for _, change := range slices.SortedStableFunc(slices.Values(all), func(a, b run.Change) int {
		return rank(a) - rank(b)
	}) {
		v.Tally[change.Action]++
		if change.Destroys() && len(v.Destroyed) < mostUnfolded {
			v.Destroyed = append(v.Destroyed, change.Address)
		}
		if (v.Action == "" || v.Action == change.Action) && strings.Contains(strings.ToLower(change.Address), text) {
			v.Changes = append(v.Changes, change)
		}
	}
}

func (v runView) total() (n int) {
	for _, count := range v.Tally {
		n += count
	}
	return n
}

// unfolds reports whether a change is shown open, as it is when its address alone does not say what happens.
func (v runView) unfolds(i int, change run.Change) bool {
	if i >= mostUnfolded || v.total() > changePageSize {
		return false
	}
	if change.IsOutput() {
		return !v.Counts.ChangesInfrastructure()
	}
	return change.Action == run.Update || change.Action == run.Replace || change.Action == run.ChangedOutside
}

func (v runView) url(beneath ...string) string {
	return v.at.url(append([]string{"runs", v.ID}, beneath...)...)
}

func (v runView) mayDecide() bool { return v.caller.Can(access.Write, v.Workspace.Scope()) }

func (v runView) undecided() bool { return v.Confirmable() || v.Overridable() }

func starter(r *run.Run) string { return actor(r.Timeline[0].By) }

func actor(name string) string {
	if name == reconcile.Actor {
		return "Furrow"
	}
	return name
}

// cause says what started the run.
func cause(r *run.Run) string {
	switch r.Trigger() {
	case run.BySpec:
		return "A change of the spec, its source or its inputs"
	case run.ByDelete:
		return "A delete"
	case run.ByCheck:
		return "A drift check"
	case run.ByRepair:
		return "Drift that a check found"
	case run.ByPreview:
		return "A preview, for " + starter(r)
	case run.ByCLI:
		return starter(r) + ", from the CLI"
	default:
		return starter(r)
	}
}

func consequences(c run.Counts) string {
	switch {
	case c == (run.Counts{}):
		return "It would change only the state."
	case !c.ChangesInfrastructure():
		return "It would change only the state: " + c.String() + "."
	}
	return "It has " + c.String() + "."
}

// wait is what a run is waiting for, or why it ended as it did.
type wait struct {
	look
	Message string
}

func (v runView) wait() (w wait, ok bool) {
	ws, l := v.Workspace, statusLook(v.Status)
	say := func(title, message string) (wait, bool) { return wait{look{l.Tone, l.Icon, title}, message}, true }
	switch _, queued := v.Queued(); {
	case ws.Hold != nil && ws.Hold.RunID == v.ID:
		return wait{look{toneHeld, "held", "This run holds the workspace"}, ws.HoldAdvice()}, true
	case v.Done():
		return wait{look{l.Tone, l.Icon, ""}, v.Message}, v.Message != ""
	case v.CancelRequested && v.Mode == run.Speculative:
		return say("Canceling", v.Message+" The engine has been asked to stop.")
	case v.CancelRequested:
		return say("Canceling", "The engine has been asked to stop, and is saving its state.")
	case v.Waiting() && ws.Hold != nil:
		return say("Blocked", "The workspace is held after "+ws.Hold.RunID+".")
	case v.Waiting() && ws.Lock != nil && ws.Lock.RunID != "":
		return say("Blocked", "It begins when "+ws.Lock.RunID+" has ended.")
	case v.Waiting() && ws.Lock != nil:
		return say("Blocked", "It begins when "+ws.Lock.User+" unlocks the state.")
	case queued:
		return say("Waiting for a worker", cmp.Or(v.WaitsFor, "It begins when one has a free slot."))
	case v.Overridable():
		return say("A mandatory policy refused this plan", "It goes on only if someone who may override policies does so.")
	case v.OpenStage() != nil:
		return say("Waiting for run tasks", "Still to answer: "+v.OpenStage().Awaited()+".")
	case v.Confirmable() && v.Managed() && ws.Status.Phase != workspace.NeedsApproval:
		return say("Planned, and held back", ws.Status.Message)
	case v.Confirmable() && !v.mayDecide():
		return say("Waiting for approval", "Someone with write access to the workspace can approve or discard it.")
	case v.Confirmable():
		return say(
			"Waiting for approval",
			consequences(v.Counts)+" Nothing changes until someone approves exactly this plan.",
		)
	}
	return w, false
}

// eventWords names a step of the timeline.
func eventWords(e run.Event) string {
	switch e.Status {
	case run.Pending:
		return "Created"
	case run.Planned:
		return "Planned"
	case run.Confirmed:
		return "Approved"
	case run.PlannedAndSaved:
		return "Planned and saved"
	case run.PrePlanRunning, run.PostPlanRunning, run.PreApplyRunning:
		return plainly(run.StageName(strings.TrimSuffix(string(e.Status), "_running")).Title()) + " stage"
	default:
		return statusLook(e.Status).Word
	}
}

func (v runView) options() (flags []string) {
	for flag, on := range map[string]bool{
		"-destroy":       v.Options.Destroy,
		"-refresh-only":  v.Options.RefreshOnly,
		"-refresh=false": v.Options.SkipRefresh,
	} {
		if on {
			flags = append(flags, flag)
		}
	}
	for _, address := range v.Options.Targets {
		flags = append(flags, "-target="+address)
	}
	for _, address := range v.Options.Replace {
		flags = append(flags, "-replace="+address)
	}
	slices.Sort(flags)
	return flags
}

// change shows the diff of one planned change. On a page of its own, nothing is left out.
func (ui *UI) change(r *http.Request) (page, error) {
	found, err := ui.findRun(r)
	if err != nil {
		return page{}, err
	}
	query := r.URL.Query()
	change, err := ui.service.Runs.ChangeDiff(
		r.Context(), session.Caller(r.Context()), found.ID, query.Get("address"), query.Has("outside"),
	)
	if err != nil {
		return page{}, err
	}
	if r.Header.Get(partHeader) == "" {
		return page{Title: change.Address, Body: changePage(change, "")}, nil
	}
	return page{Title: change.Address, Body: changePage(abridged(change), r.URL.RequestURI())}, nil
}

func (ui *UI) planFile(w http.ResponseWriter, r *http.Request) error {
	found, err := ui.findRun(r)
	if err != nil {
		return err
	}
	plan, err := ui.service.Runs.PlanDocument(r.Context(), session.Caller(r.Context()), found.ID, protocol.PlanJSON)
	if err == nil {
		attach(w, found.ID+"-plan.json")
		_, _ = w.Write(plan) // A client that has gone cannot be told.
	}
	return err
}

func (ui *UI) actOnRun(r *http.Request) (outcome, error) {
	ctx, caller := r.Context(), session.Caller(r.Context())
	found, err := ui.findRun(r)
	if err != nil {
		return outcome{}, err
	}
	if action := r.PathValue("action"); action == "override" {
		err = ui.service.Runs.Override(ctx, caller, found.ID, r.PostFormValue("comment"))
	} else {
		err = ui.service.Runs.ActOnRun(ctx, caller, found.ID, protocol.RunAction(action))
	}
	return outcome{To: placeOf(r).url("runs", found.ID)}, err
}
