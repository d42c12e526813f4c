package services_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/search"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
	"furrow/internal/server/workspaces"
)

func (w *world) create(name string, settings workspaces.SettingsChange) views.Workspace {
	w.t.Helper()
	ws, err := w.Workspaces.CreateWorkspace(w.t.Context(), admin, org, name, settings)
	must(w.t, err)
	return ws
}

func namesIn(found usecase.Slice[views.Workspace]) string {
	var names []string
	for _, ws := range found.Items {
		names = append(names, ws.Name)
	}
	return fmt.Sprintf("%s of %d", strings.Join(names, " "), found.Total)
}

func TestWorkspacesAreSearchedByNameTagAndRun(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		for name, tags := range map[string]map[string]string{
			"a_prod": {"env": "prod", "web": ""},
			"axprod": {"env": "prod"},
			"bdev":   {"env": "dev", "web": ""},
			"c":      nil,
			"gone":   {"web": ""},
		} {
			w.create(name, workspaces.SettingsChange{Tags: workspace.TagChange{Bind: tags}})
		}
		must(t, w.Workspaces.Forget(t.Context(), admin, ref("gone"), false))
		w.upload("c", lifecycle.RunRequest{})
		w.take(protocol.JobPlan, "c").finish(planned(created))
		w.pass(time.Second)
		w.upload("bdev", lifecycle.RunRequest{})

		web, prod := search.TagMatch{Name: "web"}, search.TagMatch{Name: "env", Value: "prod"}
		type filter = search.WorkspaceFilter
		for want, q := range map[string]search.WorkspaceQuery{
			"a_prod of 1":           {WorkspaceFilter: filter{Text: "A_P"}},
			" of 0":                 {WorkspaceFilter: filter{Text: "%"}},
			"a_prod axprod of 2":    {WorkspaceFilter: filter{Pattern: "*prod"}},
			"a_prod bdev of 2":      {WorkspaceFilter: filter{Tags: []search.TagMatch{web}}},
			"axprod of 1":           {WorkspaceFilter: filter{Tags: []search.TagMatch{prod}, WithoutTags: []string{"web"}}},
			"bdev of 3":             {WorkspaceFilter: filter{Tags: []search.TagMatch{{Name: "env"}}}, Offset: 2},
			"c of 1":                {WorkspaceFilter: filter{RunStatuses: []string{"planned", "errored"}}},
			"c bdev of 4":           {Descending: true, Limit: 2},
			"c bdev a_prod of 4":    {ByRun: true, Limit: 3},
			"bdev c a_prod of 4":    {ByRun: true, Descending: true, Limit: 3},
			"a_prod axprod c of 3 ": {WorkspaceFilter: filter{Names: []string{"c", "a_prod", "axprod", "gone"}}},
		} {
			if q.Limit == 0 {
				q.Limit = 10
			}
			found, err := w.Views.SearchWorkspaces(t.Context(), admin, org, q)
			must(t, err)
			equal(t, fmt.Sprintf("the result of %+v", q), namesIn(found), strings.TrimSuffix(want, " "))
		}

		// Someone who may read one workspace finds neither the others nor their tags, runs and places.
		c, err := w.Workspaces.Workspace(t.Context(), admin, ref("c"))
		must(t, err)
		reader := access.Caller{Kind: access.KindUser, ID: "user-none", Member: []string{c.OrgID}}
		found, err := w.Views.SearchWorkspaces(t.Context(), reader, org, search.WorkspaceQuery{Limit: 10})
		must(t, err)
		equal(t, "what a mere member finds", namesIn(found), " of 0")
		for caller, want := range map[*access.Caller]string{
			&admin:  "[{env 3} {web 2}] 2 runs, 1 queued",
			&reader: "[] 0 runs, 0 queued",
		} {
			tags, errTags := w.Workspaces.Tags(t.Context(), *caller, org, search.TagQuery{Limit: 10})
			runs, errRuns := w.Views.OrganizationRuns(
				t.Context(), *caller, org, search.RunQuery{User: "ADA", Sources: []string{"api"}, Limit: 10},
			)
			queue, err := w.Runs.RunQueue(t.Context(), *caller, org, 0, 10)
			for _, err := range []error{errTags, errRuns, err} {
				must(t, err)
			}
			equal(t, "what is listed", fmt.Sprintf("%v %d runs, %d queued", tags.Items, len(runs.Items), len(queue.Items)), want)
		}
	})
}

