package store

import (
	"math"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/search"
	"furrow/internal/core/workspace"
)

// tagged requires that a workspace has all of the tags.
func (c *clauses) tagged(tags []search.TagMatch) {
	for _, tag := range tags {
		c.require("id IN " + c.withTag(tag) + ")")
	}
}

// eachTagged is tagged for a query that has few candidates. It looks up their tags, and lists no other workspace's.
func (c *clauses) eachTagged(tags []search.TagMatch) {
	for _, tag := range tags {
		c.require("EXISTS " + c.withTag(tag) + " AND t.workspace_id = workspaces.id)")
	}
}

// withTag begins the subquery of the workspaces that have the tag. The caller closes its bracket.
func (c *clauses) withTag(tag search.TagMatch) string {
	match := `(SELECT workspace_id FROM workspace_tags t WHERE t.org_id = $1 AND t.name = ` + c.arg(tag.Name)
	if tag.Value != "" {
		match += " AND t.value = " + c.arg(tag.Value)
	}
	return match
}

const ofCurrentRun = ` FROM runs WHERE runs.id = workspaces.current_run_id)`

// matching builds the condition for the workspaces that match a filter and that the filter admits.
func matching(visible access.Filter, f search.WorkspaceFilter) *clauses {
	where := inOrganization(visible)
	if f.Text != "" {
		where.like("name", "%"+literal(f.Text)+"%")
	}
	if f.Pattern != "" {
		where.like("name", strings.ReplaceAll(literal(f.Pattern), "*", "%"))
	}
	if f.ProjectID != "" {
		where.require("project_id = " + where.arg(f.ProjectID))
	}
	if f.ExceptID != "" {
		where.require("id <> " + where.arg(f.ExceptID))
	}
	where.oneOf("id", f.IDs)
	where.oneOf("name", f.Names)
	where.oneOf("(SELECT status"+ofCurrentRun, f.RunStatuses)
	if f.Stalled {
		where.eachTagged(f.Tags)
	} else {
		where.tagged(f.Tags)
	}
	for _, name := range f.WithoutTags {
		where.require("NOT EXISTS " + where.withTag(search.TagMatch{Name: name}) + " AND t.workspace_id = workspaces.id)")
	}
	if f.Stack != "" {
		where.require("stack = " + where.arg(f.Stack))
	}
	var phases []string
	for _, phase := range f.Phases {
		phases = append(phases, string(phase))
	}
	where.oneOf(shownPhase, phases)
	if f.Stalled {
		where.stalled(f.UnservedPools)
	}
	return where
}

// SearchWorkspaces reads a part of the workspaces that match and that the filter admits, and counts them all.
func (tx *Tx) SearchWorkspaces(
	visible access.Filter, q search.WorkspaceQuery,
) (found []*workspace.Workspace, total int, err error) {
	where := matching(visible, q.WorkspaceFilter)
	total, err = first(column[int](tx, `SELECT COUNT(*) FROM workspaces WHERE `+where.String(), where.args...))
	if err != nil {
		return nil, 0, err
	}
	order, last := "name", int64(math.MaxInt64)
	if q.Descending {
		order = "name DESC"
		last = 0
	}
	if q.ByRun {
		order = "COALESCE((SELECT created_at" + ofCurrentRun + ", " + where.arg(last) + ")" +
			strings.TrimPrefix(order, "name") + ", name"
	}
	query := where.String() + " ORDER BY " + order + where.window(q.Offset, q.Limit)
	found, err = tx.workspaces(query, where.args...)
	return found, total, err
}

// SearchRuns reads a part of the runs that match and that the filter admits, newest first, and counts them all.
func (tx *Tx) SearchRuns(visible access.Filter, q search.RunQuery) (found []*run.Run, total int, err error) {
	const from = ` FROM runs JOIN workspaces ON workspaces.id = runs.workspace_id WHERE ` + inHistory + ` AND `
	where := inOrganization(visible)
	order := "runs.created_at DESC, runs.seq DESC, runs.id"
	if q.WorkspaceID != "" {
		where.require("runs.workspace_id = " + where.arg(q.WorkspaceID))
		order = "runs.seq DESC"
	}
	where.oneOf("workspaces.name", q.WorkspaceNames)
	where.oneOf("runs.status", q.Statuses)
	where.oneOf("runs.source", q.Sources)
	where.oneOf("runs.operation", q.Operations)
	if q.User != "" {
		where.like("runs.created_by", literal(q.User))
	}
	if q.Revision != "" {
		where.like("runs.revision", literal(q.Revision)+"%")
	}
	if q.Open {
		where.require("runs.is_open = TRUE")
	}
	total, err = first(column[int](tx, `SELECT COUNT(*)`+from+where.String(), where.args...))
	if err != nil {
		return nil, 0, err
	}
	query := `SELECT runs.id, runs.body` + from + where.String() + " ORDER BY " + order + where.window(q.Offset, q.Limit)
	found, err = listed(tx, tx.runPlaceholder, query, where.args...)
	return found, total, err
}
