package manifest

import "testing"

const denyNothing = "package p\n\ndeny := []\n"

func TestPolicySetFromADirectoryAsHCPTerraformKeepsIt(t *testing.T) {
	enter(t, files{
		"infra/f.yaml": native("PolicySet", "s") + "spec: {scope: {all: true}, files: [../policies]}\n",
		"policies/policies.hcl": "policy \"a\" {\n  query = \"data.p.deny\"\n}\npolicy \"b\" {\n  query = \"p.deny\"\n" +
			"  enforcement_level = \"mandatory\"\n}\n",
		"policies/lib/p.rego":       denyNothing,
		"policies/lib/p_test.rego":  "not read",
		"policies/.git/hidden.rego": "not read",
		"policies/README.md":        "not read",
	})
	wantJSON(
		t, load(t, "infra").Documents.PolicySets[0].Spec,
		`{"scope":{"all":true},"policies":[{"name":"a","query":"data.p.deny","enforcement":"advisory"},`+
			`{"name":"b","query":"p.deny","enforcement":"mandatory"}],"modules":{"../policies/lib/p.rego":"package `+
			`p\n\ndeny := []\n"}}`,
	)

	for want, tree := range map[string]files{
		"policies/lib/p.rego:3: undefined function nope": {"policies/lib/p.rego": "package p\n\ndeny := nope(1)\n"},
		"policies/policies.hcl:2: policy a: no module defines": {
			"policies/lib/p.rego":   denyNothing,
			"policies/policies.hcl": "policy \"a\" {\n  query = \"data.q.deny\"\n}\n",
		},
		"policies/policies.hcl:1: Missing required argument": {"policies/policies.hcl": "policy \"a\" {\n}\n"},
	} {
		write(t, files{"policies/policies.hcl": "policy \"a\" {\n  query = \"data.p.deny\"\n}\n"})
		write(t, tree)
		wantLines(t, refusal(t, "infra"), want)
	}
	write(t, files{"policies/policies.hcl": "", "policies/cost.sentinel": "main = rule { true }"})
	wantLines(t, refusal(t, "infra"), "policies/cost.sentinel: Sentinel is proprietary")
}

func TestPolicySetAndRunTaskRefusals(t *testing.T) {
	set := func(policy, more string) string {
		return native("PolicySet", "s") + "spec:\n  scope: {all: true}\n  policies: [{name: a, " + policy + "}]\n" + more
	}
	const query, module = "query: data.p.deny", "  modules:\n    p.rego: |\n      package p\n      deny := []\n"
	task := func(fields string) string {
		return native("RunTask", "t") + "spec: {url: 'https://scan.example/x', " + fields + "}\n"
	}
	testRefusals(t, [][2]string{
		{
			set(query, module+"      x := http.send({})\n"),
			"f.yaml:11: spec.modules.p.rego: invalid Rego on its line 3: http.send is not available",
		},
		{set("query: data.p.denny", module), "f.yaml:6: policy a: no module defines the rule data.p.denny"},
		{set("query: 'count(data.p.deny)'", module), `f.yaml:6: policy a: "count(data.p.deny)" is not the name of a rule`},
		{
			set(query+", enforcement: soft-mandatory", module),
			"f.yaml:6: spec.policies.0.enforcement: soft-mandatory is a level of Sentinel",
		},
		{
			set(query, "  kind: sentinel\n"),
			"f.yaml:7: spec.kind: Sentinel is proprietary, and Furrow cannot run it; " +
				"write the policy in Rego, or call a service that runs it from a RunTask",
		},
		{set(query, "  files: [gone]\n"), "f.yaml:7: spec.files.0: gone "},
		{set(query, module+"  timeout: 1h\n"), "f.yaml:11: spec.timeout: give a time from 1s to 5m"},
		{task("stages: [post_plan]"), "f.yaml:4: spec: say where it applies"},
		{task("scope: {all: true, workspaces: [a]}"), "f.yaml:4: spec.scope.all: all: true leaves nothing"},
		{
			task("scope: {all: true}, stages: [post-plan]"),
			`f.yaml:4: spec.stages.0: "post-plan" is unknown; use one of pre_plan`,
		},
		{
			task("scope: {all: true}, stages: [post_apply], enforcement: mandatory"),
			"f.yaml:4: spec.enforcement: nothing is left to stop",
		},
	})
}
