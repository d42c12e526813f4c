package tfmodule

import (
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
)

func TestProtections(t *testing.T) {
	lifecycle := func(name, argument string) string {
		return "resource \"x\" \"" + name + "\" {\n lifecycle { " + argument + " }\n}\n"
	}
	kept := lifecycle("a", "prevent_destroy = true")
	moved := func(from, to string) string { return "moved {\n from = " + from + "\n to = " + to + "\n}\n" }
	const local, remote = `module "m" { source = "../lib" }` + "\n", `module "m" { source = "git::x" }` + "\n"
	type files map[string]string
	for name, tc := range map[string]struct {
		files   files
		binary  engine.Binary
		address string
		want    run.ProtectionRule
	}{
		"an instance":   {files: files{"app/a.tf": kept}, address: `x.a["b].c"]`, want: run.PreventDestroy},
		"a longer name": {files: files{"app/a.tf": kept}, address: "x.ab"},
		"false":         {files: files{"app/a.tf": lifecycle("a", "prevent_destroy = false")}, address: "x.a"},
		"a string": {
			files:   files{"app/a.tf": lifecycle("a", `prevent_destroy = "true"`)},
			address: "x.a",
			want:    run.PreventDestroy,
		},
		"a variable": {
			files:   files{"app/a.tf": lifecycle("a", "prevent_destroy = var.prod")},
			address: "x.a",
			want:    run.MayProtect,
		},
		"JSON": {
			files:   files{"app/a.tf.json": `{"resource":{"x":{"a":{"lifecycle":{"prevent_destroy":true}}}}}`},
			address: "x.a",
			want:    run.PreventDestroy,
		},
		"overridden": {
			files:   files{"app/a.tf": kept, "app/override.tf": lifecycle("a", "prevent_destroy = false")},
			address: "x.a",
		},
		"the other engine's": {files: files{"app/a.tofu": kept}, binary: engine.Terraform, address: "x.a"},
		"another root's":     {files: files{"lib/a.tf": kept}, address: "x.a"},
		"a local module": {
			files:   files{"app/a.tf": local, "lib/a.tf": kept},
			address: "module.m[0].x.a",
			want:    run.PreventDestroy,
		},
		"not installed":      {files: files{"app/a.tf": remote}, address: "module.m.x.a", want: run.MayProtect},
		"beside that module": {files: files{"app/a.tf": remote}, address: "x.a"},
		"renamed twice": {
			files:   files{"app/a.tf": kept + moved("x.b", "x.a") + moved("x.c[0]", "x.b")},
			address: "x.c[0]",
			want:    run.PreventDestroy,
		},
		"a renamed module": {
			files:   files{"app/a.tf": local + moved("module.old", "module.m"), "lib/a.tf": kept},
			address: "module.old.x.a",
			want:    run.PreventDestroy,
		},
		"removed, by OpenTofu": {
			files:   files{"app/a.tf": "removed { from = module.m }"},
			address: "module.m.x.a",
			want:    run.ForgetOnly,
		},
		"removed, by Terraform": {
			files:   files{"app/a.tf": "removed { from = x.a }"},
			binary:  engine.Terraform,
			address: "x.a",
		},
		"destroy = false": {
			files:   files{"app/a.tf": lifecycle("a", "destroy = false")},
			address: "x.a",
			want:    run.ForgetOnly,
		},
		"a broken file": {
			files:   files{"app/a.tf": "resource {{ prevent_destroy"},
			address: "x.a",
			want:    run.MayProtect,
		},
		"a cycle": {files: files{"app/a.tf": local, "lib/a.tf": local + moved("x.a", "x.a")}, address: "x.a"},
		"installed": {files: files{
			"app/a.tf": remote, "app/.terraform/modules/m/a.tf": kept,
			"app/.terraform/modules/modules.json": `{"Modules":[{"Key":"m","Dir":".terraform/modules/m"}]}`,
		}, address: "module.m.x.a", want: run.PreventDestroy},
	} {
		tree := MemoryTree{}
		for path, content := range tc.files {
			tree[path] = []byte(content)
		}
		var got run.ProtectionRule
		for _, p := range Protections(tree, "app", tc.binary) {
			if p.Covers(tc.address) {
				got = p.Rule
			}
		}
		if got != tc.want {
			t.Errorf("%s: the rule is %q, want %q", name, got, tc.want)
		}
	}
}
