package reconcile

import (
	"slices"
	"strings"
	"time"

	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// Snapshot is everything that a decision depends on.
type Snapshot struct {
	Workspace *workspace.Workspace
	// Runs are the workspace's open runs, oldest first.
	Runs []*run.Run
	// Upstreams has an entry for each name in the spec. Dependents are loaded only for a delete.
	Upstreams  []Neighbour
	Dependents []Neighbour
	// StateOwners are loaded only if NeedsStateOwners.
	StateOwners []StateOwner
	// Fingerprint stands for the inputs that a run would have now, or a destroy if the workspace is
	// being deleted. It is empty if they cannot be worked out. See JoinFingerprint.
	Fingerprint string
	Blocker     *resolve.Blocker
	// NewerCode stands for the spec's code while a delete is to destroy with other code. It is otherwise empty.
	NewerCode string
	// RepeatsScript says that a script has failed, and that today's inputs change nothing which could mend it.
	RepeatsScript bool
	// UpstreamValuesHash stands for the outputs, Secrets and sets that the variables use.
	// A person's run is stale once it changes.
	UpstreamValuesHash string
	// CheckBlocker is why the last apply's inputs cannot be used with today's profiles.
	CheckBlocker *resolve.Blocker
	// CheckFingerprint stands for the inputs that a check would have now.
	CheckFingerprint string
	// FullPlanInterval is the longest that checks go without a full plan.
	FullPlanInterval time.Duration
	Sync             *workspace.Sync
	MaxAttempts      int
	// Rules are the workspace's policy sets and run tasks. They are loaded only if NeedsRules.
	Rules run.Rules
}

// FoundBackend returns the state's location as a plan of today's inputs found it, or nil if there was no such plan.
func (s Snapshot) FoundBackend() *workspace.FoundBackend {
	found := s.Workspace.State.Found
	if found == nil || s.Fingerprint == "" || found.Fingerprint != s.Fingerprint {
		return nil
	}
	return found
}

// JoinFingerprint makes a fingerprint from the digests of a run's code and variables,
// and of its credentials. Only a change in the first is a change to the infrastructure.
func JoinFingerprint(code, credentials string) string { return code + "." + credentials }

func sameCode(a, b string) bool {
	codeA, _, _ := strings.Cut(a, ".")
	codeB, _, _ := strings.Cut(b, ".")
	return codeA == codeB
}

// NeedsRules reports whether Rules can bear on the next decisions. They cannot while a workspace
// only rests and is checked, which is nearly always.
func (s Snapshot) NeedsRules() bool {
	ws := s.Workspace
	return slices.ContainsFunc(s.Runs, (*run.Run).SubjectToRules) || ws.Deletion != nil || ws.Checks.RepairDue ||
		ws.Checks.DeniedUnder != "" || ws.Request.Open() ||
		ws.Spec.Declared() && !decider{Snapshot: s, ws: ws}.converged()
}

// Repeats returns the run whose inputs, lock file and exact engine a new run is to use, or "" for today's inputs.
// A check must not upgrade a provider or the engine, because a replay could not see such an upgrade.
func (s Snapshot) Repeats(r *run.Run) string {
	switch ws := s.Workspace; {
	case r.Operation != run.OpCheck && r.Operation != run.OpRepair:
		return ""
	case !ChecksSpec(ws):
		return ws.Applied.RunID
	case decider{Snapshot: s, ws: ws}.converged():
		return ws.LastAttempt.RunID
	}
	return ""
}
