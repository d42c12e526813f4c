package services_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// previewing is a preview that a test has asked for.
type previewing struct {
	*world
	caller access.Caller
	id     string
}

func proposing(specs map[string]workspace.Spec) (req protocol.PreviewRequest) {
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		req.Workspaces = append(req.Workspaces, document(name, specs[name]))
	}
	return req
}

func (w *world) tryPreview(c access.Caller, req protocol.PreviewRequest) (*previewing, error) {
	p, err := w.Previews.Create(w.t.Context(), c, org, req)
	return &previewing{world: w, caller: c, id: p.ID}, err
}

func (w *world) previewAs(c access.Caller, req protocol.PreviewRequest) *previewing {
	w.t.Helper()
	p, err := w.tryPreview(c, req)
	must(w.t, err)
	return p
}

func (w *world) previewOf(name string, spec workspace.Spec) *previewing {
	w.t.Helper()
	return w.previewAs(admin, proposing(map[string]workspace.Spec{name: spec}))
}

// read lets the loop turn, and then reads the preview.
func (p *previewing) read() protocol.Preview {
	p.t.Helper()
	must(p.t, p.Previews.AdvanceDue(p.t.Context()))
	described, err := p.Previews.Get(p.t.Context(), p.caller, org, p.id, protocol.PreviewQuery{})
	must(p.t, err)
	return described
}

// want requires a state and results, as in "finished: app none, net changes".
func (p *previewing) want(summary string) {
	p.t.Helper()
	described := p.read()
	var results, messages []string
	for _, ws := range described.Workspaces {
		results = append(results, ws.Name+" "+string(ws.Result))
		messages = append(messages, ws.Message)
	}
	got := strings.TrimSpace(string(described.State) + ": " + strings.Join(results, ", "))
	if got != summary {
		p.t.Fatalf("the preview is %q, want %q; %s %q", got, summary, described.Message, messages)
	}
}

func (p *previewing) of(name string) protocol.PreviewWorkspace {
	p.t.Helper()
	for _, ws := range p.read().Workspaces {
		if ws.Name == name {
			return ws
		}
	}
	p.t.Fatalf("the preview has no workspace %s", name)
	return protocol.PreviewWorkspace{}
}

func (p *previewing) waits(name string) string {
	p.t.Helper()
	var reasons []string
	for _, wait := range p.of(name).Waits {
		reasons = append(reasons, wait.Reason)
	}
	return strings.Join(reasons, " ")
}

// plans starts the plans that are queued, which must be just those of the named workspaces.
func (p *previewing) plans(names ...string) map[string]*job {
	p.t.Helper()
	p.read()
	jobs := p.takePlans()
	equal(p.t, "the plans", fmt.Sprint(slices.Sorted(maps.Keys(jobs))), fmt.Sprint(names))
	for _, j := range jobs {
		equal(p.t, "whether the plan is a preview's", j.Run.Inputs.Preview != nil && j.Run.Mode == run.Speculative, true)
	}
	return jobs
}

func (p *previewing) plan(name string) *job {
	p.t.Helper()
	return p.plans(name)[name]
}

// foreseeing returns the result of a plan with changes, after which the output "out" has the value.
func foreseeing(out run.PlannedValue) run.Result {
	res := planned(created)
	res.Outputs = run.PlannedOutputs{"out": out}
	return res
}

func knownText(text string) run.PlannedValue { return run.PlannedValue{Value: quoted(text)} }

// taking is a spec with a variable for each upstream, which takes its output "out".
func taking(upstreams ...string) workspace.Spec {
	spec := module("1")
	spec.VarsFrom = map[string]workspace.Ref{}
	for _, name := range upstreams {
		spec.VarsFrom[name] = workspace.Ref{Workspace: name, Output: "out"}
	}
	return spec
}

// settle converges a workspace, whose output "out" is then "today".
func (w *world) settle(name string, spec workspace.Spec) {
	w.t.Helper()
	w.declare(name, spec)
	w.take(protocol.JobPlan, name).finish(planned(created))
	j := w.take(protocol.JobApply, name)
	j.save(stateFile(w.status(name).State.Serial+1, "today"))
	j.finish(succeeded)
	w.pass(0)
}

// realRecords returns all that a preview must leave as it is.
func (w *world) realRecords() string {
	w.t.Helper()
	var records []*workspace.Workspace
	must(w.t, w.store.View(w.t.Context(), func(tx *store.Tx) (err error) {
		records, err = tx.WorkspacesAfter(admin.Readable(w.defaultOrgID()), "", 100)
		return err
	}))
	encoded, err := json.Marshal(records)
	must(w.t, err)
	return fmt.Sprintln(string(encoded),
		w.number(`SELECT SUM(saves) + COUNT(state_location) + COUNT(due_at) FROM workspaces WHERE name IS NOT NULL`),
		w.number(`SELECT COUNT(*) FROM blobs WHERE owner_id IN (SELECT id FROM workspaces)`),
		w.number(`SELECT COUNT(*) FROM links`), w.number(`SELECT COUNT(*) FROM documents`),
		w.number(`SELECT COUNT(*) FROM outbox`))
}
