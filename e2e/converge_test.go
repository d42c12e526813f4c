package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"furrow/internal/testenv"
)

// stdterraform returns a resource as converge's own examples write it: with no type.
func stdterraform(name, source, vars string) string {
	return fmt.Sprintf("kind: stdterraform\nkind_version: 1\nname: %s\nspec:\n  source: %s\n  vars: %s\n",
		name, source, vars)
}

func stdterraformManifest(settings string) string {
	return `type: manifest
kind: stdterraform
kind_version: 1
finalizer_name: converge.dev/stdterraform
reactions:
- {name: work, trigger: specChange, emits: [status, conditions]}
- {name: teardown, trigger: deleteRequested, finalizer: converge.dev/stdterraform}
` + settings + "\n"
}

func TestConvergeFilesWorkUnchangedAgainstS3(t *testing.T) {
	t.Parallel()
	moto := testenv.Moto(t)
	moto.CreateBucket(t, "states")
	moto.CreateBucket(t, "modules")
	// The providerconfig's endpoint is all that leads to moto. Should it be ignored, the proxy refuses.
	refusing, _ := serveSources(t, http.NotFound)
	s, world := newLedgerServer(t, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "HTTPS_PROXY="+refusing)
	module := world.module("queue") + `variable "shards" {
  type    = number
  default = 0
}
variable "zones" {
  type    = list(string)
  default = []
}
variable "note" { default = "" }
output "typed" { value = [var.shards + 1, var.zones, var.note] }
`
	s.write(files{"module/main.tf": module}).ok("tar", "czf", "queue.tar.gz", "-C", "module", ".")
	moto.Put(t, "modules", "queue.tar.gz", []byte(s.read("queue.tar.gz")))
	const source = "s3://modules/queue.tar.gz"
	s.write(files{
		"config.json": `{"name": "default", "kind": "stdterraform", "kind_version": 1, "is_default": true,
			"spec": {"s3": {"bucket": "states", "endpoint": "` + moto.URL + `"}}}`,
		"queue.yaml": stdterraform("queue", source, `{v: one, shards: "4", zones: '["a","b"]', note: '["two words"]'}`),
	})
	s.ok("furrow", "apply", "--type", "providerconfig", "-f", "config.json")
	s.ok("furrow", "apply", "-f", "queue.yaml", "--wait")
	queue := s.declaredDocument("queue")
	equal(t, "the variables", string(queue.Status.Outputs["typed"]), `[5,["a","b"],"[\"two words\"]"]`)
	equal(t, "the engine", queue.Status.Engine.Binary, "terraform")
	equal(
		t, "the objects", strings.Join(moto.List(t, "states"), " "),
		"terraform/stdterraform/"+queue.Metadata.UID+".tfstate",
	)
	s.ok("furrow", "get", "resource", "stdterraform/queue").says("Ready")
	s.ok("furrow", "list", "resource").says("queue Ready")
	s.ok("furrow", "delete", "resource", "stdterraform/queue", "--wait")
	world.records("+queue=one -queue=one")

	// The plain CLI leaves state where converge would have, by a raw backend.
	const uid = "7b0f6a52-3c1d-4e8f-9a27-5d6c4b3a2e10"
	backend := "terraform {\n  backend \"s3\" {\n    bucket = \"states\"\n    key = \"raw/__CONVERGE_STATE_KEY__\"\n" +
		"    use_path_style = true\n  }\n}\n"
	plain := newShell(t, moto.Env()...).write(files{
		"main.tf":    module,
		"backend.tf": strings.Replace(backend, "__CONVERGE_STATE_KEY__", "terraform/stdterraform/"+uid+".tfstate", 1),
	})
	plain.ok("terraform", "init")
	plain.ok("terraform", "apply", "-auto-approve", "-var", "v=old")
	world.records("+queue=old")
	s.write(files{
		"adopt/raw.yaml": "type: providerconfig\nname: raw\nkind: stdterraform\nkind_version: 1\nspec: {}\ndata: " +
			base64.StdEncoding.EncodeToString([]byte(backend)),
		"adopt/old.yaml": stdterraform("old", source, "{v: old}") + "provider_config_ref: raw\nuid: " + uid,
	}).ok("furrow", "apply", "-f", "adopt", "--wait")
	s.publishes("old", `"old"`)
	world.records("")
	s.ok("furrow", "delete", "resource", "stdterraform/old", "--wait")
	world.records("-queue=old")

	s.apply("type: resource\nkind: stdcel\nkind_version: 1\nname: shop\nspec: {}\n").exits(1).says("stdcel")
}

func TestConvergeManifestLimitsAttemptsAndTime(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	world.set("slow.held")
	s.write(files{
		"module/main.tf":     world.module("slow"),
		"docs/manifest.yaml": stdterraformManifest("max_transient_attempts: 2\ntask_deadline_secs: 2"),
		"docs/slow.yaml":     stdterraform("slow", "../module", "{v: one}"),
	}).ok("furrow", "apply", "-f", "docs")
	s.awaitCause("slow", "TooManyAttempts")
	s.ok("furrow", "get", "resource", "stdterraform/slow").says("2s", "Gave up after 2 attempts")
	s.hasRun(2, "slow")
}

func TestConvergeResyncRepairsDrift(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	s.write(files{
		"module/main.tf": "resource \"local_file\" \"a\" {\n  content  = \"kept\"\n  filename = " +
			quote(world.path("file")) + "\n}",
		"docs/manifest.yaml": stdterraformManifest("resync_interval_secs: 2"),
		"docs/file.yaml":     stdterraform("file", "../module", "{}"),
	}).ok("furrow", "apply", "-f", "docs", "--wait")
	must(t, os.Remove(world.path("file")))
	eventually(t, "the repair", func() bool { return world.read("file") == "kept" })
}
