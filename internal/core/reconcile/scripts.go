package reconcile

import (
	"fmt"

	"furrow/internal/core/workspace"
)

// spentScript returns the failed script if it has had all the attempts that spec.retry gives it.
// Without spec.retry, a script gets one attempt.
func (s Snapshot) spentScript() *workspace.FailedScript {
	failed := s.Workspace.FailedScript
	if failed == nil || failed.Failures < s.MaxAttempts {
		return nil
	}
	return failed
}

func scriptAdvice(failed *workspace.FailedScript) string {
	if failed.Failures > 1 {
		return fmt.Sprintf("Gave up after %d attempts.", failed.Failures)
	}
	return "A script that failed or was cut short may not be safe to run twice, so it is not run again unasked."
}

// afterScript returns the wait that keeps a run from repeating a failed script. The wait outlasts new credentials,
// and edits that leave the code and variables as they were.
func (d decider) afterScript() (Decision, bool) {
	failed := d.spentScript()
	if failed == nil || !d.RepeatsScript || failed.Destroy != (d.ws.Deletion != nil) {
		return Decision{}, false
	}
	remedy := "See what it did, then change the code or run `furrow retry " + d.ws.Name + "`."
	if failed.Destroy {
		remedy = "See what it did, then run `furrow retry " + d.ws.Name + "`."
	}
	reason := workspace.ReasonScriptFailed
	if failed.Failures > 1 {
		reason = workspace.ReasonTooManyAttempts
	}
	return d.failed(reason, "Run %s failed: %s\n%s %s", failed.RunID, failed.Message, scriptAdvice(failed), remedy), true
}

// stopRepairsAfterScript keeps a repair from repeating a failed script, whatever else has allowed repairs again.
func (rc *Reconciler) stopRepairsAfterScript() {
	ws := rc.Workspace
	checks := &ws.Checks
	if ws.FailedScript == nil || !ws.FailedScript.Repair {
		return
	}
	if checks.Drift == nil && checks.CleanStreak > 0 {
		// Somebody has finished the script's work by hand.
		ws.FailedScript = nil
		return
	}
	failed := rc.spentScript()
	if failed != nil && !checks.RepairAsked {
		checks.RepairsStopped = true
		checks.RepairNote = fmt.Sprintf("Repair %s failed: %s\n%s", failed.RunID, failed.Message, scriptAdvice(failed))
	}
}
