package runner

import (
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/readset"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
)

func TestJobsReportWhatTheyRead(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		b := newBench(t, binary, "")
		b.job.Inputs.Subdir = "app"
		b.files = map[string]string{
			"app/main.tf": `module "m" { source = "../module" }
				resource "terraform_data" "a" {
				  input = file(base64decode("Li4vY29uZi9h")) # ../conf/a
				  provisioner "local-exec" { command = "cat $(echo Li4vZGF0YS9h | base64 -d)" } # ../data/a
				}`,
			"module/main.tf": "", "module/README.md": "", "conf/a": "", "conf/b": "", "data/a": "", "other/main.tf": "",
		}
		edited := func(set *readset.Set) string {
			var names []string
			for name := range b.files {
				if len(set.Affected([]tree.Change{{Path: name, Kind: tree.Modified}})) > 0 {
					names = append(names, name)
				}
			}
			slices.Sort(names)
			return strings.Join(names, " ")
		}
		const planned = "app/main.tf conf/a module/main.tf"
		first := b.do(protocol.JobPlan, run.Succeeded)
		if got := edited(first.Reads); got != planned {
			t.Errorf("the plan read %s", got)
		}
		for _, name := range []string{"README.md", "module/NOTES.md", "other/x.tf"} {
			if len(first.Reads.Affected([]tree.Change{{Path: name, Kind: tree.Added}})) > 0 {
				t.Errorf("adding %s counts:\n%s", name, strings.Join(first.Reads.Lines(), "\n"))
			}
		}
		b.contains(edited(b.do(protocol.JobApply, run.Succeeded).Reads), "data/a")
		second := b.do(protocol.JobPlan, run.Succeeded)
		if second.called("init") || !second.Reads.Equal(*first.Reads) {
			t.Errorf("init was called: %t; the second plan read %q", second.called("init"), second.Reads.Lines())
		}
		delete(b.files, "conf/a")
		failed := b.do(protocol.JobPlan, run.Failed)
		if len(failed.Reads.Affected([]tree.Change{{Path: "conf/a", Kind: tree.Added}})) == 0 {
			t.Errorf("the failed plan read %q", failed.Reads.Lines())
		}
	})
}
