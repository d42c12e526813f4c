package dispatch

import (
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

func describeReplay(tx *store.Tx, job *store.Job) (*protocol.ReplayJob, error) {
	trace, inputs := blob.Trace(job), blob.ReplayInputs(job.TraceID)
	tx.ExpectReplay(store.Blob(inputs), trace)
	described := &protocol.ReplayJob{WorkspaceID: job.WorkspaceID}
	var err error
	described.OrgID, described.WorkspaceName, err = tx.WorkspaceName(job.WorkspaceID)
	if err != nil {
		return nil, err
	}
	described.Inputs, err = usecase.Optional(inputs.Get(tx))
	if err != nil {
		return nil, err
	}
	described.Trace, err = usecase.Optional(tx.SmallBlob(trace))
	return described, err
}
