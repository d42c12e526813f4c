package store

import (
	"cmp"
	"math"
	"slices"
	"time"

	"furrow/internal/core/run"
)

// Run finds a run.
func (tx *Tx) Run(id string) (*run.Run, error) {
	return first(bodies[run.Run](tx, `SELECT id, body FROM runs WHERE id = $1`, id))
}

// RunsByID reads those of a few runs that exist.
func (tx *Tx) RunsByID(ids []string) (map[string]*run.Run, error) {
	byID := map[string]*run.Run{}
	if len(ids) == 0 {
		return byID, nil
	}
	where := binding()
	list := where.list(ids)
	runs, err := listed(tx, tx.runPlaceholder, `SELECT id, body FROM runs WHERE id IN `+list, where.args...)
	for _, r := range runs {
		byID[r.ID] = r
	}
	return byID, err
}

// OpenRuns reads a workspace's runs that have not ended, oldest first. Those of previews are left out.
func (tx *Tx) OpenRuns(workspaceID string) ([]*run.Run, error) {
	open, err := tx.OpenRunsWithPreviews(workspaceID)
	return slices.DeleteFunc(open, (*run.Run).OfPreview), err
}

// OpenRunsWithPreviews is OpenRuns, and leaves none out.
func (tx *Tx) OpenRunsWithPreviews(workspaceID string) ([]*run.Run, error) {
	return bodies[run.Run](tx, `SELECT id, body FROM runs WHERE workspace_id = $1 AND is_open = TRUE ORDER BY seq`,
		workspaceID)
}

// Window selects a part of a list, newest first: after the item with an ID, or after a number of items.
type Window struct {
	After         string
	Offset, Limit int
}

// inHistory selects the runs that lists have, which leave out checks and the runs of previews.
const inHistory = `NOT is_check AND source <> '` + string(run.ByPreview) + `'`

// Runs reads a part of a workspace's history.
func (tx *Tx) Runs(workspaceID string, w Window) ([]*run.Run, error) {
	return listed(tx, tx.runPlaceholder, `SELECT id, body FROM runs WHERE workspace_id = $1 AND `+inHistory+`
		AND seq < COALESCE((SELECT seq FROM runs WHERE id = $2), $3) ORDER BY seq DESC LIMIT $4 OFFSET $5`,
		workspaceID, w.After, int64(math.MaxInt64), w.Limit, w.Offset)
}

// CountRuns counts what Runs can return.
func (tx *Tx) CountRuns(workspaceID string) (int, error) {
	return first(column[int](tx, `SELECT COUNT(*) FROM runs WHERE workspace_id = $1 AND `+inHistory, workspaceID))
}

// SaveRun stores a run. A new one goes to the back of its workspace's queue.
func (tx *Tx) SaveRun(r *run.Run) error {
	tx.notify(r.ID)
	var followed time.Time
	if r.NeedsCLI() {
		followed = r.CreatedAt()
	}
	columns := []any{r.WorkspaceID, !r.Done(), r.Operation == run.OpCheck}
	columns = append(columns, runColumns(r)...)
	columns = append(columns, millis(followed))
	return tx.save(`INSERT INTO runs (id, body, workspace_id, is_open, is_check, status, source, operation, created_by,
		created_at, revision, followed_at, seq)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12,
			(SELECT COALESCE(MAX(seq), 0) + 1 FROM runs WHERE workspace_id = $3))
		ON CONFLICT (id) DO UPDATE SET body = $2, is_open = $4, status = $6,
			followed_at = CASE WHEN excluded.followed_at IS NOT NULL THEN runs.followed_at END`,
		r.ID, r, columns...)
}

// runColumns are a run's status, source, operation, created_by, created_at and revision.
func runColumns(r *run.Run) []any {
	first := r.Last(run.Pending)
	return []any{
		string(cmp.Or(r.Status, run.Pending)), string(r.Trigger()), string(r.HCPOperation()),
		first.By, first.At.UnixMilli(), r.Revision,
	}
}

// TrimChecks deletes a workspace's finished check runs, all but the newest few.
func (tx *Tx) TrimChecks(workspaceID string, keep int) error {
	ids, err := column[string](tx, `DELETE FROM runs WHERE workspace_id = $1 AND is_check AND NOT is_open
		AND seq <= (SELECT seq FROM runs WHERE workspace_id = $1 AND is_check ORDER BY seq DESC LIMIT 1 OFFSET $2)
		RETURNING id`, workspaceID, keep)
	if err != nil || len(ids) == 0 {
		return err
	}
	where := binding()
	list := where.list(ids)
	return tx.exec(`DELETE FROM blobs WHERE owner_id IN `+list, where.args...)
}
