package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/search"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/session"
	"furrow/internal/server/views"
)

// workspaceTab is a page of a workspace, by the last part of its address.
type workspaceTab string

const (
	tabOverview  workspaceTab = ""
	tabRuns      workspaceTab = "runs"
	tabResources workspaceTab = "resources"
	tabVariables workspaceTab = "variables"
	tabStates    workspaceTab = "states"
)

const (
	listPageSize = 25
	// recentRuns is how many runs the overview lists, and mostRows how many outputs or suspects.
	recentRuns = 5
	mostRows   = 200
)

// workspaceView is what every page of a workspace knows.
type workspaceView struct {
	views.Overview
	at     place
	caller access.Caller
}

// workspace returns the loader of a page of a workspace, whose own part comes from content.
func (ui *UI) workspace(
	shown workspaceTab, content func(*http.Request, workspaceView) (templ.Component, error),
) loader {
	return func(r *http.Request) (_ page, err error) {
		v := workspaceView{at: placeOf(r), caller: session.Caller(r.Context())}
		v.Overview, err = ui.service.Views.Overview(r.Context(), v.caller, v.at.ref())
		if shown == tabOverview && fault.Is(err, fault.Forbidden) {
			return ui.onlyOutputs(r)
		}
		if err != nil {
			return page{}, err
		}
		own, err := content(r, v)
		return page{Title: v.Name, Section: sectionFleet, Org: v.Org, Body: workspacePage(v, shown, own)}, err
	}
}

func (v workspaceView) may(right access.Right) bool { return v.caller.Can(right, v.Scope()) }

func (v workspaceView) tabs(shown workspaceTab) []tab {
	link := func(label string, to workspaceTab, count int) tab {
		return tab{Label: label, URL: strings.TrimSuffix(v.at.url(string(to)), "/"), Count: count, Current: to == shown}
	}
	return []tab{
		link("Overview", tabOverview, 0), link("Runs", tabRuns, v.Runs), link("Resources", tabResources, v.State.Resources),
		link("Variables", tabVariables, 0), link("State", tabStates, v.Versions),
	}
}

func (v workspaceView) maySync() bool {
	return v.may(access.Plan) && !v.Local() && reconcile.NotCheckable(v.Workspace.Workspace) == ""
}

// mayRetry reports whether something has stopped that a retry would start again.
func (v workspaceView) mayRetry() bool {
	stopped := v.LastAttempt != nil && v.LastAttempt.Ending != workspace.EndedWell && (v.Spec.Declared() ||
		v.Deletion != nil) && !v.Shown.Busy && v.Lock == nil
	failed := v.Shown.Phase == workspace.Failed && (v.Spec.Declared() || v.Checks.Failure != "" || v.Failure.OfRepair())
	return v.may(access.Write) && v.Hold == nil && (stopped || failed || v.Checks.RepairsStopped)
}

// mayPause leaves out the workspaces in which Furrow starts nothing by itself.
func (v workspaceView) mayPause() bool {
	return v.may(access.Write) && (v.Spec.Declared() || v.Sync.On() || v.Deletion != nil || v.Paused)
}

// undestroyable says why a delete could only forget the workspace, or "" if it could destroy it.
func (v workspaceView) undestroyable() string {
	switch {
	case v.Deletion != nil:
		return "It is being deleted already."
	case v.Stack != "":
		return "It belongs to stack " + v.Stack + ". To destroy it, drop it from the stack, or delete the stack."
	case v.Spec.Policy != workspace.FullControl:
		return "Under policy " + string(v.Spec.Policy) + ", Furrow destroys nothing."
	}
	if err := v.DeleteError(); err != nil {
		return sentence(fault.Message(err))
	}
	return ""
}

func (v workspaceView) source() string {
	switch {
	case v.Spec.Source != "":
		// The query of an archive's address may hold a signature.
		if address, query, _ := strings.Cut(v.Spec.Source, "?"); query != "" && !strings.HasPrefix(address, "git::") {
			return address + "?…"
		}
		return v.Spec.Source
	case v.Spec.Module != "":
		return "Inline module"
	case v.Local():
		return "Local runs; Furrow keeps the state"
	}
	return "Uploaded by tofu or terraform"
}

func (v workspaceView) schedule() string {
	switch sync := v.Sync; {
	case !sync.On():
		return "Only when asked"
	case sync.Schedule != "":
		return sync.Schedule + " (" + cmp.Or(sync.Timezone, "UTC") + ")"
	default:
		return "Every " + cmp.Or(string(sync.Period), "1m")
	}
}

func (v workspaceView) checking() bool {
	return v.Checks.Current.Requests.Any()
}

