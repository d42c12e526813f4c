package reads

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/tree"
	"furrow/internal/testenv"
)

// example is a job whose root module is envs/prod. A shell stands for the engine.
type example struct {
	main string
	// files are the rest of the tree. Content that begins with "-> " makes a link.
	files map[string]string
	job   Job
	// does is run in the root module while the tracker records.
	does   string
	failed bool
	// touching and sparing are changes, with spaces between: +added, ~edited, @link added or given a new target.
	touching, sparing string
}

func provisioner(command string) string {
	return fmt.Sprintf("resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" {\n%s\n}\n}", command)
}

var examples = map[string]example{
	"root and local modules": {
		main: `module "a" { source = "../../modules/a" }`,
		files: map[string]string{
			"modules/a/main.tf.json": `{"module": {"b": {"source": "../current"}}}`,
			"modules/current":        "-> b", "modules/b/main.tofu": "", "modules/b/README.md": "", "modules/c/main.tf": "",
			"envs/prod/common.tf": "-> ../../shared/common.tf", "envs/dev/common.tf": "-> ../../shared/common.tf",
			"shared/common.tf": "", "envs/.opentofu-version": "",
		},
		job:  Job{VarFiles: []string{"../prod.tfvars"}, BackendFiles: []string{"prod.tfbackend"}},
		does: "ls . ../../modules/a ../../modules/b; cat *.tf",
		touching: `~envs/prod/main.tf +envs/prod/x.tf +envs/prod/x.auto.tfvars +envs/prod/terraform.tfvars.json
			+envs/prod/.terraform.lock.hcl +envs/prod.tfvars +envs/prod/prod.tfbackend +envs/prod/.opentofu-version
			~envs/.opentofu-version ~modules/b/main.tofu +modules/b/x.tf @modules/current ~shared/common.tf
			@envs/prod/common.tf +envs/prod/tests/a.tftest.hcl`,
		sparing: `+README.md +envs/prod/README.md ~modules/b/README.md +modules/a/x.auto.tfvars ~modules/c/main.tf
			+envs/prod/dev.tfvars +envs/prod/.x.tf +envs/prod/sub/x.tf +.opentofu-version @envs/dev/common.tf`,
	},
	"Terraform": {
		job:      Job{Binary: engine.Terraform},
		touching: "+.terraform-version +envs/prod/x.tf.json",
		sparing:  "+.opentofu-version +envs/prod/x.tofu",
	},
	"a missing module": {
		main: `module "a" { source = "../../modules/a" }`, failed: true,
		touching: "+modules/a/main.tf @modules", sparing: "+modules/b/main.tf",
	},
	"a missing root": {
		job: Job{Subdir: "envs/new"}, failed: true,
		touching: "@envs/new", sparing: "~envs/prod/main.tf",
	},
	"a computed path that is read": {
		main: `locals { a = file("../../conf/${md5("x")}.txt") }`,
		files: map[string]string{
			"conf/a.txt": "-> ../via/a.txt", "via": "-> real", "real/a.txt": "", "conf/b.txt": "", "other": "-> conf/b.txt",
		},
		does:     "cat ../../conf/a.txt",
		touching: "~real/a.txt @conf/a.txt @via", sparing: "~conf/b.txt +conf/c.txt @other",
	},
	"a computed path that a failed job may have lacked": {
		main: `locals { a = file("../../conf/${md5("x")}.txt") }`, failed: true,
		touching: "+conf/c.txt", sparing: "+conf/README.md +other/c.txt",
	},
	"files that are only looked for": {
		main: `variable "env" { default = "dev" }
			variable "key" {}
			locals {
			  a = fileexists("../../flags/${var.env}")
			  b = try(file("${path.module}/../../optional/${md5("x")}.json"), "")
			  c = fileexists("../../keys/${var.key}")
			  d = fileexists("link")
			}`,
		files:    map[string]string{"envs/prod/link": "-> ../../target", "optional/more": "-> ../elsewhere"},
		job:      Job{Vars: map[string]json.RawMessage{"env": []byte(`"prod"`), "key": []byte(`"hunter2"`)}},
		touching: "+flags/prod +optional/a/b.json +elsewhere/b.json +keys/any +target @envs/prod/link",
		sparing:  "+flags/dev ~flags/prod +optional/README.md +b.json",
	},
	"nothing known of a path": {
		main:     `locals { a = fileexists(jsondecode("x")) }`,
		touching: "+anything", sparing: "~anything",
	},
	"fileset": {
		main:     `locals { a = [fileset(path.module, "*.{yaml,yml}"), fileset("../../policies", "**/*.json")] }`,
		files:    map[string]string{"policies/a/x.json": ""},
		does:     "ls . ../../policies ../../policies/a",
		touching: "+envs/prod/a.yml +policies/b/y.json @policies/b",
		sparing:  "+envs/prod/README.md +envs/prod/sub/a.yml +policies/a/README.md ~policies/a/x.json",
	},
	"templates and downloaded modules": {
		main: `module "m" {
			  source = "example.com/a/b/c"
			  dir    = "../../given"
			}
			locals { a = templatefile("${md5("x")}.tftpl", { dir = "../../flags" }) }`,
		files: map[string]string{
			"envs/prod/a.tftpl":                         `${fileexists("${dir}/on")}`,
			"envs/prod/.terraform/modules/modules.json": `{"Modules": [{"Key": "m", "Dir": ".terraform/modules/m"}]}`,
			"envs/prod/.terraform/modules/m/main.tf": `variable "dir" {}
				locals { a = [fileexists("${var.dir}/x"), file("${path.module}/own")] }`,
		},
		does:     "cat a.tftpl",
		touching: "~envs/prod/a.tftpl +flags/on +given/x",
		sparing:  "+flags/off +given/y +envs/prod/.terraform/modules/m/own",
	},
	"an ordinary provisioner": {
		main:     provisioner(`command = "echo ${self.id} made > log; $HOME/bin/notify https://example.com/a/$X"`),
		does:     "echo > cache; cat cache",
		touching: "+envs/prod/sub/new",
		sparing:  "+README.md +envs/README.md +envs/dev/main.tf +modules/a/main.tf ~envs/prod/cache",
	},
	"a script at the top": {
		main:     provisioner(`command = "../../deploy.sh"`),
		files:    map[string]string{"deploy.sh": "#!/bin/sh\n# the docs\necho deployed\n", "docs/a.md": ""},
		touching: "~deploy.sh", sparing: "+docs/b.md +envs/dev/main.tf",
	},
	"a script that has not run": {
		main: `resource "terraform_data" "a" {
			  input = { tool = "${path.module}/../../tools/down.sh" }
			  provisioner "local-exec" {
			    when        = destroy
			    command     = join(" ", concat([self.input.tool], ["--data=../../data"]))
			    environment = { LIST = "../../lists/a" }
			  }
			}`,
		files: map[string]string{
			"tools/down.sh": `. "$(dirname "$0")/../lib/common.sh"; cat "$TOP/keys/$NAME.pem"; [ -f "$TOP/flags/x" ]`,
			"lib/common.sh": "test -f ../../deep/marker", "data/a/b": "", "keys/a.pem": "", "keys/README.md": "",
		},
		touching: "~tools/down.sh ~lib/common.sh +deep/marker ~data/a/b +lists/a ~keys/a.pem +keys/b.pem @flags",
		sparing:  "+README.md +docs/a.md ~keys/README.md +envs/dev/x.tf",
	},
	"what a script was seen to read": {
		main:     `data "external" "a" { program = ["tool"] }`,
		files:    map[string]string{"conf/a.env": "", "conf/b.env": "", "many/a": "", "alias": "-> conf"},
		does:     "cat ../../alias/a.env; ls ../../many",
		touching: "~conf/a.env +conf/a.local.env +many/b @alias", sparing: "~conf/b.env ~many/a +README.md",
	},
	"paths for providers": {
		main: `resource "local_file" "a" { filename = "../../out/a.txt" }
			data "archive_file" "a" { source_dir = "../../src" }
			provider "kubernetes" { config_path = "kubeconfig" }
			resource "aws_iam_role" "a" {
			  path = aws_x.y.path
			  tags = { Dir = path.cwd }
			}`,
		files:    map[string]string{"src/a/x.py": ""},
		touching: "+out/a.txt +src/a/y.py +envs/prod/kubeconfig", sparing: "+out/b.txt +README.md +envs/prod/README.md",
	},
	"a walk through a module": {
		main:     `module "a" { source = "../../modules/a" }`,
		files:    map[string]string{"modules/a/main.tf": ""},
		does:     "find ../../modules",
		touching: "+modules/a/README.md", sparing: "+envs/prod/README.md",
	},
}

