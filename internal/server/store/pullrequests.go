package store

import (
	"strings"
	"time"

	"furrow/internal/core/pullrequest"
)

// The tables of pull requests, and the topic of both.
const (
	TableForgeWatches Table = "forge_watches"
	TablePullRequests Table = "pull_requests"
	TopicPullRequests       = "pull-requests"
)

// PullRequest finds a pull request.
func (tx *Tx) PullRequest(id string) (*pullrequest.PullRequest, error) {
	return first(bodies[pullrequest.PullRequest](tx, `SELECT id, body FROM pull_requests WHERE id = $1`, id))
}

func (tx *Tx) pullRequests(where string, args ...any) ([]*pullrequest.PullRequest, error) {
	return listed(tx, tx.pullRequestPlaceholder, `SELECT id, body FROM pull_requests WHERE `+where, args...)
}

// pullRequestPlaceholder knows nothing that the forge has said.
func (tx *Tx) pullRequestPlaceholder(id string) (*pullrequest.PullRequest, error) {
	tx.notePlaceholder(id, "a pull request")
	return &pullrequest.PullRequest{ID: id}, nil
}

// ActivePullRequests reads a Repository's pull requests that are open, or whose merge is being applied, by number.
// Each that is damaged has a placeholder, with no State.
func (tx *Tx) ActivePullRequests(repositoryID string) ([]*pullrequest.PullRequest, error) {
	return tx.pullRequests(`repository_id = $1 AND phase <> 'done' ORDER BY number`, repositoryID)
}

// EveryActivePullRequest is ActivePullRequests for all Repositories.
func (tx *Tx) EveryActivePullRequest() ([]*pullrequest.PullRequest, error) {
	return tx.pullRequests(`phase <> 'done'`)
}

// PullRequestsOfRun reads the merged pull requests that a run is the first to apply to its workspace, by number.
// The server finds them out soon after the run begins. Each that is damaged has a placeholder, with no State.
func (tx *Tx) PullRequestsOfRun(runID string) ([]*pullrequest.PullRequest, error) {
	return tx.pullRequests(`id IN (SELECT pull_request_id FROM pull_request_runs WHERE run_id = $1) ORDER BY number`,
		runID)
}

// LinkRun records that a run applies a pull request.
func (tx *Tx) LinkRun(pullRequestID, runID string) error {
	tx.notify(runID)
	return tx.exec(`INSERT INTO pull_request_runs (run_id, pull_request_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`,
		runID, pullRequestID)
}

// LinkedRuns returns the IDs of the runs that LinkRun has been given.
func (tx *Tx) LinkedRuns(pullRequestID string) ([]string, error) {
	return column[string](tx, `SELECT run_id FROM pull_request_runs WHERE pull_request_id = $1`, pullRequestID)
}

// RunsSince returns the IDs of an organization's runs since a time, oldest first, that have one of the revisions or
// belong to one of the workspaces. Checks are left out.
func (tx *Tx) RunsSince(orgID string, since time.Time, revisions, workspaceIDs []string) ([]string, error) {
	where := binding()
	query := `SELECT id FROM runs WHERE NOT is_check AND created_at >= ` + where.arg(since.UnixMilli()) +
		` AND workspace_id IN (SELECT id FROM workspaces WHERE org_id = ` + where.arg(orgID) + `)` +
		` AND (revision IN ` + where.list(revisions) +
		` OR workspace_id IN ` + where.list(append(workspaceIDs, "")) + `)` +
		` ORDER BY created_at, seq`
	return column[string](tx, query, where.args...)
}

// AskAboutPullRequest asks for a look at the forge. If the pull request is not stored yet, it is stored as given.
func (tx *Tx) AskAboutPullRequest(p *pullrequest.PullRequest) error {
	tx.notify(TopicPullRequests)
	return tx.save(`INSERT INTO pull_requests (id, body, org_id, repository_id, number, phase, due_at)
		VALUES ($1, $2, $3, $4, $5, $6, 0) ON CONFLICT (id) DO UPDATE SET asked = pull_requests.asked + 1, due_at = 0`,
		p.ID, p, p.OrgID, p.RepositoryID, p.Number, string(p.Phase))
}

// SavePullRequest stores a pull request. The caller must hold its turn.
func (tx *Tx) SavePullRequest(p *pullrequest.PullRequest) error {
	return tx.save(`UPDATE pull_requests SET body = $2, phase = $3, branch_id = $4, source_id = $5 WHERE id = $1`,
		p.ID, p, string(p.Phase), p.BranchID, p.SourceID())
}

// DeletePullRequest deletes a pull request, unless a look has been asked for since the turn began.
func (tx *Tx) DeletePullRequest(turn Turn) error {
	return tx.exec(`DELETE FROM pull_requests WHERE id = $1 AND taken_by = $2 AND asked = $3`,
		turn.ID, turn.Taker, turn.Asked)
}

// AllowHead records that a user of Furrow allows a commit, and asks for a look.
func (tx *Tx) AllowHead(id string, allowed pullrequest.Allowance) error {
	tx.notify(TopicPullRequests)
	return tx.exec(`UPDATE pull_requests SET allowed_head = $2, allowed_by = $3, asked = asked + 1, due_at = 0
		WHERE id = $1`, id, allowed.Head, allowed.By)
}