func approvalWords(approval workspace.Approval) string {
	switch approval {
	case workspace.ApproveAuto:
		return "Never needed"
	case workspace.ApproveReviewed:
		return "Unless its pull request was approved"
	case workspace.ApproveManual:
		return "For every change"
	default:
		return "To delete, replace or forget"
	}
}

// conditionLook puts a condition in plain words.
func conditionLook(c workspace.Condition) look {
	const yes, no = "True", "False"
	switch {
	case c.Type == "Ready" && c.Reason == workspace.ReasonCLIDriven:
		return look{tonePlain, "good", "Driven from the CLI"}
	case c.Type == "Ready" && c.Reason == workspace.ReasonAssertionFailed:
		return look{toneWarn, "warn", "Up to date, but not healthy"}
	case c.Reason == workspace.ReasonAssertionFailed:
		return look{toneWarn, "warn", "A check block fails"}
	case c.Type == "Ready" && c.Status == yes:
		return look{toneGood, "good", "Up to date"}
	case c.Type == "Ready" && c.Status == no:
		return look{toneWarn, "warn", "Not up to date"}
	case c.Type == "Ready":
		return look{toneBusy, "busy", "Being brought up to date"}
	case c.Status == yes:
		return look{toneGood, "good", "No drift"}
	case c.Reason == workspace.ReasonCheckFailed:
		return look{toneBad, "bad", "Checks are failing"}
	case c.Status == no:
		return look{toneWarn, "warn", "Changed outside Furrow"}
	case c.Reason == workspace.ReasonCheckOverdue:
		return look{toneWarn, "clock", "Drift unknown: a check is overdue"}
	case c.Reason != workspace.ReasonNotChecked:
		return look{tonePlain, "clock", "Drift unknown until the next check"}
	}
	return look{tonePlain, "clock", "Not checked for drift yet"}
}

func describeCheck(check workspace.Check) string {
	return fmt.Sprintf("%s: %s, by %s", check.At.UTC().Format("Jan 2 15:04:05 UTC"), checkLook(check).Word, check.Method)
}

func oldestFirst(checks []workspace.Check) []workspace.Check {
	checks = slices.Clone(checks)
	slices.Reverse(checks)
	return checks
}

func (ui *UI) overview(r *http.Request, v workspaceView) (templ.Component, error) {
	runs, err := ui.service.Views.Runs(r.Context(), v.caller, v.at.ref(), search.RunQuery{Limit: recentRuns})
	if err != nil || v.Hold == nil {
		return overviewTab(v, runs.Items, nil), err
	}
	recovery, err := ui.service.States.Recovery(r.Context(), v.caller, v.at.ref())
	if fault.Is(err, fault.Conflict) {
		// The hold has just been lifted.
		return overviewTab(v, runs.Items, nil), nil
	}
	return overviewTab(v, runs.Items, &recovery), err
}

func (ui *UI) runs(r *http.Request, v workspaceView) (templ.Component, error) {
	w, err := windowOf(r, listPageSize)
	if err != nil {
		return nil, err
	}
	runs, err := ui.service.Views.Runs(
		r.Context(), v.caller, v.at.ref(), search.RunQuery{Offset: w.offset(), Limit: w.size},
	)
	return runsTab(v, runs, w), err
}

func (ui *UI) actOnWorkspace(r *http.Request) (out outcome, err error) {
	ctx := r.Context()
	caller := session.Caller(r.Context())
	at := placeOf(r)
	out.To = at.url()
	switch action := r.PathValue("action"); action {
	case "sync":
		_, err = ui.service.Workspaces.StartSync(ctx, caller, at.ref(), false)
	case "plan":
		var started protocol.Run
		started, err = ui.service.Runs.Plan(ctx, caller, at.ref())
		if err == nil {
			out.To = at.url("runs", started.ID)
		}
	case "lock":
		_, err = ui.service.Workspaces.Lock(ctx, caller, at.ref())
	case "unlock", "force-unlock":
		_, err = ui.service.Workspaces.Unlock(ctx, caller, at.ref(), action != "unlock")
	case "delete":
		return ui.deleteDocument(r, protocol.KindWorkspace, at.Workspace, at.url())
	case "cancel-delete":
		return ui.cancelDelete(r, protocol.KindWorkspace, at.Workspace, at.url())
	default:
		var acted protocol.Workspace
		acted, err = ui.service.Workspaces.Act(ctx, caller, at.ref(), protocol.WorkspaceAction(action))
		if err == nil && acted.Status.NoEffect != "" {
			out.Message = "That had no effect. " + acted.Status.NoEffect
		}
	}
	return out, err
}
