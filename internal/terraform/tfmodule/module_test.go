package tfmodule

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/testenv"
)

type files map[string]string

func (f files) write(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			err = os.Symlink(target, path)
		} else {
			err = os.WriteFile(path, []byte(content), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func load(t *testing.T, dir string, binary engine.Binary) *Module {
	t.Helper()
	m, err := Load(dir, binary)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func runEngine(t *testing.T, binary engine.Binary, dir string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, string(binary)), args...)
	cmd.Dir, cmd.Env = dir, testenv.Environ(t)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

const (
	met       = `terraform { required_version = ">= 1.6" }`
	unmet     = `terraform { required_version = "< 1.2" }`
	metJSON   = `{"terraform": {"required_version": ">= 1.6"}}`
	unmetJSON = `{"terraform": [{"required_version": "< 1.2"}]}`
)

func call(source string) string { return `module "m" { source = "` + source + `" }` }

func TestRequiredVersionsAreThoseTheEnginesEnforce(t *testing.T) {
	for name, c := range map[string]struct {
		files           files
		tofu, terraform bool // whether the engine is refused
	}{
		"files that are not loaded": {files: files{
			"main.tf": met + "\n# " + unmet, "examples/main.tf": unmet, ".hidden.tf": unmet, "a.tf~": unmet,
			"#a.tf#": unmet, "a.tf.bak": unmet, "A.TF": unmet, "dir.tf/main.tf": unmet, "a.json": unmetJSON,
		}},
		"json":        {files{"main.tf": met, "v.tf.json": unmetJSON}, true, true},
		"linked file": {files{"v.tf": "-> x/y", "x/y": unmet}, true, true},
		"grandchild":  {files{"main.tf": call("./a"), "a/main.tf": call("../b"), "b/main.tf": unmet}, true, true},
		"through a link": {
			files{"main.tf": call("./l"), "l": "-> x/a", "x/a/main.tf": call("../b"), "x/b/main.tf": unmet, "b/main.tf": met},
			true, true,
		},
		"override":             {files: files{"z.tf": unmet, "override.tf": met}},
		"last override":        {files{"main.tf": met, "override.tf": met, "z_override.tf.json": unmetJSON}, true, true},
		"silent override":      {files{"main.tf": unmet, "override.tf": "terraform {}"}, true, true},
		"not an override":      {files{"main.tf": unmet, "zoverride.tf": met}, true, true},
		"override spares kids": {files{"main.tf": call("./a"), "override.tf": met, "a/main.tf": unmet}, true, true},
		"overridden source": {
			files: files{"main.tf": call("./a"), "override.tf": call("./b"), "a/main.tf": unmet, "b/main.tf": met},
		},
		"tofu hides tf":        {files{"v.tf": unmet, "v.tofu": met}, false, true},
		"tofu alone":           {files{"main.tf": met, "v.tofu.json": unmetJSON}, true, false},
		"tofu json hides json": {files{"v.tf.json": unmetJSON, "v.tofu.json": metJSON}, false, true},
		"tofu spares json":     {files{"v.tf.json": unmetJSON, "v.tofu": met}, true, true},
		"tofu override":        {files{"main.tf": unmet, "a_override.tofu": met}, false, true},
	} {
		for binary, want := range map[engine.Binary]bool{engine.Tofu: c.tofu, engine.Terraform: c.terraform} {
			t.Run(name+"/"+string(binary), func(t *testing.T) {
				t.Parallel()
				dir := c.files.write(t)
				required := load(t, dir, binary).RequiredVersions
				if got := slices.ContainsFunc(required, func(q engine.Requirement) bool {
					return q.Constraint == "< 1.2"
				}); got != want {
					t.Errorf("Load gives %v; want refused = %t", required, want)
				}
				out, err := runEngine(t, binary, dir, "init", "-no-color")
				if (err != nil) != want || strings.Contains(out, "Core version") != want {
					t.Errorf("init: %v; want refused = %t\n%s", err, want, out)
				}
			})
		}
	}
}

func TestVariablesAreReadAsTheEnginesReadThem(t *testing.T) {
	module := files{
		"main.tf": `
variable "untyped" {}
variable "text" { type = string }
variable "anything" { type = any }
variable "retyped" {
  type      = string
  sensitive = true
}
variable "unmasked" { sensitive = true }
variable "quoted" { sensitive = "true" }
variable "fleeting" { ephemeral = true }
`,
		"override.tf": "variable \"retyped\" { type = list(string) }\nvariable \"unmasked\" { sensitive = false }",
		"more.tf.json": `{"variable": {"json_text": {"type": "string", "sensitive": true}, "json_list": {"type": ` +
			`"list(string)"}}}`,
	}
	want := map[string]Variable{
		"untyped": {Literal: true}, "text": {Literal: true}, "anything": {}, "retyped": {Sensitive: true},
		"unmasked": {Literal: true}, "quoted": {Literal: true, Sensitive: true}, "fleeting": {Literal: true, Ephemeral: true},
		"json_text": {Literal: true, Sensitive: true}, "json_list": {},
	}
	for _, binary := range []engine.Binary{engine.Tofu, engine.Terraform} {
		dir := module.write(t)
		if got := load(t, dir, binary).Variables; !maps.Equal(got, want) {
			t.Errorf("%s: got %v\nwant %v", binary, got, want)
		}
		// The engine says what it made of each variable. An output cannot depend on an ephemeral one.
		args := []string{"apply", "-auto-approve", "-no-color"}
		var outputs string
		for name, v := range want {
			args = append(args, "-var", name+`=["a"]`)
			if !v.Ephemeral {
				outputs += strings.ReplaceAll(`output "N" { value = {`+
					` Sensitive = issensitive(var.N), Literal = can(tostring(nonsensitive(sensitive(var.N)))) } }`+"\n", "N", name)
			}
		}
		if err := os.WriteFile(filepath.Join(dir, "outputs.tf"), []byte(outputs), 0o644); err != nil {
			t.Fatal(err)
		}
		if out, err := runEngine(t, binary, dir, args...); err != nil {
			t.Fatalf("%s: %v\n%s", binary, err, out)
		}
		out, err := runEngine(t, binary, dir, "output", "-json")
		var seen map[string]struct{ Value Variable }
		if err != nil || json.Unmarshal([]byte(out), &seen) != nil || len(seen) != len(want)-1 {
			t.Fatalf("%s: %v\n%s", binary, err, out)
		}
		for name, output := range seen {
			if output.Value != want[name] {
				t.Errorf("%s takes %s as %+v, want %+v", binary, name, output.Value, want[name])
			}
		}
	}
}

func TestLoadFollowsLocalCallsOnly(t *testing.T) {
	tree := files{
		"app/main.tf": call("../base") + `
module "remote" { source = "example/network/aws" }
module "missing" { source = "./gone" }
terraform {
  encryption {}
}`,
		"app/example/network/aws/main.tf": unmet,
		"app/v.tofu":                      "language {\n  compatible_with { opentofu = \">= 1.12\" }\n}",
		"base/main.tf":                    "variable \"inner\" {}\n" + met + "\n" + call("../app"),
	}.write(t)
	m := load(t, filepath.Join(tree, "app"), engine.Tofu)
	want := []engine.Requirement{
		{Constraint: ">= 1.12", File: "v.tofu", Line: 2},
		{Constraint: ">= 1.6", File: "../base/main.tf", Line: 2, IgnoredFrom: "1.12.0"},
	}
	if !slices.Equal(m.RequiredVersions, want) || !slices.Equal(m.LocalModules, []string{filepath.Join(tree, "base")}) ||
		!m.Encrypted || len(m.Variables) != 0 {
		t.Errorf("got %+v", m)
	}
	if load(t, filepath.Join(tree, "examples", "..", "app", "example"), engine.Tofu).Encrypted {
		t.Error("an empty module is encrypted")
	}
}

func TestLoadLeavesInvalidFilesToTheEngine(t *testing.T) {
	dir := files{
		"a.tf":      "variable \"kept\" { sensitive = true }\nresource \"x\" {{{",
		"b.tf.json": "{",
		"c.tf":      "-> nowhere",
		"d.tf":      "terraform { required_version = var.v }\nvariable {}\nmodule \"m\" { source = null }",
		"e.tf":      met,
	}.write(t)
	if m := load(t, dir, engine.Terraform); !m.Variables["kept"].Sensitive || len(m.RequiredVersions) != 1 {
		t.Errorf("got %+v", m)
	}
	if err := load(t, dir, engine.Terraform).Invalid; err == nil || !strings.HasPrefix(err.Error(), "a.tf:2:") {
		t.Errorf("the first syntax error is %v", err)
	}
	if err := load(t, files{"a.tf": "{", "a.tofu": ""}.write(t), engine.Tofu).Invalid; err != nil {
		t.Errorf("a file that is not loaded gave %v", err)
	}
	if _, err := Load(filepath.Join(dir, "absent"), engine.Tofu); err == nil {
		t.Error("loaded a directory that does not exist")
	}
}
