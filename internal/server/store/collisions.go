package store

import (
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// SQLSTATE codes.
const (
	deadlockDetected    = "40P01"
	uniqueViolation     = "23505"
	readOnlyTransaction = "25006"
)

// contested names the unique constraints on keys that transactions look for, and then insert, with no row to lock
// in between. The loser of such a race finds the row when it runs again. To break any other constraint is a bug.
var contested = []string{
	"default_pool_loans_pkey",
	"documents_org_id_kind_name_key",
	"encryption_key_pkey",
	"grants_team_id_target_id_key",
	"jobs_subject_id_key",
	"organizations_name_key",
	"pools_org_id_name_key",
	"projects_name",
	"run_triggers_workspace_id_source_id_key",
	"teams_name",
	"users_name",
	"users_oidc_issuer_oidc_subject_key",
	"variable_sets_org_id_name_key",
	"workspaces_org_id_name_key",
	"workspaces_state_location_key",
}

// collided reports a deadlock, or a contested row that another transaction inserted first.
func collided(err error) bool {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if !refused {
		return false
	}
	if refusal.Code == uniqueViolation {
		return slices.Contains(contested, refusal.ConstraintName)
	}
	return refusal.Code == deadlockDetected
}
