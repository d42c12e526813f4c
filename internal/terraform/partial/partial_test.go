package partial

import (
	"fmt"
	"strings"
	"testing"
)

const declarations = `
variable "env" { default = "dev" }
variable "secret" {
  default   = "hunter2"
  sensitive = true
}
variable "required" {}
variable "apps" {
  type    = map(object({ conf = optional(string, "../default.yaml"), port = number }))
  default = { web = { conf = "web.yaml", port = 80 }, db = { port = 5432 } }
}
locals {
  dir   = "${path.module}/../conf"
  names = ["a", "b"]
  loop  = "x${local.loop}"
}
resource "null_resource" "n" {
  count    = 1
  triggers = { script = "run.sh", other = "other" }
}
`

func configOf(t testing.TB, files map[string]string) *Config {
	config := &Config{}
	for name, src := range files {
		file, err := Parse(name, []byte(src))
		if err != nil {
			t.Fatal(err)
		}
		config.Add(file)
	}
	return config
}

func shown(texts []string) string { return strings.ReplaceAll(strings.Join(texts, " "), Unknown, "?") }

func TestWhatIsKnownOfAnExpression(t *testing.T) {
	for expr, want := range map[string]string{
		`"${local.dir}/${var.env}.yaml"`:               "./../conf/prod.yaml",
		`"${local.dir}/${var.required}.yaml"`:          "./../conf/?.yaml",
		`"keys/${var.secret}"`:                         "keys/?",
		`var.required ? "a" : null`:                    "a",
		`local.names[1]`:                               "b",
		`local.names[count.index]`:                     "a b",
		`sort(local.names)[1]`:                         "a b",
		`[for name in local.names : "${name}.txt"]`:    "a.txt b.txt",
		`{ for k, v in var.apps : k => v.conf }["db"]`: "../default.yaml web.yaml",
		`keys(var.apps)`:                               "db web",
		`each.key`:                                     "db web",
		`each.value.port`:                              "5432 80",
		`lookup({ a = "x" }, "b", "y")`:                "y",
		`format("%s/%s", "a", upper(var.env))`:         "a/PROD",
		`format("%03d", 1)`:                            "?",
		`join("/", ["a", terraform.workspace])`:        "a/blue",
		`abspath(local.dir)`:                           "/tree/conf",
		`fileset("x", "conf/**/app-*.json")`:           "conf/?.json",
		`null_resource.n[0].triggers.script`:           "run.sh",
		`null_resource.n[0].id`:                        "?",
		`jsondecode("{}").a`:                           "?",
		`module.child.out`:                             "../child/prod",
	} {
		config := configOf(t, map[string]string{"main.tf": declarations + fmt.Sprintf(`
module "child" { in = var.env }
resource "x" "x" {
  for_each = var.apps
  value    = %s
}`, expr)})
		given, _ := ParseValues("x.tfvars.json", []byte(`{"env": "prod"}`))
		root := NewRoot(config, Root{Cwd: "/tree/app", Workspaces: []string{"blue"}, Values: given.Arguments})
		root.Call(config.byAddress["module.child"], configOf(t, map[string]string{"main.tf.json": `{
			"variable": {"in": {"type": "string"}},
			"output": [{"out": {"value": "${path.module}/${var.in}"}}]}`}), "../child")
		block := config.byAddress["resource.x.x"]
		if got := shown(root.Scope(block).Texts(block.Arguments["value"]...)); got != want {
			t.Errorf("%s gives %q, want %q", expr, got, want)
		}
	}
}

func TestTooManyTextsKeepOnlyAStartThatBoundsThem(t *testing.T) {
	var texts []string
	for i := range maxTexts + 1 {
		texts = append(texts, fmt.Sprint("conf/", i))
	}
	if got := shown(union(texts)); got != "conf/?" {
		t.Errorf("got %q", got)
	}
	if got := shown(union(texts, []string{"conf/../x"})); got != "?" {
		t.Errorf("with a step upwards, got %q", got)
	}
}

func FuzzEvaluationEnds(f *testing.F) {
	f.Add(declarations, false)
	f.Add(`{"locals": {"a": "${[for x in local.a : file(x)]}"}, "resource": {"a": {"b": {"dynamic": {"c": []}}}}}`, true)
	f.Add(`locals { a = [for x in`, false)
	f.Fuzz(func(t *testing.T, src string, isJSON bool) {
		name := "main.tf"
		if isJSON {
			name += ".json"
		}
		file, _ := Parse(name, []byte(src))
		config := &Config{}
		config.Add(file)
		root := NewRoot(config, Root{Cwd: "/"})
		for _, block := range config.Blocks {
			scope := root.Scope(block)
			for _, definitions := range block.Arguments {
				if texts := scope.Texts(definitions...); len(texts) > maxTexts {
					t.Errorf("%d texts", len(texts))
				}
			}
			for _, call := range scope.Calls(block) {
				call.Scope.Mentions(call.Args...)
			}
		}
	})
}
