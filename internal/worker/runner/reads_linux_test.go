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
				  provisioner "local-exec" { command = "echo Li4vZGF0YS9h | base64 -d | xargs cat" } # ../data/a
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

func TestMeasuringTheDiskIsNotTakenForReading(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Tofu, "")
	b.settings.Limits.Disk = 4 << 20
	b.job.Inputs.Subdir = "app"
	b.files = map[string]string{"docs/a.md": "", "app/main.tf": `resource "terraform_data" "a" {
		provisioner "local-exec" { command = "mkdir made; head -c 8000000 /dev/zero > made/big; exec sleep 60" }
	}`}
	b.do(protocol.JobPlan, run.Succeeded)
	applied := b.do(protocol.JobApply, run.Failed)
	b.contains(applied.Message, "--run-disk")
	if len(applied.Reads.Affected([]tree.Change{{Path: "docs/b.md", Kind: tree.Added}})) > 0 {
		t.Errorf("the apply read %q", applied.Reads.Lines())
	}
}

func TestAPointerThatStopsAPlanCounts(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Tofu, "")
	b.files["assets/video.mp4"] = lfsPointer
	refused := b.refused(protocol.JobPlan, "git LFS pointer")
	if len(refused.Reads.Affected([]tree.Change{{Path: "assets/video.mp4", Kind: tree.Removed}})) == 0 {
		t.Errorf("the plan read %q", refused.Reads.Lines())
	}
}
