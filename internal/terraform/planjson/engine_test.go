package planjson_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/terraform/planjson"
)

func fixture(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// list writes a line for each change, and one for each of its attributes.
func list(p run.Plan) string {
	var b strings.Builder
	for _, c := range p.Changes {
		fmt.Fprintf(&b, "\n%s %s", c.Action, c.Address)
		for _, a := range c.Attributes {
			fmt.Fprintf(&b, "\n  %s: %s -> %s", a.Path, a.Before, a.After)
		}
	}
	return b.String()
}

const wantChanges = `
create null_resource.created["a"]
replace null_resource.map
  triggers: (sensitive) -> (sensitive)
import random_integer.imported
replace random_password.replaced
  length: 20 -> 21
delete terraform_data.deleted
forget terraform_data.forgotten
move terraform_data.new_name
replace terraform_data.scalars
  triggers_replace.flag: (sensitive) -> (sensitive)
  triggers_replace.number: (sensitive) -> (sensitive)
  triggers_replace.object: (sensitive) -> (sensitive)
  triggers_replace.shifted.0: (sensitive) -> (sensitive)
  triggers_replace.shifted.1: (sensitive) -> (sensitive)
  triggers_replace.shifted.2: null -> (sensitive)
  triggers_replace.text: (sensitive) -> (sensitive)
update terraform_data.updated
  input.big: 12345678901234567890123 -> 12345678901234567890124
  input.list.2: null -> "c"
  input.tags.Seen: null -> "<now>"
update output.changed
  value.a: 1 -> 2
create output.created
delete output.deleted
update output.secret
  value: (sensitive) -> (sensitive)`

// anySecret matches the fixtures' secrets, and the hash that comes with a random password.
var anySecret = regexp.MustCompile(`s3cr3t|\b86753\d\d\b|\$2a\$`)

func TestWithRealEngines(t *testing.T) {
	for _, engine := range []string{"tofu", "terraform"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			v := newViewer(t, engine)
			t.Run("every kind of change", func(t *testing.T) { testChanges(t, v) })
			t.Run("drift", func(t *testing.T) { testDrift(t, v) })
			t.Run("outputs only", func(t *testing.T) { testOutputsOnly(t, v) })
			t.Run("secrets by value", func(t *testing.T) { testSecretsByValue(t, v) })
		})
	}
}