func TestWhatAJobReads(t *testing.T) {
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			job := e.build(t)
			tracker := Track(job)
			stop := tracker.Record()
			cmd := exec.Command("sh", "-ec", e.does)
			cmd.Dir = filepath.Join(job.Tree, "envs/prod")
			testenv.Must(t, cmd.Run())
			stop()
			set := tracker.Finish(e.failed)
			for changes, want := range map[string]int{e.touching: 1, e.sparing: 0} {
				for text := range strings.FieldsSeq(changes) {
					if got := len(set.Affected([]tree.Change{changeOf(text)})); got != want {
						t.Errorf("%s touches the set %d times, want %d", text, got, want)
					}
				}
			}
			if lines := strings.Join(set.Lines(), "\n"); t.Failed() || strings.Contains(lines, "hunter2") {
				t.Errorf("the set is:\n%s", lines)
			}
		})
	}
}

func (e example) build(t *testing.T) Job {
	job := e.job
	job.Tree = t.TempDir()
	job.IsSecret = func(name, _ string) bool { return name == "key" }
	if job.Subdir == "" {
		job.Subdir, job.Root = "envs/prod", "envs/prod"
	}
	write := func(name, content string) {
		name = filepath.Join(job.Tree, name)
		testenv.Must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			testenv.Must(t, os.Symlink(target, name))
		} else {
			testenv.Must(t, os.WriteFile(name, []byte(content), 0o600))
		}
	}
	write("envs/prod/main.tf", e.main)
	for name, content := range e.files {
		write(name, content)
	}
	return job
}

