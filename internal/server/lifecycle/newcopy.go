package lifecycle

import (
	"fmt"
	"time"

	"furrow/internal/core/affected"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// SourceChanged makes stale the users of a source that its new copy may affect, all in one transaction, so that none
// runs before its upstream. It writes nothing for the other users: each catches up whenever it is next reconciled.
func SourceChanged(env *usecase.Env, tx *store.Tx, before, after *store.Source) error {
	// The locks keep a user from learning that it reads more, while it cannot see the new copy yet.
	users, err := tx.LockDependents(after.OrgID, store.Link{Kind: store.ToSource, Name: after.ID})
	if err != nil {
		return fmt.Errorf("lock the source's users: %w", err)
	}
	change := sourceChange{tx: tx, diff: Differ(env, tx, after.OrgID), before: before, after: after, now: env.Now()}
	for _, ws := range users {
		if err := change.tell(ws); err != nil {
			return err
		}
	}
	return nil
}

// sourceChange is a source's step from one copy to the next.
type sourceChange struct {
	tx            *store.Tx
	diff          affected.Differ
	before, after *store.Source
	now           time.Time
}

func (c sourceChange) tell(ws *workspace.Workspace) error {
	if c.tx.Damage(ws.ID) != nil {
		return c.tx.Postpone(ws.ID, c.now)
	}
	if c.before.Archive == "" || c.before.Subdir != c.after.Subdir {
		return SaveStale(c.tx, ws, c.now)
	}
	last := affected.Copy{Archive: c.before.Archive, Revision: c.before.Revision}
	concerned, err := ws.Code.Concerns(last, affected.Copy{Archive: c.after.Archive}, c.diff)
	if err != nil {
		return err
	}
	awaitsFetch := c.before.CheckedAt.Before(ws.FetchAfter)
	if !concerned && !awaitsFetch && ws.Deletion == nil {
		return nil
	}
	// This is the last chance to note the copies that were passed over unwritten.
	if _, err := ws.Code.PassOver(last, c.diff); err != nil {
		return err
	}
	return SaveStale(c.tx, ws, c.now)
}

// SaveFollowers stores locked workspaces that have been given a Repository's next commit. Only those whose code the
// commit may change become stale.
func SaveFollowers(env *usecase.Env, tx *store.Tx, followers []*workspace.Workspace) error {
	var concerned []*workspace.Workspace
	for _, ws := range followers {
		commit := affected.Copy{Archive: ws.Archive, Revision: ws.Followed.Revision}
		passed, err := ws.Code.PassOver(commit, Differ(env, tx, ws.OrgID))
		if err != nil {
			return err
		}
		if !passed {
			concerned = append(concerned, ws)
		} else if err := tx.SaveWorkspace(ws); err != nil {
			return fmt.Errorf("save workspace %s: %w", ws.Name, err)
		}
	}
	// These go last, since to save a dependent afterwards would undo its being marked as stale.
	for _, ws := range concerned {
		if err := SaveStale(tx, ws, env.Now()); err != nil {
			return err
		}
	}
	return nil
}

// ConcernedBy reports whether a workspace's code may change if its uploaded files are replaced by another archive.
func ConcernedBy(env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, from, to string) (bool, error) {
	return ws.Code.Concerns(affected.Copy{Archive: from}, affected.Copy{Archive: to}, Differ(env, tx, ws.OrgID))
}
