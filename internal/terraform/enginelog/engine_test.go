package enginelog_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/terraform/enginelog"
	"furrow/internal/testenv"
)

// module is a directory in which a real engine runs.
type module struct {
	t           *testing.T
	engine, dir string
}

func eachEngine(t *testing.T, test func(t *testing.T, engine string)) {
	for _, engine := range []string{"tofu", "terraform"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

func newModule(t *testing.T, engine, config string) module {
	m := module{t, engine, t.TempDir()}
	m.write("main.tf", config)
	return m
}

func (m module) write(name, text string) {
	if err := os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o600); err != nil {
		m.t.Fatal(err)
	}
}

// log returns what the engine prints, whether or not it fails.
func (m module) log(args ...string) []byte {
	cmd := exec.Command(testenv.Program(m.t, m.engine), args...)
	cmd.Dir, cmd.Env = m.dir, append(testenv.Environ(m.t), "TF_INPUT=0")
	log, err := cmd.CombinedOutput()
	if len(log) == 0 {
		m.t.Fatalf("%s printed nothing: %v", m.engine, err)
	}
	return log
}

func digest(log []byte) *enginelog.Digest {
	var d enginelog.Digest
	for line := range bytes.Lines(log) {
		d.Add(line)
	}
	return &d
}

func text(log []byte) string {
	var b strings.Builder
	for line := range bytes.Lines(log) {
		b.WriteString(enginelog.Text(line))
	}
	return b.String()
}

func from(text, marker string) string {
	_, rest, _ := strings.Cut(text, marker)
	return strings.TrimSpace(rest)
}

func TestFailures(t *testing.T) {
	provision := func(command string) string {
		return fmt.Sprintf("resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" { command = %q }\n}", command)
	}
	cases := []struct {
		config, want        string
		terminal, throttled bool
	}{
		{
			"resource \"terraform_data\" \"a\" {\n",
			"main.tf:1: Unclosed configuration block: There is no closing brace", true, false,
		},
		{"locals {\n  a = 1 +\n}", "main.tf:2: Invalid expression", true, false},
		{
			"resource \"terraform_data\" \"a\" {\n  nope = \"HTTP 429\"\n}",
			`main.tf:2: Unsupported argument: An argument named "nope" is not expected here.`, true, false,
		},
		{`output "o" { value = var.nope }`, "main.tf:1: Reference to undeclared input variable", true, false},
		{`variable "v" {}`, "main.tf:1: No value for required variable", true, false},
		{"variable \"v\" {\n  default = 7\n  validation {\n    condition = var.v < 5\n" +
			"    error_message = \"Too many requests.\"\n  }\n}",
			"main.tf:1: Invalid value for variable: Too many requests.", true, false},
		{`terraform { required_version = "< 1.0" }`, "main.tf:1: Unsupported ", true, false},
		{"locals {\n  a = local.b\n  b = local.a\n}", "Cycle: local.", true, false},
		{
			provision("exit 3"),
			"main.tf:2: terraform_data.a: local-exec provisioner error: Error running command 'exit 3'", false, false,
		},
		{
			provision("echo StatusCode: $((400+29)); exit 1"),
			"main.tf:2: terraform_data.a: local-exec provisioner error", false, true,
		},
	}
	eachEngine(t, func(t *testing.T, engine string) {
		for _, c := range cases {
			plain := newModule(t, engine, c.config).log("apply", "-auto-approve", "-no-color")
			structured := newModule(t, engine, c.config).log("apply", "-auto-approve", "-json")
			for _, log := range [][]byte{plain, structured} {
				d := digest(log)
				message, terminal, throttled := d.Failure()
				if !strings.HasPrefix(message, c.want) || terminal != c.terminal || throttled != c.throttled ||
					len(d.Unfinished())+len(d.Completed()) > 0 {
					t.Errorf("got %q, terminal %t, throttled %t, unfinished %q from\n%s",
						message, terminal, throttled, d.Unfinished(), log)
				}
			}
			// A cycle is listed from a random member.
			if got, want := from(text(structured), "\nError: "), from(string(plain), "\nError: "); got != want &&
				!strings.HasPrefix(want, "Cycle") {
				t.Errorf("-json reads\n%s\nand the engine prints\n%s", got, want)
			}
		}
	})
}

func TestABrokenVariableFileIsNamedAsTheCause(t *testing.T) {
	cases := []struct{ name, content, want string }{
		{"z.tfvars", "v = var.other", "z.tfvars:1: Variables not allowed"},
		{"z.json", `{"v": 1,}`, "z.json:1: Trailing comma in object"},
		{"z.json", `{"v": 'a'}`, "z.json:1: "},
		{"z.json", "\ufeff{}", "z.json:1: Invalid start of value"},
	}
	eachEngine(t, func(t *testing.T, engine string) {
		for _, c := range cases {
			m := newModule(t, engine, `variable "v" {}`)
			m.write(c.name, c.content)
			for _, format := range []string{"-no-color", "-json"} {
				message, terminal, _ := digest(m.log("plan", format, "-var-file="+c.name)).Failure()
				if !strings.HasPrefix(message, c.want) || !terminal {
					t.Errorf("%q with %s gives %q, terminal %t", c.content, format, message, terminal)
				}
			}
		}
	})
}

func TestInitFailures(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		m := newModule(t, engine, `resource "null_resource" "a" {}`)
		m.log("init")
		lock, err := os.ReadFile(filepath.Join(m.dir, ".terraform.lock.hcl"))
		if err != nil {
			t.Fatal(err)
		}
		before, _, _ := strings.Cut(string(lock), "h1:")
		tampered := newModule(t, engine, `resource "null_resource" "a" {}`)
		tampered.write(".terraform.lock.hcl", before+"h1:"+strings.Repeat("A", 43)+"=\"]\n}\n")
		offline := newModule(t, engine, `module "m" { source = "http://`+testenv.FreeAddr(t)+`/m.zip" }`)
		for _, format := range []string{"-no-color", "-json"} {
			if message, terminal, _ := digest(tampered.log("init", format)).Failure(); !terminal {
				t.Errorf("%s: a wrong checksum is transient: %q", format, message)
			}
			if message, terminal, _ := digest(offline.log("init", format)).Failure(); terminal ||
				!strings.Contains(message, "Failed to download module") {
				t.Errorf("%s: a failed download gives %q, terminal %t", format, message, terminal)
			}
		}
	})
}

