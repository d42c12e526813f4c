package runner

import (
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/ident"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/worker/providers"
)

func TestNewWorkspacesShareTheirFirstInit(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		b := newBench(t, binary, `resource "null_resource" "a" {}`+"\n"+`output "name" { value = terraform.workspace }`)
		first := func(name string, wantInit bool) outcome {
			t.Helper()
			b.job.WorkspaceID, b.job.WorkspaceName, b.state = ident.New("ws"), name, nil
			o := b.do(protocol.JobPlan, run.Succeeded)
			if o.called("init") != wantInit {
				t.Errorf("%s: ran init: %t", name, !wantInit)
			}
			return o
		}
		lock := first("unlocked", true).LockFile
		first("also-unlocked", true)
		b.files[providers.LockFile] = lock
		first("locked", true)
		first("same", false)
		b.do(protocol.JobApply, run.Succeeded)
		b.contains(b.output("name"), "same")
		b.files["more.tf"] = `resource "time_static" "t" {}`
		first("needs-more", true)
	})
}