func changeOf(text string) tree.Change {
	change := tree.Change{Path: text[1:], Kind: tree.Modified, Entry: tree.Entry{Kind: tree.File}}
	switch text[0] {
	case '+':
		change.Kind = tree.Added
	case '@':
		change.Entry.Kind = tree.Link
	}
	return change
}

func TestWhichScriptsMayLookAnywhere(t *testing.T) {
	for code, want := range map[string]bool{
		`cat "$(jq -r .path conf.json)"`:                   true,
		`F=$(cat pointer); [ ! -f "${F}" ] || exit`:        true,
		"while read -r name; do . $name; done < list":      true,
		"F=\x00\ntest -e $F":                               true,
		"echo \x00 > out; curl $(cat url)":                 false,
		`D=$(dirname "$0"); cd "$D"; cat "$1" $HOME/x`:     false,
		`T=$(mktemp); cat <<EOF > $T; F=../x; [ -f "$F" ]`: false,
	} {
		if got := looksAnywhere(code); got != want {
			t.Errorf("%q: %t", code, got)
		}
	}
}

func FuzzWordsOfAScript(f *testing.F) {
	f.Add(`cd "$(dirname "${BASH_SOURCE[0]}")/.." && cat ${A:-../x}/*.txt`)
	f.Fuzz(func(t *testing.T, script string) {
		for _, word := range wordsOf(script) {
			if _, err := filepath.Match(regionOf(word).name, "x"); err != nil || len(word) > tree.MaxPath {
				t.Errorf("the word %q is of no use: %v", word, err)
			}
		}
	})
}