const progressConfig = `
variable "n" {}
resource "terraform_data" "replaced" {
  for_each         = toset(["x\"]: Creating..."])
  triggers_replace = var.n
  lifecycle { create_before_destroy = true }
}
resource "terraform_data" "updated" {
  input = var.n
  lifecycle { prevent_destroy = true }
}
resource "terraform_data" "deleted" { count = 2 - var.n }
resource "terraform_data" "created" {
  count = var.n - 1
  provisioner "local-exec" { command = "echo 'forged.a: Creating...'" }
}
output "plain" {
  value = { a = [1.5, "b", null, tostring(null)], m = tomap({ k = toset([true]) }), ` +
	`l = tolist(["x"]), e = {}, t = "one\ntwo" }
}
output "secret" {
  value     = "hunter2"
  sensitive = true
}`

func TestApplyProgress(t *testing.T) {
	want := []run.Change{
		{Address: "terraform_data.created[0]", Action: run.Create},
		{Address: "terraform_data.deleted[0]", Action: run.Delete},
		{Address: `terraform_data.replaced["x\"]: Creating..."]`, Action: run.Replace},
		{Address: "terraform_data.updated", Action: run.Update},
	}
	eachEngine(t, func(t *testing.T, engine string) {
		var endings []string
		for _, format := range []string{"-no-color", "-json"} {
			m := newModule(t, engine, progressConfig)
			m.log("apply", "-auto-approve", "-var=n=1")
			log := m.log("apply", "-auto-approve", "-var=n=2", format)
			endings = append(endings, from(text(log), "Apply complete!"))

			d := digest(log)
			got := d.Completed()
			slices.SortFunc(got, func(a, b run.Change) int { return strings.Compare(a.Address, b.Address) })
			if message, _, _ := d.Failure(); !reflect.DeepEqual(got, want) || len(d.Started()) != len(want) ||
				d.Unfinished() != nil || message != "" {
				t.Errorf("completed %v, started %q, unfinished %q, failure %q from\n%s",
					got, d.Started(), d.Unfinished(), message, log)
			}

			cut, _, _ := bytes.Cut(log, []byte("Executing: "))
			if got := digest(cut).Unfinished(); !slices.Contains(got, "terraform_data.created[0]") {
				t.Errorf("%s: a log that ends in a provisioner leaves %q unfinished", format, got)
			}
			if message, terminal, _ := digest(m.log("plan", "-destroy", "-var=n=2", format)).Failure(); !terminal {
				t.Errorf("%s: prevent_destroy is transient: %q", format, message)
			}
		}
		if endings[0] != endings[1] || !strings.HasSuffix(endings[1], "secret = <sensitive>") {
			t.Errorf("the engine prints\n%s\nand -json reads\n%s", endings[0], endings[1])
		}
	})
}
