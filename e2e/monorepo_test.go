package e2e

import (
	"testing"

	"furrow/internal/protocol"
)

func TestAWideUploadRunsOnlyWhatItChangesAndSaysWhy(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	const hostile = "<b>x & y.txt"
	s.write(files{
		"infra/README.md":       "first",
		"infra/app/main.tf":     `output "o" { value = file("../data/` + hostile + `") }`,
		"infra/other/main.tf":   `output "o" { value = "other" }`,
		"infra/data/" + hostile: "first",
	})
	documents := []string{sourceDoc("app", "./infra//app"), sourceDoc("other", "./infra//other", "policy: create-only")}
	s.settle(documents...)
	s.write(files{"infra/README.md": "second"})
	s.settle(documents...)
	s.hasRun(1, "app", "other")

	s.write(files{"infra/data/" + hostile: "second"})
	s.settle(documents...)
	s.hasRun(2, "app")
	s.hasRun(1, "other")
	id := s.status("app").Run.ID
	s.ok("furrow", "get", "workspace", "app").says("Files that caused "+id, "modified data/"+hostile, "plan app/main.tf")
	s.ok("furrow", "get", "run", id).says("modified data/" + hostile)
	cause := decode[protocol.Run](s.ok("furrow", "get", "run", id, "-o", "json")).Cause
	if cause.Total != 1 || cause.Files[0].Path != "data/"+hostile {
		t.Errorf("the cause is %+v", cause)
	}
	s.visit().open("/app/default/app/runs/"+id).showsIn("#cause", "Files that caused this run", "data/"+hostile)

	s.apply(sourceDoc("app", "./infra//app", "paths: [../../policies]")).exits(1).says("paths", "leads out of the source")
}
