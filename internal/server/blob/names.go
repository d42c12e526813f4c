package blob

import (
	"fmt"

	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// DiffAsides is the parts of a plan that are shown beside its changes.
func DiffAsides(runID string) store.Value[[]run.Change] {
	return store.Value[[]run.Change]{Owner: runID, Name: "asides"}
}

// Evidence belongs to a run until its apply begins. From then on it is the workspace's, for later plans to be compared
// with.
func Evidence(id string) store.Value[run.Evidence] {
	return store.Value[run.Evidence]{Owner: id, Name: "evidence"}
}

// JobInput returns the blob that a job asks for by the name of an artifact.
func JobInput(tx *store.Tx, job *store.Job, name protocol.Artifact) (store.Blob, error) {
	if job.Kind == protocol.JobReplay && name == protocol.Trace {
		return Trace(job), nil
	}
	r, err := tx.Run(job.SubjectID)
	switch {
	case err != nil:
		return store.Blob{}, err
	case name == protocol.State:
		return State(r.StateVersionID), nil
	case name == protocol.WrittenFiles && (job.Kind == protocol.JobPlan || job.Kind == protocol.JobApply):
		return WrittenFiles(r.WorkspaceID), nil
	case name == protocol.PlanArchive:
		return Artifact(r.ID, name), nil
	default:
		return store.Blob{}, store.ErrNotFound
	}
}

// LateSecrets is the values that became secrets after a run had written them in clear.
func LateSecrets(workspaceID string) store.Value[run.LateSecrets] {
	return store.Value[run.LateSecrets]{Owner: workspaceID, Name: store.BlobLateSecrets}
}

// ReplayInputs is the little of a traced plan's inputs that a replay needs.
func ReplayInputs(runID string) store.Value[run.Inputs] {
	return store.Value[run.Inputs]{Owner: runID, Name: "replay-inputs"}
}

// Trace is the trace that a replay's job replays.
func Trace(job *store.Job) store.Blob { return Artifact(job.TraceID, protocol.Trace) }

// Archive is an archive of code, which all of an organization's workspaces share.
func Archive(orgID, digest string) store.Blob {
	return store.Blob{Owner: orgID, Name: digest, Kind: store.ArchiveBlob}
}

// Artifact is something that a worker has uploaded for a run.
func Artifact(runID string, name protocol.Artifact) store.Blob {
	return store.Blob{Owner: runID, Name: string(name)}
}

// WrittenFiles is the files that a workspace's applies have left in its tree.
func WrittenFiles(workspaceID string) store.Blob {
	return store.Blob{Owner: workspaceID, Name: string(protocol.WrittenFiles)}
}

// State is a state version's file.
func State(versionID string) store.Blob { return store.Blob{Owner: versionID, Name: store.BlobState} }

// RunInputs is the inputs that a run took when it began.
func RunInputs(runID string) store.Value[run.Inputs] {
	return store.Value[run.Inputs]{Owner: runID, Name: store.BlobInputs}
}

// Changes is the changes of a run's plan.
func Changes(runID string) store.Value[[]run.Change] {
	return store.Value[[]run.Change]{Owner: runID, Name: "changes"}
}

// StateSummary belongs to a state version, or to a workspace whose state is in its own backend.
func StateSummary(id string) store.Value[state.Summary] {
	return store.Value[state.Summary]{Owner: id, Name: store.BlobSummary}
}

// StateOwner returns the ID under which StateOutputs finds the workspace's latest state, or "".
func StateOwner(ws *workspace.Workspace) string {
	if ws.State.Hosted() {
		return ws.State.VersionID
	}
	return ws.ID
}

// Findings is what a run task has reported on a run.
func Findings(runID string, ref run.TaskRef) store.Value[[]run.Finding] {
	return store.Value[[]run.Finding]{Owner: runID, Name: fmt.Sprintf("findings-%s-%d", ref.Stage, ref.Index)}
}
