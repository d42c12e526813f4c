package reconcile

import (
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/notify"
	"furrow/internal/core/run"
	"furrow/internal/core/shortlist"
	"furrow/internal/core/workspace"
)

// clearUndoneDrift takes out of the known drift what a successful apply has seen and undone, and no more.
func (rc *Reconciler) clearUndoneDrift(r *run.Run) {
	c := &rc.Workspace.Checks
	scope := r.Scope(rc.Report.Env)
	planned := plannedAt(r)
	// Checks go on while a plan waits for approval, and may find what the plan never saw.
	foundLater := c.Drift != nil && c.Drift.Since.After(planned)
	if scope.Whole() && !foundLater {
		c.Outdated = c.Drift != nil && len(c.History) > 0 && c.History[0].At.After(planned) &&
			len(rc.undone(scope)) < c.Drift.Total
		c.Drift = nil
		return
	}
	c.Outdated = true
	if c.Drift == nil {
		return
	}
	undone := rc.undone(scope)
	left := *c.Drift
	left.Changes = slices.DeleteFunc(slices.Clone(left.Changes), func(change run.Change) bool {
		return undone[change.Address]
	})
	left.Total -= len(undone)
	c.Drift = &left
	if left.Total == 0 {
		c.Drift = nil
	}
}

// undone returns the addresses of the known drift that the ending run's plan has put right.
func (rc *Reconciler) undone(scope run.Scope) map[string]bool {
	changed := map[string]bool{}
	for _, change := range rc.Report.Planned {
		// Without a refresh, an update sets only what the state already showed to differ.
		changed[change.Address] = !scope.RefreshOnly && (!scope.SkipRefresh || change.Action != run.Update)
	}
	undone := map[string]bool{}
	for _, change := range rc.Workspace.Checks.Drift.Changes {
		if changed[change.Address] {
			undone[change.Address] = true
		}
	}
	return undone
}

// plannedAt returns when the run's plan ended.
func plannedAt(r *run.Run) time.Time {
	var at time.Time
	for i, event := range r.Timeline[1:] {
		if r.Timeline[i].Status == run.Planning {
			at = event.At
		}
	}
	return at
}

func (rc *Reconciler) recordDrift(runID string, changes []run.Change) (workspace.Verdict, int) {
	c := &rc.Workspace.Checks
	changes = rc.Sync.Drift(changes)
	if len(changes) == 0 {
		c.Drift = nil
		c.RepairDue = false
		c.RepairNote = ""
		c.RepairsStopped = false
		c.DeniedUnder = ""
		c.CleanStreak++
		if c.CleanStreak >= cleanChecksToReset {
			c.RepairRounds = 0
			c.Repaired = nil
		}
		return workspace.Clean, 0
	}
	listed := run.Abridge(changes[:min(len(changes), maxDriftChanges)], maxDriftDiff)
	found := &workspace.Drift{Since: rc.Now.UTC(), Total: len(changes), Changes: listed, RunID: runID}
	if c.Drift != nil {
		found.Since = c.Drift.Since
	} else {
		rc.emitEvent(notify.DriftFound, runID, describeDrift(found), run.WithoutDiffs(found.Changes))
	}
	repairing := slices.ContainsFunc(rc.Runs, func(r *run.Run) bool { return r.Operation == run.OpRepair })
	c.Drift = found
	c.CleanStreak = 0
	c.RepairDue = (rc.Sync.Repairs() || c.RepairAsked) && !repairing
	again := slices.IndexFunc(found.Changes, func(change run.Change) bool {
		return slices.Contains(c.Repaired, change.Address)
	})
	if again < 0 {
		c.RepairRounds = 0
	} else if c.RepairRounds >= maxRounds && !c.RepairsStopped {
		c.RepairsStopped = true
		c.RepairNote = fmt.Sprintf(
			"Repairs have stopped: %s still differs after %d of them, so something undoes them or the diff never goes away.",
			found.Changes[again].Address, c.RepairRounds,
		)
	}
	return workspace.DriftFound, len(changes)
}

func (rc *Reconciler) recordRepair(r *run.Run) {
	c := &rc.Workspace.Checks
	found := c.Drift
	if found == nil {
		c.Outdated = c.Outdated && (r.Status != run.Applied || !r.Scope(rc.Report.Env).Whole())
		return
	}
	if r.Status == run.Applied || r.Status == run.Errored {
		c.RepairRounds++
		c.Repaired = nil
		for _, change := range found.Changes {
			c.Repaired = append(c.Repaired, change.Address)
		}
	}
	c.DeniedUnder = deniedUnder(r)
	switch r.Status {
	case run.Applied, run.PlannedAndFinished:
		c.RepairNote = ""
		rc.clearUndoneDrift(r)
		if c.Drift == nil && r.Status == run.Applied {
			rc.emitEvent(notify.DriftRepaired, r.ID, "Repaired. "+describeDrift(found), run.WithoutDiffs(found.Changes))
		}
		if c.Drift != nil && r.Scope(rc.Report.Env).Targeted {
			c.RepairsStopped = true
			c.RepairNote = "Repair " + r.ID + " could not reach all of it, because TF_CLI_ARGS has -target or -exclude."
		}
	case run.Errored:
		if c.RepairNote == "" {
			rc.emitEvent(notify.RunFailed, r.ID, "The repair failed: "+r.Message, nil)
		}
		c.RepairNote = fmt.Sprintf("Repair %s failed: %s", r.ID, r.Message)
		c.RepairsStopped = c.RepairsStopped || r.Denied()
	default:
		c.RepairsStopped = true
		c.RepairNote = fmt.Sprintf("Repair %s was stopped. %s", r.ID, r.Message)
	}
}

func describeDrift(drift *workspace.Drift) string {
	const most = 3
	var addresses []string
	for _, c := range drift.Changes[:min(most, len(drift.Changes))] {
		addresses = append(addresses, c.Address)
	}
	text := shortlist.JoinOf(addresses, drift.Total, most)
	return fmt.Sprintf("Drift since %s: %s.", drift.Since.Format(time.RFC3339), text)
}
