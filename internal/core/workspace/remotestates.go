package workspace

import (
	"slices"
	"strings"
	"time"

	"furrow/internal/core/run"
)

// MaxRemoteStates limits how many reads of other states a workspace remembers.
const MaxRemoteStates = 500

// RemoteStates is what a workspace's plans have read with terraform_remote_state and tfe_outputs.
// It names states and no workspaces, so it holds whichever of the two arrives first.
type RemoteStates struct {
	Reads []run.RemoteState `json:"reads,omitempty"`
	// Plan is the last plan for the spec.
	Plan *ReadingPlan `json:"plan,omitempty"`
	// Ordered are the IDs of the workspaces that own those states, and that runs are known to have waited for.
	Ordered []string `json:"ordered,omitempty"`
}

// ReadingPlan is a plan that may have read a state before its owner had applied.
type ReadingPlan struct {
	RunID  string    `json:"runID"`
	Began  time.Time `json:"began"`
	Ended  time.Time `json:"ended"`
	Failed bool      `json:"failed,omitempty"`
}

// Learn records what the plan of r has reported. It must be called before r is told that its plan has ended.
func (s *RemoteStates) Learn(r *run.Run, res run.Result, now time.Time) {
	ofOwnCode := r.Converges() || r.Operation == run.OpDeploy && r.Mode != run.Speculative && !r.Options.Destroy
	whole := res.Outcome == run.Succeeded && len(r.Options.Targets) == 0 && res.RemoteStates != nil
	switch {
	case ofOwnCode && whole:
		s.Reads = usableReads(res.RemoteStates)
	case ofOwnCode:
		s.Reads = usableReads(slices.Concat(res.RemoteStates, s.Reads))
	case r.Operation == run.OpCheck && len(s.Reads) == 0:
		// A check plans older code, so it only fills the gap in a workspace from before reads were reported.
		s.Reads = usableReads(res.RemoteStates)
	}
	if r.Converges() {
		s.Plan = &ReadingPlan{
			RunID: r.ID, Began: r.Last(run.Planning).At, Ended: now.UTC(), Failed: res.Outcome == run.Failed,
		}
	}
	if len(s.Reads) == 0 {
		*s = RemoteStates{}
	}
}

// ReadsOf returns the RemoteStates of a workspace that has read only these.
func ReadsOf(reads []run.RemoteState) RemoteStates { return RemoteStates{Reads: usableReads(reads)} }

// usableReads keeps the first read at each address, up to the limit. No database can look up a name with a NUL.
func usableReads(reads []run.RemoteState) (usable []run.RemoteState) {
	seen := map[string]bool{}
	for _, read := range reads {
		named := read.Workspace + read.Place + read.Location
		if seen[read.Address] || named == "" || strings.ContainsRune(named, 0) || len(usable) == MaxRemoteStates {
			continue
		}
		seen[read.Address] = true
		usable = append(usable, read)
	}
	return usable
}

// Keys returns the names of the workspaces, and the claims of the locations, that are read. Each list is sorted.
func (s RemoteStates) Keys() (names, claims []string) {
	for _, read := range s.Reads {
		switch {
		case read.Workspace != "":
			names = append(names, read.Workspace)
		case read.Place != "":
			claims = append(claims, read.Place)
		}
		if read.Workspace == "" && read.Location != "" {
			claims = append(claims, read.Location)
		}
	}
	slices.Sort(names)
	slices.Sort(claims)
	return slices.Compact(names), slices.Compact(claims)
}

// StateWillChange reports whether the workspace has a change that it has not applied yet, or may be about to get one
// from an upstream. Where people decide when to apply, only a run under way counts.
func (w *Workspace) StateWillChange() bool {
	if w.Current && !w.Stale || w.Removed || w.Deletion != nil {
		return false
	}
	return w.Status.Busy || w.Stale || w.Spec.Declared() && w.Spec.Policy != Observe
}
