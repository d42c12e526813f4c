package store

import (
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/queue"
	"furrow/internal/core/search"
	"furrow/internal/core/workspace"
)

// shownPhase is the phase of workspace.ShownStatus.
const shownPhase = `CASE WHEN stale THEN stale_phase ELSE phase END`

func (c *clauses) stalled(unservedPools []string) {
	const linked = `SELECT workspace_id FROM links WHERE org_id = $1 AND kind = `
	ids := linked + c.arg(string(Stalled))
	if len(unservedPools) > 0 {
		pools := c.list(unservedPools)
		// A scheduled check counts only once its verdict is overdue.
		queued := ` FROM jobs WHERE status = 'queued' AND pool_id IN ` + pools + ` AND priority <> ` +
			c.arg(int(queue.ScheduledCheck))
		ids += ` UNION SELECT workspace_id` + queued
		ids += ` UNION ` + linked + c.arg(string(ToSource)) + ` AND name IN (SELECT subject_id` + queued + `)`
	}
	c.require(`id IN (` + ids + `)`)
}

// FleetCounts counts, by phase, the workspaces that match and that the filter admits.
func (tx *Tx) FleetCounts(visible access.Filter, f search.WorkspaceFilter) (map[workspace.Phase]int, error) {
	where, counts := matching(visible, f), map[workspace.Phase]int{}
	_, err := collect(tx, func(rows *resultRows) (phase workspace.Phase, err error) {
		var n int
		err = rows.Scan(&phase, &n)
		counts[phase] = n
		return phase, err
	}, `SELECT `+shownPhase+`, COUNT(*) FROM workspaces WHERE `+where.String()+` GROUP BY 1`, where.args...)
	return counts, err
}

// FleetOrder is the order of a list of workspaces.
type FleetOrder string

// The orders. ByStack puts last those that are in none.
const (
	ByName  FleetOrder = `name`
	ByStack FleetOrder = `stack = '', stack, name`
)

// Fleet reads a part of the workspaces that match and that the filter admits.
func (tx *Tx) Fleet(
	visible access.Filter, f search.WorkspaceFilter, order FleetOrder, offset, limit int,
) ([]*workspace.Workspace, error) {
	// The names come from an index, so that only the rows of the part are read.
	where := matching(visible, f)
	query := `SELECT name FROM workspaces WHERE ` + where.String() + ` ORDER BY ` + string(order) +
		where.window(offset, limit)
	names, err := column[string](tx, query, where.args...)
	if err != nil {
		return nil, err
	}
	found, err := tx.WorkspacesNamed(visible.OrgID, names)
	slices.SortFunc(found, func(a, b *workspace.Workspace) int {
		return slices.Index(names, a.Name) - slices.Index(names, b.Name)
	})
	return found, err
}

// FleetStacks lists the first stacks of which the filter admits a workspace.
func (tx *Tx) FleetStacks(visible access.Filter, limit int) ([]string, error) {
	where := inOrganization(visible)
	query := `SELECT DISTINCT stack FROM workspaces WHERE ` + where.String() + ` AND stack > '' ORDER BY stack` +
		where.window(0, limit)
	return column[string](tx, query, where.args...)
}

// FleetSaves returns a number that changes whenever a workspace that the filter admits is saved, or removed.
func (tx *Tx) FleetSaves(visible access.Filter) (int64, error) {
	where := binding(visible.OrgID)
	where.require(`org_id = $1`)
	where.admitted(visible)
	query := `SELECT CAST(COALESCE(SUM(saves), 0) AS BIGINT) FROM workspaces WHERE ` + where.String()
	return first(column[int64](tx, query, where.args...))
}

// WorkspaceSaves returns a number that changes whenever the workspace is saved.
func (tx *Tx) WorkspaceSaves(id string) (int64, error) {
	return first(column[int64](tx, `SELECT saves FROM workspaces WHERE id = $1`, id))
}
