package results

import (
	"fmt"

	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/inputs"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
)

// NotPartOf is the refusal for a job that sends something which its kind or its status rules out.
func NotPartOf(job *store.Job, what string) error {
	return fault.New(fault.Invalid, "a %s job that is %s cannot send %s", job.Kind, job.Status, what)
}

// TakeState stores a state that a worker sent. A state that may not become current is still kept.
func TakeState(wtx *lifecycle.WorkspaceTx, job *store.Job, name protocol.Artifact, file lifecycle.StateFile) error {
	if job.Kind == protocol.JobPlan || job.Status == store.JobClaimed {
		return NotPartOf(job, "state")
	}
	versions := wtx.StateVersions()
	v := versions.New(job.SubjectID, job.Worker)
	v.Describe(file.Raw, file.Summary)
	newest, err := wtx.Tx.StateVersions(wtx.Workspace.ID, store.Window{Limit: 1})
	if err != nil {
		return fmt.Errorf("read the newest state version: %w", err)
	}
	if len(newest) > 0 && newest[0].MD5 == v.MD5 && newest[0].RunID == v.RunID {
		// The worker repeats an upload whose answer it did not get.
		return nil
	}
	current, err := inputs.CurrentVersion(wtx.Tx, wtx.Workspace)
	if err != nil {
		return fmt.Errorf("read the current state version: %w", err)
	}
	switch {
	case current != nil && current.MD5 == v.MD5:
		return nil
	case name == protocol.ErroredState:
		v.PutAside("the engine could not write this to " + wtx.Workspace.State.Pinned.String())
	case job.Status == store.JobRevoked:
		v.PutAside("it came after its run's hold was released")
	case current != nil && v.Lineage != current.Lineage:
		return v.Follows(current)
	case current != nil && v.Serial < current.Serial:
		v.PutAside("it came after a later one")
	default:
		return versions.MakeCurrent(v, file)
	}
	return versions.Keep(v, file)
}