func describe(t *testing.T, showJSON, schemas []byte, o planjson.Options) run.Plan {
	t.Helper()
	o.Schemas = func() []byte { return schemas }
	plan, err := planjson.Describe(showJSON, o)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// text has a line for each change and aside, with its whole diff.
func text(p run.Plan) (all string) {
	for _, c := range slices.Concat(p.Changes, p.Asides) {
		all += "\n" + flat(c)
	}
	return all
}

func render(t *testing.T, showJSON, schemas []byte, m *mask.Masker) ([]byte, run.Plan) {
	t.Helper()
	document, err := planjson.Render(showJSON, schemas, m)
	if err != nil {
		t.Fatal(err)
	}
	summary := describe(t, showJSON, schemas, planjson.Options{Masker: m})
	if secret := anySecret.FindString(string(document) + list(summary) + text(summary)); secret != "" {
		t.Errorf("%s shows in\n%s\n%s", secret, document, list(summary)+text(summary))
	}
	details(t, showJSON, summary, m)
	details(t, document, summary, nil)
	return document, summary
}

// sameDiff plans, and fails unless the CLI draws the redacted plan as it draws the saved one.
func sameDiff(t *testing.T, m *module, v *viewer, schemas []byte, mode string, flags ...string) (run.Plan, string) {
	t.Helper()
	showJSON, local := m.plan(flags...)
	document, summary := render(t, showJSON, schemas, nil)
	if remote := v.draw(document, mode); remote != local {
		t.Errorf("locally:\n%s\n\nfrom the redacted plan:\n%s", local, remote)
	}
	return summary, local
}

func testChanges(t *testing.T, v *viewer) {
	m := newModule(t, v.engine, fixture(t, "before.tf"))
	m.run("init")
	schemas := m.run("providers", "schema", "-json")
	sameDiff(t, m, v, schemas, "refresh")
	m.run("apply", "saved")
	sameDiff(t, m, v, schemas, "is-destroy", "-destroy")

	m.write("main.tf", fixture(t, "after.tf"))
	summary, drawn := sameDiff(t, m, v, schemas, "refresh")
	if got := list(summary); got != wantChanges {
		t.Errorf("got %s\n\nwant %s", got, wantChanges)
	}
	c := summary.Counts
	if line := fmt.Sprintf(
		"Plan: %d to import, %d to add, %d to change, %d to destroy", c.Import, c.Add, c.Change, c.Destroy,
	); !strings.Contains(drawn, line) {
		t.Errorf("%q is not in\n%s", line, drawn)
	}
	if want := (run.Counts{Add: 4, Change: 1, Destroy: 4, Import: 1, Move: 1, Forget: 1, Outputs: 4}); c != want {
		t.Errorf("got %#v, want %#v", c, want)
	}
	for _, change := range summary.Changes {
		if change.Action == run.Replace && !strings.Contains(section(drawn, change.Address), change.Sign()+" resource") {
			t.Errorf("the engine does not give %s the sign %s", change.Address, change.Sign())
		}
	}
	shared := []string{
		"~ length = 20 -> 21 # forces replacement", "~ result = (sensitive) -> (known after apply)",
		`~ list = [ # 1 unchanged element "b" + "c" ]`,
		"update output.changed ~ value = { ~ a = 1 -> 2 # 1 unchanged attribute }",
		"The new object is created before the old one is destroyed.",
		`import random_integer.imported # Imported from "5,1,9". id = "5" max = 9 min = 1 result = 5`,
		"move terraform_data.new_name # Moved from terraform_data.old_name.",
		"It leaves the state, but is not destroyed. id = ",
		"~ gains = (sensitive) # becomes sensitive", "~ loses = (sensitive) # is no longer sensitive",
	}
	holds(t, text(summary), append(shared, "read data.null_data_source.later # It is read during the apply")...)
	holds(t, details(t, m.run("show", "-json", "saved"), summary, nil), shared...)

	before := m.run("state", "pull")
	m.run("apply", "saved")
	holds(t, compareStates(t, nil, before), "create random_password.replaced", "+ result = (sensitive)")
	holds(
		t, compareStates(t, before, m.run("state", "pull")), "~ length = 20 -> 21",
		"update output.secret ~ value = (sensitive)", "delete output.deleted",
	)
}

func testDrift(t *testing.T, v *viewer) {
	m := newModule(t, v.engine, `
resource "local_sensitive_file" "f" {
  filename = "file"
  content  = "s3cr3t"
}
output "id" { value = local_sensitive_file.f.id }`)
	m.run("init")
	m.run("apply", "-auto-approve")
	m.write("file", "edited")
	schemas := m.run("providers", "schema", "-json")
	for mode, flags := range map[string][]string{"refresh": nil, "refresh-only": {"-refresh-only"}} {
		summary, drawn := sameDiff(t, m, v, schemas, mode, flags...)
		holds(t, drawn, "has been deleted")
		if mode == "refresh-only" {
			summary = describe(t, m.run("show", "-json", "saved"), schemas, planjson.Options{RefreshOnly: true})
			holds(t, summary.Counts.String(), "1 to refresh")
		}
		holds(t, text(summary), "deleted outside local_sensitive_file.f - content = (sensitive)")
	}
}

func testOutputsOnly(t *testing.T, v *viewer) {
	summary, _ := sameDiff(t, newModule(t, v.engine, `output "o" { value = [1] }`), v, nil, "refresh")
	if got := list(summary); got != "\ncreate output.o" || !summary.HasChanges ||
		summary.Counts != (run.Counts{Outputs: 1}) {
		t.Errorf("got %+v", summary)
	}
}

func testSecretsByValue(t *testing.T, v *viewer) {
	m := newModule(t, v.engine, `
variable "v" {}
resource "terraform_data" "a" {
  triggers_replace = { url = "db://${var.v}@host", plain = "shown", pin = 8675309 }
}
resource "terraform_data" "b" {
  for_each         = toset(var.v == "s3cr3t-new" ? [var.v] : [])
  triggers_replace = { (each.key) = [8675309, 80] }
}
output "o" { value = [var.v] }`)
	m.run("apply", "-auto-approve", "-var=v=s3cr3t-old")
	showJSON, _ := m.plan("-var=v=s3cr3t-new")
	// The old secret is no longer known, and the last is also an attribute's name.
	masker := mask.New([]string{"s3cr3t-new", "8675309", "triggers_replace"})
	document, _ := render(t, showJSON, m.run("providers", "schema", "-json"), masker)
	drawn := strings.Join(strings.Fields(v.draw(document, "refresh")), " ")
	for _, want := range []string{
		"~ url = (sensitive value) # (2 unchanged attributes hidden)",
		`terraform_data.b["(sensitive)"] will be created`, "+ (sensitive value), + 80,", "~ o = [",
	} {
		if !strings.Contains(drawn, want) {
			t.Errorf("%q is not in\n%s", want, drawn)
		}
	}
}
