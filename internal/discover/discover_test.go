package discover

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/testenv"
)

// files are contents by path. A content that begins with "-> " is a link's target.
type files map[string]string

func write(t testing.TB, tree files) string {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	for name, content := range tree {
		file := filepath.Join(top, name)
		testenv.Must(t, os.MkdirAll(filepath.Dir(file), 0o755))
		if target, link := strings.CutPrefix(content, "-> "); link {
			testenv.Must(t, os.Symlink(target, file))
		} else {
			testenv.Must(t, os.WriteFile(file, []byte(content), 0o600))
		}
	}
	return top
}

func run(t testing.TB, options Options) *Result {
	t.Helper()
	result, err := Run(t.Context(), options)
	testenv.Must(t, err)
	return result
}

func own(kind string, arguments ...string) string {
	return fmt.Sprintf("terraform {\n backend %q {\n%s\n }\n}\n", kind, strings.Join(arguments, "\n"))
}

func s3(key string) string { return own("s3", `bucket = "b"`, `key = "`+key+`"`) }

func reads(name, key string, more ...string) string {
	return fmt.Sprintf("data \"terraform_remote_state\" %q {\n backend = \"s3\"\n"+
		" config = {bucket = \"b\", key = \"%s\", region = data.x.y.z}\n%s\n}\n", name, key, strings.Join(more, "\n"))
}

func calls(source string, more ...string) string {
	return fmt.Sprintf("module \"m\" {\n source = %q\n%s\n}\n", source, strings.Join(more, "\n"))
}

