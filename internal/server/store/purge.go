package store

import "fmt"

// Subqueries for what belongs to the organization $1.
const (
	itsWorkspaces = `(SELECT id FROM workspaces WHERE org_id = $1)`
	itsRuns       = `(SELECT id FROM runs WHERE workspace_id IN ` + itsWorkspaces + `)`
	itsStates     = `(SELECT id FROM state_versions WHERE workspace_id IN ` + itsWorkspaces + `)`
	itsDocuments  = `(SELECT id FROM documents WHERE org_id = $1)`
	itsPreviews   = `(SELECT id FROM previews WHERE org_id = $1)`
	itsTeams      = `(SELECT id FROM teams WHERE org_id = $1)`
	itsPools      = `(SELECT id FROM pools WHERE org_id = $1)`
	// A source names its organization only in its sealed body. No workspace of another organization links to it.
	othersSources = `(SELECT name FROM links WHERE kind = 'source' AND org_id <> $1
		UNION SELECT name FROM preview_parts JOIN previews ON previews.id = preview_id WHERE kind = 'source' AND org_id <> $1
		UNION SELECT source_id FROM repositories WHERE org_id <> $1
		UNION SELECT source_id FROM pull_requests WHERE org_id <> $1
		UNION SELECT branch_id FROM pull_requests WHERE org_id <> $1)`
)

// organizationRows says which rows of each table are an organization's. A table comes before those
// that it refers to, or that its condition reads. A test fails for a table that is not classified.
var organizationRows = []struct{ table, where string }{
	{"archive_uploaders", `org_id = $1`},
	{"unused_objects", `org_id = $1`},
	{"unused_archives", `org_id = $1`},
	{"blobs", `owner_id = $1`},
	{"blobs", `owner_id IN ` + itsWorkspaces},
	{"blobs", `owner_id IN ` + itsRuns},
	{"blobs", `owner_id IN ` + itsStates},
	{"blobs", `owner_id IN ` + itsPreviews},
	{"preview_parts", `preview_id IN ` + itsPreviews},
	{"previews", `org_id = $1`},
	{"job_gates", `profile_id IN ` + itsDocuments},
	{"jobs", `workspace_id IN ` + itsWorkspaces},
	{"jobs", `kind = 'fetch' AND subject_id NOT IN ` + othersSources},
	{"sources", `id NOT IN ` + othersSources},
	{"log_chunks", `run_id IN ` + itsRuns},
	{"task_timers", `run_id IN ` + itsRuns},
	{"runs", `workspace_id IN ` + itsWorkspaces},
	{"state_versions", `workspace_id IN ` + itsWorkspaces},
	{"config_versions", `workspace_id IN ` + itsWorkspaces},
	{"variables", `workspace_id IN ` + itsWorkspaces},
	{"run_triggers", `workspace_id IN ` + itsWorkspaces},
	{"workspace_tags", `org_id = $1`},
	{"links", `org_id = $1`},
	{"workspaces", `org_id = $1`},
	{"gates", `profile_id IN ` + itsDocuments},
	{"outbox", `org_id = $1`},
	{"pull_request_runs", `pull_request_id IN (SELECT id FROM pull_requests WHERE org_id = $1)`},
	{"pull_requests", `org_id = $1`},
	{"forge_watches", `org_id = $1`},
	{"repositories", `org_id = $1`},
	{"documents", `org_id = $1`},
	{"variable_set_targets", `set_id IN (SELECT id FROM variable_sets WHERE org_id = $1)`},
	{"variable_sets", `org_id = $1`},
	{"full_disks", `pool_id IN ` + itsPools},
	{"workers", `pool_id IN ` + itsPools},
	{"pool_tokens", `pool_id IN ` + itsPools},
	{"pools", `org_id = $1`},
	{"default_pool_loans", `org_id = $1`},
	{"tokens", `owner_id = $1 OR owner_id IN ` + itsTeams},
	{"grants", `org_id = $1`},
	{"team_groups", `team_id IN ` + itsTeams},
	{"team_members", `team_id IN ` + itsTeams},
	{"teams", `org_id = $1`},
	{"memberships", `org_id = $1`},
	{"projects", `org_id = $1`},
	{"organizations", `id = $1`},
}

// DeleteOrganization deletes all that an organization has stored. Its audit events become the
// server's, so that an owner cannot erase what they did.
func (tx *Tx) DeleteOrganization(id string) error {
	for _, rows := range organizationRows {
		if err := tx.exec(`DELETE FROM `+rows.table+` WHERE `+rows.where, id); err != nil {
			return fmt.Errorf("delete from %s: %w", rows.table, err)
		}
	}
	if err := tx.exec(`UPDATE audit_events SET org_id = '' WHERE org_id = $1`, id); err != nil {
		return fmt.Errorf("hand over the audit log: %w", err)
	}
	return tx.dropInvitations()
}
