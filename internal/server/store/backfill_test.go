package store

import (
	"testing"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

func TestOlderRowsBecomeSearchableWhenTheStoreOpens(t *testing.T) {
	eachStore(t, func(f fixture) {
		f.do(func(tx *Tx) error {
			ws := &workspace.Workspace{ID: "a", OrgID: f.orgID, Name: "a", Labels: map[string]string{"env": "prod", "odd": "\x00"}, LatestRunID: "r"}
			r := &run.Run{ID: "r", WorkspaceID: "a", Origin: run.FromCLI, Operation: run.OpDeploy}
			r.Begin("ada", now)
			for _, err := range []error{
				tx.SaveWorkspace(ws), tx.SaveRun(r),
				// The migration leaves them so.
				tx.exec(`UPDATE workspaces SET current_run_id = NULL`), tx.exec(`UPDATE runs SET status = '', source = '', created_by = '', created_at = 0`),
			} {
				if err != nil {
					return err
				}
			}
			return nil
		})
		count := func(tx *Tx) (int, error) {
			admin := access.Caller{SiteAdmin: true}
			_, workspaces, err := tx.SearchWorkspaces(admin, f.orgID, WorkspaceQuery{Tags: []TagMatch{{"env", "prod"}}, RunStatuses: []string{"pending"}})
			if err != nil {
				return 0, err
			}
			_, runs, err := tx.SearchRuns(admin, f.orgID, RunQuery{User: "ada", Sources: []string{"cli"}})
			return workspaces + runs, err
		}
		before := get(f, count)
		again, err := Open(f.t.Context(), f.address, keyOf(1))
		if err != nil {
			f.t.Fatal(err)
		}
		defer again.Close()
		if after := get(f, count); before != 0 || after != 2 {
			f.t.Errorf("the searches found %d before and %d after, want 0 and 2", before, after)
		}
	})
}
