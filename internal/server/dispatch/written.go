package dispatch

import (
	"fmt"

	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/results"
	"furrow/internal/server/store"
)

// hasWrittenFiles reports whether the job's workspace keeps files from its applies, and the job has to do with them.
// Every plan gets them, as it gets the state: the right to start one includes the right to read raw state.
func hasWrittenFiles(tx *store.Tx, job *store.Job) (bool, error) {
	if job.Kind != protocol.JobPlan && job.Kind != protocol.JobApply {
		return false, nil
	}
	has, err := tx.HasBlob(blob.WrittenFiles(job.WorkspaceID))
	if err != nil {
		return false, fmt.Errorf("look for the written files: %w", err)
	}
	return has, nil
}

// keepWrittenFiles replaces the workspace's written files. Only the apply that has the workspace may do that,
// so nothing that a plan writes outlasts a run which is never applied.
func keepWrittenFiles(tx *store.Tx, job *store.Job, upload *blob.Upload) error {
	applying := job.Kind == protocol.JobApply && (job.Status == store.JobStarted || job.Status == store.JobLapsed)
	if !applying {
		return results.NotPartOf(job, "written files")
	}
	return upload.KeepAs(tx, blob.WrittenFiles(job.WorkspaceID))
}
