package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/core/run"
)

// namePolicy refuses each resource whose name begins with "bad", and quotes its input.
func namePolicy(fields string) string {
	return doc(
		"PolicySet", "names",
		`{scope: {all: true}, `+fields+`policies: [{name: no-bad, query: data.names.deny}], modules: {names.rego: `+
			quote(`package names
deny[msg] {
	r := input.plan.resource_changes[_]
	startswith(r.name, "bad")
	r.change.actions[_] == "create"
	msg := sprintf("%s of %s/%s holds %v", [r.address, input.run.organization.name, input.run.workspace.name, `+
				`r.change.after.input])
}`)+`}}`,
	)
}

const (
	badConfig    = `resource "terraform_data" "bad" { input = sensitive(join("-", ["open", "sesame"])) }`
	badComplaint = "terraform_data.bad of default/app holds (sensitive)"
)

func TestPolicyExample(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	example, err := filepath.Abs("../examples/policies")
	must(t, err)
	s.ok("furrow", "apply", "-f", example, "--wait").says("policy guardrails/has-owner (advisory): failed",
		"give the workspace an owner label")
	s.ok("furrow", "list", "policysets").says("guardrails 1 1 yes", "labels env=prod")

	s.run("furrow", "delete", "workspace", "ledger", "--wait").exits(2).says("terraform_data.accounts would be deleted",
		"furrow override ledger")
	s.run("furrow", "logs", "ledger", "-f").exits(2).says(
		"will be destroyed", "policy guardrails/no-deletes (mandatory): failed",
	)
	s.run("furrow", "approve", "ledger").exits(1).says("furrow override")
	id := s.runs("ledger")[0].ID
	s.ok("furrow", "override", "ledger", "--comment", "it has moved", "--wait")
	s.run("furrow", "get", "workspace", "ledger").exits(1)
	s.ok("furrow", "get", "run", id).says("overridden by admin: it has moved")
	s.ok("furrow", "delete", "policyset", "guardrails")
}

func TestCloudPolicyOverrideIsAlwaysAsked(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		s.apply(namePolicy("overridable: true, ")).exits(0)
		c := s.cloudDir(engine, "app", badConfig)
		plan := c.begin("plan")

		apply := c.begin("apply", "-auto-approve").awaitOutput("Only 'override' will be accepted")
		apply.says("terraform_data.bad will be created",
			"OPA Policy Evaluation", "Overall Result: FAILED", "Policy name: no-bad", "| "+badComplaint)
		equal(t, "what the run waits for", s.status("app").Reason, "NeedsOverride")
		apply.input("override\n").exits(0).says("Apply complete! Resources: 1 added").hides("open-sesame")
		plan.exits(1).says(badComplaint).hides("open-sesame", "Only 'override'")
	})
}

func TestSavedPlanIsNotAppliedPastAPolicy(t *testing.T) {
	oneEngine(t, "terraform", func(t *testing.T, engine string) {
		s := newServer(t)
		c := s.cloudDir(engine, "app", badConfig)
		c.do("plan", "-out=early")
		s.apply(namePolicy("overridable: true, ")).exits(0)
		c.try("apply", "early").exits(1).says("a mandatory policy set or run task changed")

		c.begin("plan", "-out=late").awaitOutput("Only 'override' will be accepted").input("no\n").exits(1)
		c.awaitRun(run.Discarded)
		equal(t, "the number of resources", s.status("app").State.Resources, 0)
	})
}

// remoteApp returns an initialised directory that reaches workspace app through the remote backend.
func (s *server) remoteApp(engine string) stockCLI {
	c := stockCLI{
		s.in("app").write(files{"main.tf": badConfig, "backend.tf": s.remoteBackend(`name = "app"`)}), s, engine,
		"app",
	}
	c.do("init")
	return c
}

// The remote backend knows nothing of stages, and reports success for a run that it cannot confirm.
func TestRemoteBackendLearnsOfPolicies(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		s.apply(namePolicy("")).exits(0)
		c := s.remoteApp(engine)
		c.try("apply", "-auto-approve").exits(1).says("policy names/no-bad (mandatory): failed", badComplaint)

		s.apply(namePolicy("overridable: true, ")).exits(0)
		apply := c.begin("apply", "-auto-approve").awaitOutput("furrow override run-")
		s.ok("furrow", "override", "app").says(badComplaint)
		apply.exits(0).says("Overridden by admin.", "Apply complete! Resources: 1 added")
	})
}

func TestBadPolicySetsAreRefused(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	s.apply(strings.Replace(
		namePolicy(""), "all: true", "projects: [nowhere]", 1,
	)).exits(1).says(`docs.yaml:5`, `no project "nowhere"`)
	s.apply(doc(
		"RunTask", "scan", "{scope: {all: true}, url: "+s.client.URL+"}",
	)).exits(1).says("docs.yaml:5", "loopback", "--allow-private-notifications")
	s.ok("furrow", "list", "runtasks").hides("scan")
}
