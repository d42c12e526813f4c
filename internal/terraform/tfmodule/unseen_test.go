package tfmodule

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/testenv"
)

const (
	outside  = ", whose path is not known to stay inside the tree"
	manifest = "app/.terraform/modules/modules.json"
)

// unseen scans a tree whose root module is app.
func unseen(t *testing.T, tree files, binary engine.Binary) string {
	t.Helper()
	dir := tree.write(t)
	cause, err := Unseen(dir, filepath.Join(dir, "app"), binary, []string{"module.m"})
	if err != nil {
		t.Fatal(err)
	}
	return cause
}

func TestUnseenExpressions(t *testing.T) {
	// HERE stands for the expression's place.
	cases := map[string]string{
		`[timestamp(), uuid(), bcrypt("a"), abspath("."), provider::local::direxists("/")]`: "",
		`"$${plantimestamp()}"`:                     "",
		`upper("a${true ? plantimestamp() : 1}")`:   "plantimestamp() HERE",
		`{ (core::plantimestamp()) = 1 }`:           "plantimestamp() HERE",
		`var.a[*].b[plantimestamp()]`:               "plantimestamp() HERE",
		`pathexpand("~")`:                           "pathexpand() HERE",
		`file("data/a.txt")`:                        "",
		`fileexists("${path.module}/absent/a")`:     "",
		`filemd5("${path.root}/data/a.txt")`:        "",
		`filesha1(("${path.cwd}/data/a.txt"))`:      "",
		`file("/etc/hostname")`:                     "file() HERE" + outside,
		`core::filebase64sha512("/etc/hostname")`:   "filebase64sha512() HERE" + outside,
		`file("~/a")`:                               "file() HERE" + outside,
		`file("${path.module}/../../a")`:            "file() HERE" + outside,
		`file("${path.root}${path.root}/../a")`:     "file() HERE" + outside,
		`file("${path.cwd}2/../../a")`:              "file() HERE" + outside,
		`file("linked/out/hostname")`:               "file() HERE" + outside,
		`file(var.a)`:                               "file() HERE" + outside,
		`file("${path.module}/${var.a}")`:           "file() HERE" + outside,
		`file(["/a"]...)`:                           "file() HERE" + outside,
		`[for path in var.a : file(path.module)]`:   "file() HERE" + outside,
		`fileset(path.module, "*.{tf,json}")`:       "",
		`fileset(path.module, "data/**")`:           "",
		`fileset("absent", "**")`:                   "",
		`fileset(path.module, "**")`:                "fileset() HERE" + outside,
		`fileset(path.module, "*/*/hostname")`:      "fileset() HERE" + outside,
		`fileset("linked", "out/*")`:                "fileset() HERE" + outside,
		`fileset("data", "../../../*")`:             "fileset() HERE" + outside,
		`fileset("data", "{.,a}./*")`:               "fileset() HERE" + outside,
		`fileset("data", var.a)`:                    "fileset() HERE" + outside,
		`templatefile("data/loop.tpl", {})`:         "",
		`templatefile("data/outer.tpl", {})`:        "file() at app/data/inner.tpl:2" + outside,
		`templatefile("data/broken.tpl", {})`:       "HCL that cannot be read at app/data/broken.tpl:1",
		`templatefile("data/deep.tpl", {})`:         "HCL that cannot be read at app/data/deep.tpl:1",
		`templatefile("absent", {})`:                "app/absent, which cannot be read inside the tree",
		`templatestring("$${a}", {})`:               "",
		`templatestring("$${plantimestamp()}", {})`: "plantimestamp() HERE",
		`templatestring(local.a, {})`:               "templatestring() HERE, whose template is not a constant",
	}
	for expr, want := range cases {
		quoted, _ := json.Marshal("${" + expr + "}")
		for name, src := range map[string]string{
			"app/main.tf":      "locals {\n  x = " + expr + "\n}\n",
			"app/main.tf.json": "{\"locals\": {\n\"x\": " + string(quoted) + "}}",
		} {
			got := unseen(t, files{
				name: src, "app/data/a.txt": "${plantimestamp()}", "app/linked/out": "-> /etc",
				"app/data/loop.tpl":   `${templatefile("data/loop.tpl", {})}`,
				"app/data/outer.tpl":  `%{ if a }${templatefile("data/inner.tpl", {})}%{ endif }`,
				"app/data/inner.tpl":  "path is the caller's to define\n${file(\"${path.module}/a\")}",
				"app/data/broken.tpl": "${a b}",
				"app/data/deep.tpl":   "${" + strings.Repeat("(", maxDepth) + "1" + strings.Repeat(")", maxDepth) + "}",
			}, engine.Tofu)
			if want := strings.Replace(want, "HERE", "at "+name+":2", 1); got != want {
				t.Errorf("%s in %s: got %q, want %q", expr, name, got, want)
			}
		}
	}
}

