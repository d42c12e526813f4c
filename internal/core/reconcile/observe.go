package reconcile

import "furrow/internal/core/workspace"

// observed describes a workspace under policy observe whose inputs have been planned.
// If that plan has changes, showChecks turns the status to Drifted.
func (d decider) observed() Decision {
	ws := d.ws
	message := "Under policy observe, nothing is applied."
	if checks := ws.Checks.History; len(checks) > 0 && checks[0].Verdict == workspace.Clean && !d.ignoresDrift() {
		message = "The plan changes no resources. " + message
	}
	next := rest(workspace.Ready, workspace.ReasonObserved, "%s", message)
	// Another pipeline applies the state in a module's own backend, and its outputs are as good as Furrow's own.
	// So a team can take over its workspaces in any order.
	applied := ws.State.Pinned != nil && ws.State.Pinned.FromModule && ws.State.Lineage != "" && ws.Outputs != nil
	next.Current = ws.Applied != nil || applied
	return next
}

func (d decider) ignoresDrift() bool { return d.Sync != nil && len(d.Sync.Ignore) > 0 }

// needsCurrent reports whether the workspace's runs must wait for an upstream that is not current. A workspace that
// only observes applies nothing, so it has no use for the order, and waits only for what will settle by itself.
func (d decider) needsCurrent(up Neighbour) bool {
	return d.ws.Spec.Policy != workspace.Observe || up.Busy || up.Missing || up.Deleting ||
		len(d.ws.Spec.OutputsUsed(up.Name)) > 0
}
