package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

// teamRepository has three roots with four states. Each resource writes a line in the file at journal when it is made.
func teamRepository(journal string) files {
	s3 := func(arguments ...string) string {
		return backendBlock("s3", append(arguments, `bucket = "states"`, "use_path_style = true")...)
	}
	return files{
		".gitignore": ".terraform\n",
		"modules/thing/main.tf": `variable "name" {}
resource "terraform_data" "thing" {
  triggers_replace = var.name
  provisioner "local-exec" { command = "echo ${var.name} >> ` + journal + `" }
}`,
		"modules/thing/examples/basic/main.tf": "module \"thing\" {\n  source = \"../..\"\n  name = \"example\"\n}",
		"data/zone.txt":                        "shop.example",
		"roots/network/main.tf": s3(`key = "network"`) + `module "vpc" {
  source = "../../modules/thing"
  name   = "vpc"
}
output "vpc" { value = "vpc-1" }`,
		"roots/dns/main.tf": s3(`key = "dns"`) + `module "zone" {
  source = "../../modules/thing"
  name   = file("${path.module}/../../data/zone.txt")
}`,
		"roots/app/main.tf": s3() + `variable "env" {}
data "terraform_remote_state" "network" {
  backend = "s3"
  config  = { bucket = "states", key = "network", use_path_style = true }
}
module "server" {
  source = "../../modules/thing"
  name   = "${var.env}-in-${data.terraform_remote_state.network.outputs.vpc}"
}`,
		"roots/app/env/dev.tfvars":     `env = "dev"`,
		"roots/app/env/dev.tfbackend":  `key = "app/dev"`,
		"roots/app/env/prod.tfvars":    `env = "prod"`,
		"roots/app/env/prod.tfbackend": `key = "app/prod"`,
	}
}

// TestATeamMovesIn follows docs/moving-in.md.
func TestATeamMovesIn(t *testing.T) {
	t.Parallel()
	moto := testenv.Moto(t)
	moto.CreateBucket(t, "states")
	s := newServer(t, "--poll-interval=1s")
	s.write(files{"journal": ""})
	repo, url := serveClone(s.shell)
	mergeToMain(repo, teamRepository(s.path("journal")))

	plain := repo.with(moto.Env()...)
	for _, root := range []string{"network", "dns"} {
		plain.in("roots/"+root).ok("sh", "-c", "tofu init && tofu apply -auto-approve")
	}
	for _, env := range []string{"dev", "prod"} {
		plain.in("roots/app").ok("sh", "-c",
			"tofu init -reconfigure -backend-config=env/$0.tfbackend && tofu apply -auto-approve -var-file=env/$0.tfvars", env)
	}
	const made = "vpc\nshop.example\ndev-in-vpc-1\nprod-in-vpc-1\n"
	resources := func() (all string) {
		for _, key := range moto.List(t, "states") {
			var state struct {
				Lineage   string
				Resources json.RawMessage
			}
			must(t, json.Unmarshal(moto.Get(t, "states", key), &state))
			all += key + state.Lineage + string(state.Resources)
		}
		return all
	}
	before := resources()

	found := repo.ok("furrow", "discover", ".").says("Found 3 root modules, and printed 4 workspaces")
	repo.ok("sh", "-c", "mkdir copy && furrow discover . --relative-to copy > copy/a.yaml && furrow validate -f copy && "+
		"rm -r copy").says("source: ..//roots/dns", "roots.app--prod")
	found.hides("need a person")
	documents := found.stdout.String()
	mergeToMain(repo, files{"furrow/workspaces.yaml": documents})
	s.apply(doc("Secret", "aws", "{data: {key: test}}") + doc("Profile", "aws", "{defaultFor: workspace, env: "+
		`{AWS_REGION: us-east-1, AWS_ACCESS_KEY_ID: test, AWS_EC2_METADATA_DISABLED: "true", AWS_ENDPOINT_URL: `+
		quote(moto.URL)+"}, envFrom: {AWS_SECRET_ACCESS_KEY: {secret: aws, key: key}}}") +
		doc("Repository", "infra", "{url: "+quote(url)+", branch: main, documents: furrow/}")).exits(0)

	names := []string{"roots.app--dev", "roots.app--prod", "roots.dns", "roots.network"}
	awaitReason := func(name string, reason workspace.Reason) {
		t.Helper()
		s.await(name, string(reason), func(st *protocol.WorkspaceStatus) bool {
			return st.Phase == workspace.Ready && st.Reason == reason && !st.Busy
		})
	}
	for _, name := range names {
		awaitReason(name, workspace.ReasonObserved)
	}
	listed := s.ok("furrow", "list", "workspaces").stdout.String()
	equal(t, "the empty plans in the list", strings.Count(listed, "The plan changes no resources."), len(names))
	equal(t, "the dependency", strings.Join(s.declaredDocument(names[0]).Spec.DependsOn, ","), "roots.network")

	// A dependent can go first, while the old pipeline still applies its upstream.
	const observe = "  policy: observe\n"
	mergeToMain(repo, files{"furrow/workspaces.yaml": strings.Replace(documents, observe, "", 1)})
	awaitReason(names[0], workspace.ReasonApplied)
	mergeToMain(repo, files{"furrow/workspaces.yaml": strings.ReplaceAll(documents, observe, "")})
	runs := map[string]int{}
	for _, name := range names {
		awaitReason(name, workspace.ReasonApplied)
		for _, r := range s.runs(name) {
			equal(t, "whether a run of "+name+" has changes", r.HasChanges, false)
			runs[name]++
		}
	}
	equal(t, "what has been made", s.read("journal"), made)
	equal(t, "the states' resources", resources(), before)

	// The stock CLI plans from the checkout, with the workspace's variable file, state and credentials.
	app := repo.in("roots/app").write(files{"cloud_override.tf": cloud("roots.app--prod")})
	must(t, os.RemoveAll(app.path(".terraform")))
	app.ok("tofu", "init")
	app.ok("tofu", "plan", "-detailed-exitcode").says("No changes")
	// It is not shown the real state, so it must not get to apply on its own machine, even without the lock.
	local := app.with(moto.Env()...).with("TF_FORCE_LOCAL_BACKEND=1")
	apply := []string{"apply", "-auto-approve", "-var=env=prod"}
	local.run("tofu", apply...).exits(1).says("is in s3://states/app/prod, not in Furrow")
	local.run("tofu", append(apply, "-lock=false", "-refresh=false", "-target=module.server")...).exits(1).
		says("furrow_does_not_hold_this_state", "s3://states/app/prod")
	app.ok("tofu", "state", "list").says(`the_real_state_is_in["s3://states/app/prod"]`)
	must(t, os.Remove(app.path("cloud_override.tf")))
	runs["roots.app--prod"]++

	mergeToMain(repo, files{
		"README.md": "Moved in.",
		"roots/dns/extra.tf": `module "mail" {
  source = "../../modules/thing"
  name   = "mail"
}
output "o" { value = 1 }`,
	})
	s.awaitPublished("roots.dns", "1")
	runs["roots.dns"]++
	for _, name := range names {
		awaitReason(name, workspace.ReasonApplied)
		equal(t, "the number of runs of "+name, len(s.runs(name)), runs[name])
	}
	equal(t, "what has been made", s.read("journal"), made+"mail\n")
}
