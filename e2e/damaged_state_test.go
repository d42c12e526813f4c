package e2e

import (
	"database/sql"
	"testing"

	"furrow/internal/core/workspace"
)

// damageOnlyState overwrites the one state file that the server holds, and returns its label.
func (s *server) damageOnlyState() (label string) {
	s.t.Helper()
	db, err := sql.Open("sqlite", "file:"+s.host.path("furrow.db")+"?_pragma=busy_timeout(30000)")
	must(s.t, err)
	defer db.Close()
	const damage = `UPDATE blobs SET data = substr(data, 1, length(data) - 1) WHERE name = 'state'
		RETURNING owner_id || '/' || name`
	must(s.t, db.QueryRowContext(s.t.Context(), damage).Scan(&label))
	return label
}

func TestAStateIsMendedFromWhatTheStockCLIPulled(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		s.settle(doc("Workspace", "app", "{}"))
		s.pushOutput("app", 1, "vpc-1")
		c := s.cloudDir(engine, "app", "")
		s.write(files{"copy.tfstate": c.do("state", "pull").stdout.String()})
		label := s.damageOnlyState()

		s.run("furrow", "doctor", "--deep", "--data", s.host.dir).exits(1).says(label).hides("state rollback")
		equal(t, "the reason", s.status("app").Reason, workspace.ReasonDamaged)
		s.ok("furrow", "doctor", "--mend", label, "--from", "copy.tfstate")
		s.awaitPhase("app", workspace.Ready)
		c.do("state", "pull").says("vpc-1")
	})
}