func TestUnseenBlocksAndModules(t *testing.T) {
	const readsFile = "locals { a = file(\"${path.module}/a\") }\n"
	calls := func(arguments, entry string) files {
		return files{
			"app/main.tf": "module \"m\" {\n" + arguments + "\n}", manifest: `{"Modules": [{"Key": "m", ` + entry + `}]}`,
			"lib/main.tf": readsFile, "app/.terraform/modules/m/main.tf": readsFile, "app/.terraform/modules/linked": "-> /etc",
		}
	}
	fetched := func(source string) files { return calls("", `"Dir": ".terraform/modules/m", "Source": "`+source+`"`) }
	const registered = `"Dir": ".terraform/modules/m", "Source": "example.test/a/b/c", "Version": "1.2.0"`
	const floats = "module.m at app/main.tf:1, which is not pinned to one version or commit"
	const escapes = "module.m at app/main.tf:1, which is not known to be inside the tree"
	cases := map[string]struct {
		tree files
		want string
	}{
		"remote state": {
			files{"app/main.tf": "check \"c\" {\n data \"terraform_remote_state\" \"a\" {}\n}"},
			"data.terraform_remote_state.a at app/main.tf:2",
		},
		"remote state, JSON": {
			files{"app/a.tf.json": `{"data": [{"terraform_remote_state": {"a": {}}}]}`},
			"data.terraform_remote_state.a at app/a.tf.json:1",
		},
		"ephemeral variable": {
			files{"app/main.tf": `variable "a" { ephemeral = true }`}, "ephemeral variable a at app/main.tf:1",
		},
		"lasting variable":   {files{"app/main.tf": `variable "a" { ephemeral = false }`}, ""},
		"ephemeral resource": {files{"app/main.tf": `ephemeral "a_b" "c" {}`}, "ephemeral.a_b.c at app/main.tf:1"},
		"encryption":         {files{"app/main.tf": "terraform {\n encryption {}\n}"}, "state encryption at app/main.tf:2"},
		"syntax error":       {files{"app/main.tf": "\nlocals { a = }"}, "HCL that cannot be read at app/main.tf:2"},
		"first in a file": {
			files{"app/main.tf": "locals {\n z = pathexpand(1)\n a = plantimestamp()\n}"},
			"pathexpand() at app/main.tf:2",
		},
		"address in JSON": {
			files{"app/a.tf.json": `{"import": {"to": "a.b[file(\"/a\")]"}}`}, "file() at app/a.tf.json:1" + outside,
		},
		"iterator": {
			files{"app/main.tf": "resource \"a\" \"b\" {\n dynamic \"path\" {\n a = file(path.root)\n}\n}"},
			"file() at app/main.tf:3" + outside,
		},
		"link inside": {
			files{"app/main.tf": "-> ../shared", "shared": "locals { a = plantimestamp() }"},
			"plantimestamp() at app/main.tf:1",
		},
		"link outside": {files{"app/main.tf": "-> /etc/hostname"}, "app/main.tf, which cannot be read inside the tree"},
		"variables outside": {
			files{"app/a.auto.tfvars": "-> /etc/hostname"}, "app/a.auto.tfvars, which cannot be read inside the tree",
		},
		"writer alone": {files{"app/main.tf": `data "external" "e" {}`}, ""},
		"reader alone": {files{"app/main.tf": readsFile + `data "aws_region" "r" {}`}, ""},
		"writer and reader": {
			files{"app/main.tf": readsFile + `data "external" "e" {}`},
			"file() at app/main.tf:1 may read what data.external.e at app/main.tf:2 writes during the plan",
		},
		"writing resource": {
			files{"app/main.tf": readsFile + `resource "archive_file" "z" {}`},
			"file() at app/main.tf:1 may read what archive_file.z at app/main.tf:2 writes during the plan",
		},
		"local command": {
			files{"app/main.tf": readsFile + `data "local_command" "c" {}`},
			"file() at app/main.tf:1 may read what data.local_command.c at app/main.tf:2 writes during the plan",
		},
		"sibling module": {calls("", `"Dir": "../lib", "Source": "../lib"`), ""},
		"module outside": {calls("", `"Dir": "../..", "Source": "../.."`), escapes},
		"linked module":  {calls("", `"Dir": ".terraform/modules/linked", "Source": "file:///etc"`), escapes},
		"not installed":  {files{"app/main.tf": `module "m" {}`}, "module.m at app/main.tf:1, which is not installed"},
		"exact version":  {calls(`version = "1.2.0"`, registered), ""},
		"version range":  {calls(`version = "~> 1.2"`, registered), floats},
		"any version":    {calls("", registered), floats},
		"commit":         {fetched("git::https://example.test/a.git?ref=" + strings.Repeat("a1", 20)), ""},
		"release tag":    {fetched("git::https://example.test/a.git?depth=1&ref=v1.2.3"), ""},
		"release branch": {fetched("git::https://example.test/a.git?ref=release/1.2.0"), floats},
		"branch":         {fetched("git::https://example.test/a.git?ref=main"), floats},
		"archive":        {fetched("https://example.test/a.zip"), floats},
	}
	for name, c := range cases {
		if got := unseen(t, c.tree, engine.Tofu); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// The engines' own manifests lead to a nested module, and their plans leave the impure functions unknown.
func TestUnseenAgreesWithTheEngines(t *testing.T) {
	for binary, want := range map[engine.Binary]string{
		engine.Terraform: "",
		engine.Tofu:      "plantimestamp() at lib/inner/main.tofu:1",
	} {
		tree := files{
			"app/main.tf": `module "outer" { source = "../lib" }
				output "time" { value = timestamp() }
				output "uuid" { value = uuid() }
				output "hash" { value = bcrypt("a", 4) }
				output "template" { value = templatefile("time.tpl", {}) }`,
			"app/time.tpl":        "${timestamp()}",
			"lib/main.tf":         `module "inner" { source = "./inner" }`,
			"lib/inner/main.tf":   `locals { a = file("${path.module}/main.tf") }`,
			"lib/inner/main.tofu": `locals { a = plantimestamp() }`,
		}.write(t)
		cmd := exec.Command("sh", "-c", `"$0" init && "$0" plan -no-color`, testenv.Program(t, string(binary)))
		cmd.Dir, cmd.Env = filepath.Join(tree, "app"), testenv.Environ(t)
		output, err := cmd.CombinedOutput()
		if err != nil || strings.Count(string(output), "= (known after apply)") != 4 {
			t.Fatalf("%s: want four unknown outputs: %v\n%s", binary, err, output)
		}
		if got, err := Unseen(tree, "app", binary, nil); got != want || err != nil {
			t.Errorf("%s: got %q, %v, want %q", binary, got, err, want)
		}
	}
}

// No other file hides an unseen input.
func FuzzUnseen(f *testing.F) {
	f.Add(`locals { a = templatefile("a.tf", fileset(path.cwd, "{a,b}/**")) }`)
	f.Add(`{"locals": {"a": "${templatestring(\"$${file(path.root)}\", {})}", "b": "a[file()]"}}`)
	f.Fuzz(func(t *testing.T, src string) {
		for _, name := range []string{"app/a.tf", "app/a.tf.json"} {
			if unseen(t, files{name: " " + src, "app/z.tf": "locals { z = plantimestamp() }"}, engine.Tofu) == "" {
				t.Errorf("%s hid plantimestamp()", name)
			}
		}
	})
}