func TestADocumentOwnsOnlyTheLabelsThatItNames(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		declare := func(labels map[string]string) protocol.Effect {
			doc := document("a", workspace.Spec{})
			doc.Metadata.Labels = labels
			resp, err := w.Documents.Apply(t.Context(), admin, org, protocol.ApplyRequest{
				Documents: protocol.Documents{Workspaces: []protocol.Workspace{doc}},
			})
			must(t, err)
			return resp.Results[0].Effect
		}
		retag := func(change workspace.TagChange) error {
			_, err := w.Workspaces.Retag(t.Context(), admin, ref("a"), change)
			return err
		}
		wantLabels := func(want, tags string) {
			t.Helper()
			ws, err := w.Views.Workspaces().Get(t.Context(), admin, org, "a")
			must(t, err)
			equal(t, "the labels", fmt.Sprint(ws.Metadata.Labels), want)
			found, err := w.Workspaces.Tags(t.Context(), admin, org, search.TagQuery{Limit: 10})
			must(t, err)
			equal(t, "the tags", fmt.Sprint(found.Items), tags)
		}
		declare(map[string]string{"env": "prod"})
		must(t, retag(workspace.TagChange{Add: []string{"env", "web"}, Bind: map[string]string{"team": "x"}}))
		equal(t, "the effect", declare(map[string]string{"env": "prod"}), protocol.Unchanged)
		wantLabels("map[env:prod team:x web:]", "[{env 1} {team 1} {web 1}]")

		for what, change := range map[string]workspace.TagChange{
			"removing a label": {Remove: []string{"web", "env"}}, "changing a label": {Bind: map[string]string{"env": "dev"}},
			"a comma": {Add: []string{"a,b"}}, "no key": {Add: []string{""}}, "a NUL": {Bind: map[string]string{"k": "\x00"}},
		} {
			refused(t, what, retag(change), fault.Invalid)
		}
		refused(t, "deleting a label everywhere",
			w.Workspaces.DeleteTags(t.Context(), admin, org, []string{"env"}), fault.Invalid)

		declare(map[string]string{"team": "y"})
		wantLabels("map[team:y web:]", "[{team 1} {web 1}]")
		must(t, retag(workspace.TagChange{Clear: true}))
		wantLabels("map[team:y]", "[{team 1}]")
	})
}

func TestForceExecutePassesPlansButNoApply(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.create("a", workspaces.SettingsChange{})
		first := w.upload("a", lifecycle.RunRequest{})
		w.take(protocol.JobPlan, "a").finish(planned(created))
		second := w.upload("a", lifecycle.RunRequest{})
		third := w.upload("a", lifecycle.RunRequest{AutoApply: new(true)})
		fourth := w.upload("a", lifecycle.RunRequest{})
		must(t, w.Runs.ForceExecute(t.Context(), admin, third))
		for id, want := range map[string]run.Status{
			first:  run.Discarded,
			second: run.Canceled,
			third:  run.PlanQueued,
			fourth: run.Pending,
		} {
			equal(t, "a run's status", w.run(id).Status, want)
		}
		w.take(protocol.JobPlan, "a").finish(planned(created))
		w.take(protocol.JobApply, "a")
		refused(t, "passing an apply", w.Runs.ForceExecute(t.Context(), admin, fourth), fault.Conflict)
		refused(t, "forgetting it", w.Workspaces.Forget(t.Context(), admin, ref("a"), true), fault.Conflict)
	})
}
