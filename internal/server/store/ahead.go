package store

import (
	"context"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// readAhead makes one round trip of several reads. On PostgreSQL, the queries in reads are queued and return no rows.
// Repeating one later gets the prefetched result, unless a write or a lock came in between. So a wrong guess
// costs time, and changes no result.
func (tx *Tx) readAhead(reads func()) {
	if !tx.store.postgres {
		return
	}
	ctx := tx.ctx
	tx.ctx = context.WithValue(ctx, aheadKey{}, true)
	tx.noting = true
	reads()
	tx.ctx = ctx
	tx.noting = false
}

// ExpectReconcile reads ahead what reconciling and saving a locked workspace will ask for.
func (tx *Tx) ExpectReconcile(ws *workspace.Workspace) error {
	tx.readAhead(func() {
		_, _ = tx.OpenRuns(ws.ID)
		_, _ = tx.DefaultPoolFor(ws.Scope())
		_, _ = tx.DefaultProfiles(ws.OrgID, ws.Spec.ClassName())
		for _, name := range ws.Spec.Profiles {
			_, _ = tx.Document(ws.OrgID, protocol.KindProfile, name)
		}
		_, _ = tx.Variables(ws.ID)
		_, _ = tx.AppliedSets(ws.Scope())
	})
	// Saving needs the key, and asking for it now sends the rest.
	_, err := tx.sealingKey()
	return err
}

// ExpectReplay reads ahead a replay's inputs, and its trace if that is small.
func (tx *Tx) ExpectReplay(inputs, trace Blob) {
	tx.readAhead(func() {
		_, _ = tx.Blob(inputs)
		_, _ = tx.SmallBlob(trace)
	})
}

// ExpectPoolToken reads a worker's token ahead.
func (tx *Tx) ExpectPoolToken(id string) { tx.readAhead(func() { _, _ = tx.PoolToken(id) }) }

// LockJobAndWorkspace locks a job's workspace, and then the job. A fetch has no workspace, and gets nil.
func (tx *Tx) LockJobAndWorkspace(id string) (*Job, *workspace.Workspace, error) {
	lockWorkspace := func() ([]*workspace.Workspace, error) {
		return tx.workspaces(`id = (SELECT workspace_id FROM jobs WHERE jobs.id = $1)`+tx.forUpdate(), id)
	}
	tx.readAhead(func() {
		_, _ = lockWorkspace()
		_, _ = tx.LockJob(id)
	})
	found, err := tx.intactWorkspaces(lockWorkspace())
	if err != nil {
		return nil, nil, err
	}
	job, err := tx.LockJob(id)
	return job, append(found, nil)[0], err
}