// AllowedHead returns what AllowHead was last given.
func (tx *Tx) AllowedHead(id string) (pullrequest.Allowance, error) {
	return first(collect(tx, func(rows *resultRows) (allowed pullrequest.Allowance, err error) {
		err = rows.Scan(&allowed.Head, &allowed.By)
		return allowed, err
	}, `SELECT allowed_head, allowed_by FROM pull_requests WHERE id = $1`, id))
}

// WakePullRequest gives a pull request a turn.
func (tx *Tx) WakePullRequest(repositoryID string, number int) error {
	return tx.wake(TablePullRequests, `repository_id = $1 AND number = $2 AND phase <> 'done'`, repositoryID, number)
}

// WakeAllPullRequests gives a turn to each of a Repository's active pull requests.
func (tx *Tx) WakeAllPullRequests(repositoryID string) error {
	return tx.wake(TablePullRequests, `repository_id = $1 AND phase <> 'done'`, repositoryID)
}

// WakeMerged gives a turn to each of an organization's pull requests whose merge is being applied.
func (tx *Tx) WakeMerged(orgID string) error {
	tx.notify(TopicPullRequests)
	// This is on the path of every apply, so it is a write that needs no answer.
	return tx.exec(`UPDATE pull_requests SET due_at = 0 WHERE org_id = $1 AND phase = 'applying'`, orgID)
}

// wakeForSource gives a turn to what waits for the fetch of a merge or of a base branch.
func (tx *Tx) wakeForSource(sourceID string) error {
	const waiting = `source_id = $1 OR branch_id = $1 AND phase IN ('fetching', 'applying')`
	if err := tx.wake(TablePullRequests, waiting, sourceID); err != nil {
		return err
	}
	return tx.wake(TableForgeWatches,
		`repository_id IN (SELECT repository_id FROM pull_requests WHERE branch_id = $1)`, sourceID)
}

// wakeForBranch gives a turn to what waits for a Repository to apply its branch.
func (tx *Tx) wakeForBranch(repositoryID string) error {
	const waiting = `repository_id = $1 AND phase <> 'done' AND phase IN ('fetching', 'applying')`
	if err := tx.wake(TablePullRequests, waiting, repositoryID); err != nil {
		return err
	}
	return tx.WakeForgeWatch(repositoryID)
}

// WakeForgeWatch gives a Repository's watch a turn.
func (tx *Tx) WakeForgeWatch(repositoryID string) error {
	return tx.wake(TableForgeWatches, `repository_id = $1`, repositoryID)
}

// watchPrefix turns a Repository's ID into that of its watch. Each sealed value needs an ID of its own.
const watchPrefix = "watch-"

// WatchedRepository returns the ID of a watch's Repository.
func WatchedRepository(watchID string) string { return strings.TrimPrefix(watchID, watchPrefix) }

// ForgeWatch finds a Repository's watch. One that is damaged starts afresh, which costs a request to the forge.
func (tx *Tx) ForgeWatch(repositoryID string) (pullrequest.Watch, error) {
	afresh := func(string) (*pullrequest.Watch, error) { return &pullrequest.Watch{}, nil }
	watch, err := first(listed(tx, afresh, `SELECT id, body FROM forge_watches WHERE id = $1`, watchPrefix+repositoryID))
	if err != nil {
		return pullrequest.Watch{}, err
	}
	return *watch, nil
}

// AskForge asks for a listing of a Repository's open pull requests, and has the known ones compared with its spec.
func (tx *Tx) AskForge(doc *Document) error {
	if err := tx.WakeAllPullRequests(doc.ID); err != nil {
		return err
	}
	tx.notify(TopicPullRequests)
	return tx.save(`INSERT INTO forge_watches (id, body, org_id, repository_id, due_at) VALUES ($1, $2, $3, $4, 0)
		ON CONFLICT (id) DO UPDATE SET asked = forge_watches.asked + 1, due_at = 0`,
		watchPrefix+doc.ID, pullrequest.Watch{}, doc.OrgID, doc.ID)
}

// SaveForgeWatch stores a watch. The caller must hold its turn.
func (tx *Tx) SaveForgeWatch(repositoryID string, watch pullrequest.Watch) error {
	return tx.save(`UPDATE forge_watches SET body = $2 WHERE id = $1`, watchPrefix+repositoryID, watch)
}

// PauseForge keeps every server from calling a Repository's forge until a time.
func (tx *Tx) PauseForge(repositoryID string, until time.Time) error {
	return tx.exec(`UPDATE forge_watches SET paused_until = $2 WHERE repository_id = $1 AND paused_until < $2`,
		repositoryID, until.UnixMilli())
}

// ForgePausedUntil returns what PauseForge was last given.
func (tx *Tx) ForgePausedUntil(repositoryID string) (time.Time, error) {
	until, err := first(column[int64](tx,
		`SELECT COALESCE(MAX(paused_until), 0) FROM forge_watches WHERE repository_id = $1`, repositoryID))
	return time.UnixMilli(until), err
}