// summary gives a line to each workspace: its name, and the fields that are not the same for nearly all.
func summary(t *testing.T, result *Result) (lines []string) {
	for _, w := range result.Workspaces {
		if w.Spec.Policy != workspace.Observe {
			t.Errorf("%s has the policy %q", w.Name, w.Spec.Policy)
		}
		spec := w.Spec
		spec.Source, spec.Policy, spec.Backend = "", "", ""
		text, err := json.Marshal(spec)
		testenv.Must(t, err)
		line := w.Name + " " + strings.ReplaceAll(string(text[1:len(text)-1]), `"`, "")
		if w.Withheld {
			line = "# " + line
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

type example struct {
	files   files
	options Options
	want    []string
	// notes are the beginnings of all the notes, in order.
	notes []string
}

func check(t *testing.T, examples map[string]example) {
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			e.options.Dir = write(t, e.files)
			result := run(t, e.options)
			if got := summary(t, result); !slices.Equal(got, e.want) {
				t.Errorf("the workspaces are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(e.want, "\n"))
			}
			begins := func(n Note, want string) bool { return strings.HasPrefix(n.String(), want) }
			if !slices.EqualFunc(result.Notes, e.notes, begins) {
				t.Errorf("the notes are\n%q\nwant\n%q", result.Notes, e.notes)
			}
		})
	}
}

func TestRootsAreToldFromSharedModulesExamplesAndTests(t *testing.T) {
	check(t, map[string]example{
		"calls": {
			files: files{
				"app/main.tf":          s3("app") + calls("../modules/a"),
				"modules/a/main.tf":    calls("./inner"),
				"modules/a/inner/x.tf": "",
				"pins/main.tf.json": `{"terraform": {"backend": {"s3": {"bucket": "b", "key": "pins"}}},
					"module": {"m": {"source": "git::https://git.example/infra.git//modules/b?ref=v1"}}}`,
				"modules/b/main.tf":                  "",
				"modules/c/main.tf":                  "",
				"modules/c/examples/basic/main.tf":   s3("example") + calls("../.."),
				"modules/a/test/main.tf":             calls(".."),
				"app/tests/setup/main.tf":            calls("../.."),
				"app/.terraform/modules/vpc/main.tf": "",
				"app/common.tf":                      "-> ../include/common.tf",
				"include/common.tf":                  "",
			},
			want: []string{"app", "pins"},
		},
		"an environment named test": {
			files: files{
				"envs/test/app/main.tf": s3("a"), "shop/test/main.tf": s3("b"), "shop/prod/main.tf": s3("c"),
				"envs/test/app/examples/main.tf": "",
			},
			want: []string{"envs.test.app", "shop.prod", "shop.test"},
		},
		"in doubt": {
			files: files{
				"main.tf": s3("top") + calls("./both"), "both/main.tf": s3("both"), "unused/main.tf": "",
				"templates/app/main.tf": s3("$app_name"), "broken/main.tf": s3("broken") + "\nlocals { a = = 1 }",
			},
			want: []string{"broken", "root", "unused"},
			notes: []string{
				"both/main.tf:2: This module has a backend, but main.tf:7 calls it", "broken/main.tf:8:14: Invalid expression",
				"templates/app/main.tf:2: The backend has a placeholder", "unused: No module calls this one",
			},
		},
		"terragrunt": {
			files: files{
				"live/a/terragrunt.hcl": "terraform {\n source = \"../..//modules/a\"\n}", "modules/a/main.tf": "",
				"live/b/terragrunt.hcl": `terraform { source = "${get_repo_root()}/modules//b" }`, "modules/b/main.tf": "",
				"live/c/terragrunt.hcl": "", "live/c/main.tf": own("s3"),
			},
			notes: []string{
				"live/a/terragrunt.hcl: Terragrunt", "live/b/terragrunt.hcl: Terragrunt", "live/c/terragrunt.hcl: Terragrunt",
			},
		},
	})
}

func TestEachEnvironmentGetsAStateOfItsOwn(t *testing.T) {
	const variable = `variable "env" {}` + "\n"
	check(t, map[string]example{
		"backend files": {
			files: files{
				"backend.hcl": `bucket = "b"`, "app/main.tf": own("s3", `key = ""`) + variable,
				"app/env/common.tfvars": "", "app/terraform.tfvars": "", "app/x.auto.tfvars": "",
				"app/env/dev.tfvars": `env = "d"`, "app/env/dev.s3.tfbackend": `key = "dev"`,
				"app/env/prod/terraform.tfvars": "\ufeffenv = \"p\"\r\n", "app/backend-prod.tfvars": `key = "prod"`,
				"app/secrets.tfvars": "",
			},
			want: []string{
				"app--dev varFiles:[env/common.tfvars,env/dev.tfvars],backendConfigFiles:[../backend.hcl,env/dev.s3.tfbackend]",
				"app--prod varFiles:[env/common.tfvars,env/prod/terraform.tfvars]," +
					"backendConfigFiles:[../backend.hcl,backend-prod.tfvars]",
			},
			notes: []string{"app/secrets.tfvars: No workspace is given this file"},
		},
		"CLI workspaces": {
			files: files{
				"a/main.tf": s3("a") + `output "w" { value = terraform.workspace }`, "a/dev.tfvars": "", "a/default.tfvars": "",
				"b/main.tf": s3("b") + "# not terraform.workspace", "b/dev.tfvars": "", "b/prod.tfvars.json": "{}",
				"c/main.tf": s3("c"), "c/prod.tfvars": "",
			},
			want: []string{
				"a--dev varFiles:[default.tfvars,dev.tfvars],terraformWorkspace:dev",
				"b--dev varFiles:[dev.tfvars],terraformWorkspace:dev",
				"b--prod varFiles:[prod.tfvars.json],terraformWorkspace:prod", "c--prod varFiles:[prod.tfvars]",
			},
			notes: []string{"b/main.tf:2: The environments have one backend"},
		},
		"a variable in the key": {
			files: files{"a/main.tf": s3("${var.env}/a") + variable, "a/x.tfvars": `env = "x"`, "a/y.tfvars": `env = "y"`},
			want:  []string{"a--x varFiles:[x.tfvars]", "a--y varFiles:[y.tfvars]"},
		},
		"files apart from the roots": {
			files: files{
				"roots/vpc/main.tf": s3("vpc") + variable, "vars/prod/vpc.tfvars": "", "vars/prod/common.tfvars": `env = "p"`,
				"roots/db/main.tf": s3("db") + variable, "vars/dev.tfvars": `env = "d"`,
				"roots/dns/main.tf": s3("dns") + variable + `variable "zone" {}`, "roots/dns/terraform.tfvars": `env = "d"`,
			},
			want: []string{
				"roots.db--dev varFiles:[../../vars/dev.tfvars]", "roots.dns",
				"roots.vpc--prod varFiles:[../../vars/prod/common.tfvars,../../vars/prod/vpc.tfvars]",
			},
			notes: []string{"roots/dns: No file gives a value for zone."},
		},
		"one state, or no key": {
			files: files{
				"a/main.tf": s3("same"), "b/main.tf": s3("same"),
				"c/main.tf": own("s3", `bucket = "b"`), "c/x.tfvars": "", "c/y.tfvars": "",
				"d/main.tf": own("s3", `bucket = "b"`), "d/x.tfbackend": `key = "d"`, "d/y.tfbackend": `key = "d"`,
			},
			want: []string{
				"# a", "# b", "c--x varFiles:[x.tfvars]", "c--y varFiles:[y.tfvars]",
				"# d--x backendConfigFiles:[x.tfbackend]", "# d--y backendConfigFiles:[y.tfbackend]",
			},
			notes: []string{
				"a/main.tf:2: a would share the state s3://b/same with b", "b/main.tf:2: b would share",
				"c/main.tf:2: The s3 backend lacks key", "d/main.tf:2: d--x would share", "d/main.tf:2: d--y would share",
			},
		},
		"a list of states": {
			files: files{
				"a/main.tf": own("s3", `bucket = "b"`, `key = "tf"`, `workspace_key_prefix = "a"`),
				"b/main.tf": own("s3", `bucket = "b"`, `key = "tf"`, `workspace_key_prefix = "b"`),
				"g/main.tf": own("gcs", `bucket = "b"`, `prefix = "g"`),
			},
			options: Options{StateObjects: []string{"a/dev/tf", "a/dev/x/tf", "tf", "g/default.tfstate", "g/qa.tfstate"}},
			want:    []string{"a--dev terraformWorkspace:dev", "b", "g", "g--qa terraformWorkspace:qa"},
			notes:   []string{"b/main.tf:2: This root is written for CLI workspaces"},
		},
		"state that Furrow will host": {
			files: files{
				"a/main.tf": `output "w" { value = terraform.workspace }`, "a/terraform.tfstate": "{}",
				"a/terraform.tfstate.d/dev/terraform.tfstate": "{}",
				"b/main.tf": own("remote", `hostname = "tfe.example"`, `workspaces { prefix = "shop-" }`), "b/prod.tfvars": "",
			},
			want: []string{"a terraformWorkspace:default", "a--dev terraformWorkspace:dev", "shop-prod varFiles:[prod.tfvars]"},
			notes: []string{
				"a/terraform.tfstate: This state is a local file", "a/terraform.tfstate.d/dev/terraform.tfstate: This state",
				"b/main.tf:2: The state is at tfe.example",
			},
		},
	})
}

func TestDependenciesAreMatchedByTheStatesLocation(t *testing.T) {
	const cloud = "terraform {\n cloud {\n organization = \"o\"\n workspaces { name = %q }\n }\n}\n"
	check(t, map[string]example{
		"by variables, locals, modules and for_each": {
			files: files{
				"net/main.tf": s3("net") + `output "w" { value = terraform.workspace }`, "net/x.tfvars": "", "net/y.tfvars": "",
				"app/main.tf": s3("app") + `variable "env" {}` + "\nlocals { key = format(\"env:/%s/net\", var.env) }\n" +
					reads("net", "${local.key}") + "locals { w = terraform.workspace }",
				"app/x.tfvars": `env = "x"`, "app/y.tfvars": `env = "y"`,
				"job/main.tf":  s3("job") + calls("../look", `w = "y"`) + reads("no", "db", "count = 0"),
				"look/main.tf": `variable "w" { default = "x" }` + "\n" + reads("net", "net", "workspace = var.w"),
				"all/main.tf":  s3("all") + reads("each", "${each.value}", `for_each = toset(["db", "job", "all"])`),
				"db/main.tf":   s3("db"),
			},
			want: []string{
				"all dependsOn:[db,job]",
				"app--x varFiles:[x.tfvars],dependsOn:[net--x],terraformWorkspace:x",
				"app--y varFiles:[y.tfvars],dependsOn:[net--y],terraformWorkspace:y",
				"db", "job dependsOn:[net--y]",
				"net--x varFiles:[x.tfvars],terraformWorkspace:x", "net--y varFiles:[y.tfvars],terraformWorkspace:y",
			},
		},
		"cycles, strangers and unknowns": {
			files: files{
				"a/main.tf": s3("a") + reads("b", "b") + reads("c", "c"), "b/main.tf": s3("b") + reads("a", "a"),
				"c/main.tf": s3("c") + reads("x", "elsewhere") + reads("y", "${local.a}") + "locals { a = local.a }",
			},
			want: []string{"a dependsOn:[c]", "b", "c"},
			notes: []string{
				"a/main.tf:7: This is part of a cycle, a -> b -> a", "b/main.tf:7: This is part of a cycle, b -> a -> b",
				"c/main.tf:12: Only a plan can tell", "c/main.tf:7: This reads s3://b/elsewhere",
			},
		},
		"a CLI workspace that only its reader names": {
			files: files{"a/main.tf": s3("a"), "b/main.tf": s3("b") + reads("a", "env:/prod/a")},
			want:  []string{"a", "a--prod terraformWorkspace:prod", "b dependsOn:[a--prod]"},
		},
		"tfe_outputs": {
			files: files{
				"a/main.tf": fmt.Sprintf(cloud, "vpc"),
				"b/main.tf": fmt.Sprintf(cloud, "shop") +
					"data \"tfe_outputs\" \"v\" {\n organization = \"o\"\n workspace = \"vpc\"\n}",
			},
			want: []string{
				"shop engine:{binary:terraform},dependsOn:[vpc]", "vpc engine:{binary:terraform},shareState:{workspaces:[shop]}",
			},
			notes: []string{
				"a/main.tf:2: The state is at HCP Terraform", "b/main.tf:2: The state is at", "b/main.tf:7: Furrow will host",
			},
		},
	})
}

func TestTheEngineIsTheOneThatTheCheckoutShows(t *testing.T) {
	check(t, map[string]example{
		"mixed": {
			files: files{
				"a/main.tf": s3("a"), "a/.terraform-version": "v1.5.7\r\n",
				"b/main.tofu": s3("b"), "b/.tool-versions": "nodejs 20.1.0\nopentofu 1.9.1\n",
				"c/main.tf": s3("c"), "c/.terraform.lock.hcl": `provider "registry.opentofu.org/hashicorp/aws" {}`,
				"d/main.tf": s3("d") + `terraform { required_version = "~> 1.4.0" }`,
				"e/main.tf": s3("e"),
				"f/main.tf": s3("f"), "f/.terraform-version": "0.12.31",
				"g/h/main.tf": s3("g"), "g/mise.toml": "[tools]\nterraform = \"1.9\"",
			},
			want: []string{
				"a engine:{binary:terraform,version:1.5.7}", "b engine:{binary:tofu,version:1.9.1}", "c engine:{binary:tofu}",
				"d engine:{binary:terraform}", "e", "f engine:{binary:terraform}",
				`g.h engine:{binary:terraform,version:~\u003e 1.9.0}`,
			},
			notes: []string{"f/.terraform-version: Furrow cannot run this version"},
		},
		"one everywhere else": {
			files: files{"a/main.tf": s3("a"), ".github/workflows/ci.yml": "uses: hashicorp/setup-terraform@v3"},
			want:  []string{"a engine:{binary:terraform}"},
		},
	})
}

func TestSourcesNameTheWholeCheckout(t *testing.T) {
	top := write(t, files{"tf/app/main.tf": s3("a"), "other/main.tf": s3("o"), "furrow/.keep": ""})
	git := func(args ...string) {
		cmd := exec.Command("git", append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...)
		cmd.Dir = top
		testenv.Must(t, cmd.Run())
	}
	want := func(options Options, source string, notes int) {
		t.Helper()
		options.Dir = filepath.Join(top, "tf")
		result := run(t, options)
		if len(result.Workspaces) != 1 || result.Workspaces[0].Spec.Source != source || len(result.Notes) != notes {
			t.Errorf("got %s and %v, want only %s", result.Workspaces[0].Spec.Source, result.Notes, source)
		}
	}
	want(Options{}, top+"/tf//app", 0)
	git("init", "-qb", "main")
	git("add", ".")
	git("commit", "-qm", "first")
	want(Options{}, top+"//tf/app", 0)
	want(Options{RelativeTo: filepath.Join(top, "furrow")}, "..//tf/app", 0)
	want(Options{RelativeTo: top}, ".//tf/app", 0)

	git("remote", "add", "origin", "https://jo:hunter2@git.example/infra.git")
	git("update-ref", "refs/remotes/origin/main", "HEAD")
	git("checkout", "-qb", "mine")
	want(Options{}, "git::https://git.example/infra.git//tf/app?ref=main", 0)
	want(Options{Ref: "live"}, "git::https://git.example/infra.git//tf/app?ref=live", 0)
	git("remote", "set-url", "origin", "git@git.example:acme/infra.git")
	testenv.Must(t, os.WriteFile(filepath.Join(top, "tf/app/terraform.tfvars"), nil, 0o600))
	want(Options{}, "git::git@git.example:acme/infra.git//tf/app?ref=main", 1)
}

func FuzzModule(f *testing.F) {
	f.Add(s3("${var.a}")+reads("a", "${local.b[0]}", "for_each = var.a")+calls("./", "a = 1")+
		"variable \"a\" {}\nlocals { b = [local.b] }", `a = {x = null}`)
	f.Add(own("remote", `workspaces { prefix = null }`)+`data "terraform_remote_state" "a" { config = null }`, `key = [1]`)
	f.Fuzz(func(t *testing.T, module, settings string) {
		top := write(t, files{"a/main.tf": " " + module, "a/x.tfvars": " " + settings, "a/y.tfbackend": " " + settings})
		requireSound(t, run(t, Options{Dir: top}))
	})
}

// requireSound checks what must hold of any result.
func requireSound(t *testing.T, result *Result) {
	taken := map[string]bool{}
	for _, w := range result.Workspaces {
		if w.Withheld {
			continue
		}
		if problems := w.Spec.Validate(); len(problems) > 0 || taken[w.Name] || taken[w.place] {
			t.Fatalf("%s, with its state at %q, is not valid or not unique: %v", w.Name, w.place, problems)
		}
		taken[w.Name] = true
		taken[w.place] = w.place != ""
	}
}
