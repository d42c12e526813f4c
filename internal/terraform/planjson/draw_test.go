package planjson_test

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"furrow/internal/core/drift"
	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/terraform/planjson"
)

const blockSchemas = `{"provider_schemas":{"p":{"resource_schemas":{"t":{"block":{
	"attributes":{"v":{"type":"dynamic"},"set":{"type":["set","string"]},"pin":{"type":"number","sensitive":true}},
	"block_types":{
		"rule":{"nesting_mode":"set","block":{"attributes":{"port":{"type":"number"},"note":{"type":"string"}}}},
		"step":{"nesting_mode":"list","block":{"attributes":{"run":{"type":"string"},"as":{"type":"string"}}}}}}}}}}}`

func drawOne(t *testing.T, plan []byte, secrets ...string) run.Change {
	t.Helper()
	return describe(t, plan, []byte(blockSchemas), planjson.Options{Masker: mask.New(secrets)}).Changes[0]
}

func changeOfV(before, after string) string {
	return fmt.Sprintf(`"before":{"v":%s},"after":{"v":%s}`, before, after)
}

func TestDiffs(t *testing.T) {
	q := strconv.Quote
	long := strings.Repeat("x", 500)
	for name, c := range map[string]struct{ fields, want string }{
		"emptied":         {changeOfV(`["z"]`, `[]`), `~ v = [ - "z" ]`},
		"unset":           {changeOfV(`["z"]`, `null`), `- v = [ - "z" ]`},
		"a new null key":  {changeOfV(`{}`, `{"k":null}`), `~ v = { + k = null }`},
		"empty to null":   {changeOfV(`{"k":""}`, `{"k":null}`), `~ v = { ~ k = "" -> null }`},
		"a key with dots": {changeOfV(`{"a":{"b":1}}`, `{"a.b":1}`), `~ v = { - a = { - b = 1 } + "a.b" = 1 }`},
		"another type":    {changeOfV(`"1"`, `1`), `~ v = "1" -> 1`},
		"a set": {
			`"before":{"set":["a","b"]},"after":{"set":["b","c"]}`, `~ set = [ - "a" + "c" # 1 unchanged element ]`,
		},
		"a set of blocks": {
			`"before":{"rule":[{"port":1},{"port":2}]},"after":{"rule":[{"port":2},{"port":3}]},"replace_paths":[["rule"]]`,
			`- rule { # forces replacement - port = 1 } + rule { # forces replacement + port = 3 } # 1 unchanged rule block`},
		"a list of blocks": {
			`"before":{"step":[{"run":"a"},{"run":"b","as":"me"}]},` +
				`"after":{"step":[{"run":"a"},{"run":"c","as":"me"}]},"replace_paths":[["step",1,"run"]]`,
			`~ step { as = "me" ~ run = "b" -> "c" # forces replacement } # 1 unchanged step block`},
		"unknown blocks": {
			`"before":{"step":[{"run":"a"}]},"after":{},"after_unknown":{"step":true}`,
			`- step { - run = "a" } + step (known after apply)`},
		"an unknown list": {
			`"before":{"v":[1]},"after":{},"after_unknown":{"v":true}`, `~ v = [ - 1 ] -> (known after apply)`,
		},
		"only sensitive": {
			changeOfV(`"a"`, `"a"`) + `,"after_sensitive":{"v":true}`,
			`~ v = (sensitive) # becomes sensitive, and keeps its value`},
		"a plain element in place of a secret": {
			changeOfV(`["a"]`, `["0.0.0.0/0"]`) + `,"before_sensitive":{"v":[true]}`, `~ v = [ - (sensitive) + "0.0.0.0/0" ]`},
		"sensitive by the schema": {`"before":{"pin":1},"after":{"pin":2}`, `~ pin = (sensitive)`},
		"JSON written differently": {
			changeOfV(q(`{"a":1,"b":2}`), q(`{"b": 2, "a": 1}`)), `~ v = jsonencode(…) # the same JSON, written differently`},
		"JSON of another type": {changeOfV(q(`{"a":1}`), q(`[]`)), `- v = jsonencode({ - a = 1 }) + v = jsonencode([])`},
		"lines": {
			changeOfV(q("1\n2\n3\n4\n5\n6\n"), q("1\n2\n3\n4\n5\nsix\r\n")),
			`~ v = <<-EOT # 2 unchanged lines 3 4 5 - 6 + six\r EOT`},
		"a final newline": {changeOfV(q("a\nb"), q("a\nb\n")), `~ v = <<-EOT a b + EOT`},
		"a long value": {
			changeOfV(q(long+"a"), q(long+"b"+long)),
			fmt.Sprintf(
				`~ v = "%[1]s…(381 unchanged characters)…%[2]sa" -> "%[1]s…(381 unchanged characters)…%[2]sb%[3]s"`,
				long[:59], long[:60], long,
			)},
		"a secret in JSON": {
			changeOfV(q(`{"effect":"Deny","key":"former"}`), q(`{"effect":"Allow","key":"s3cr3t"}`)),
			`~ v = jsonencode({ ~ effect = "Deny" -> "Allow" ~ key = (sensitive) })`},
		"a secret that is JSON": {changeOfV(q(`{"k":"former"}`), q(`{"k":"json"}`)), `~ v = (sensitive)`},
		"a secret in a line": {
			changeOfV(q("key=former\nsame\nn=1\n"), q("key=s3cr3t\nsame\nn=2\n")),
			`~ v = <<-EOT - (sensitive) + (sensitive) same - n=1 + n=2 EOT`},
		"a secret of several lines": {changeOfV(q("former\nkey\n"), q("ab\ncd\n")), `~ v = (sensitive)`},
		"a secret rotated in a set": {
			`"before":{"rule":[{"port":1,"note":"former"}]},"after":{"rule":[{"port":1,"note":"s3cr3t"}]}`,
			`- rule { - note = (sensitive) - port = 1 } + rule { + note = (sensitive) + port = 1 }`},
		"a secret copied without its mark": {
			`"before":{},"after":{"v":"marked","set":["marked"]},"after_sensitive":{"v":true}`,
			`+ set = [ + (sensitive) ] + v = (sensitive)`},
	} {
		if got := flat(drawOne(t, update(c.fields), "s3cr3t", `{"k":"json"}`, "ab\ncd")); got != "update t.a "+c.want {
			t.Errorf("%s:\n got %s\nwant update t.a %s", name, got, c.want)
		}
	}
}

func TestScatteredChangesInALongTextStayApart(t *testing.T) {
	var before, after string
	for i := range 3000 {
		before += fmt.Sprintln("line", i)
		after += fmt.Sprintln("line", i+i%10/9*10_000)
	}
	drawn := drawOne(t, update(changeOfV(strconv.Quote(before), strconv.Quote(after)))).Text()
	if removed := strings.Count(drawn, "- line"); removed != 300 {
		t.Errorf("%d lines are removed, want 300", removed)
	}
}

func TestAnImportThatIsReplacedWarns(t *testing.T) {
	replaced := drawOne(
		t, planOf(`"change":{"actions":["delete","create"],"importing":{"id":"i-1"},`+changeOfV("1", "2")+`}`),
	)
	holds(t, flat(replaced), `# Imported from "i-1". # Warning: This will destroy the imported resource.`)
	forgotten := drawOne(
		t, planOf(`"change":{"actions":["forget","create"],"importing":{"id":"i-1"},`+changeOfV("1", "2")+`}`),
	)
	if forgotten.Destroys() || forgotten.Warning() != "" || forgotten.Sign() != "./+" {
		t.Errorf("got %s %s", forgotten.Sign(), forgotten.Text())
	}
}

func TestASecretThatIsRotatedOutsideIsHidden(t *testing.T) {
	plan := update(`"before":{"rule":[{"note":"s3cr3t"}],"v":"a\nkey=s3cr3t"},"after":{"rule":[{"note":"by ` +
		`hand"}],"v":"a\nkey=by hand"}`)
	plan = bytes.Replace(plan, []byte("resource_changes"), []byte("resource_drift"), 1)
	refreshed := describe(t, plan, []byte(blockSchemas), planjson.Options{
		RefreshOnly: true,
		Masker:      mask.New([]string{"s3cr3t"}),
	})
	holds(t, text(refreshed),
		"changed outside t.a ~ v = <<-EOT a - (sensitive) + (sensitive) EOT - rule { - note = (sensitive) } + rule { + "+
			"note = (sensitive) }")
}

func TestInvokedActionsAreListed(t *testing.T) {
	t.Parallel()
	m := newModule(t, "terraform", `
action "local_command" "tell" {
  config {
    command = "true"
    stdin   = "deployed"
  }
}
resource "local_file" "f" {
  count    = 2
  filename = "file${count.index}"
  content  = "text"
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.local_command.tell]
    }
  }
}`)
	m.run("init")
	m.run("plan", "-out=saved")
	plan := describe(t, m.run("show", "-json", "saved"), m.run("providers", "schema", "-json"), planjson.Options{})
	if got := text(run.Plan{Changes: plan.Asides}); got != "\n"+
		`invoke action.local_command.tell + command = "true" + stdin = "deployed"` {
		t.Errorf("got %s", got)
	}
}

func TestIgnoredAttributesLeaveTheDiff(t *testing.T) {
	change := drawOne(
		t,
		update(changeOfV(`{"n":1,"tags":{"Seen":"a","k":1},"x":{"y":[1]}}`,
			`{"n":2,"tags":{"Seen":"b","k":1},"x":{"y":[2]}}`)),
	)
	left := drift.Filter([]run.Change{change}, []drift.Pattern{{Attributes: []string{"v.tags*.Seen", "v.x"}}})
	if got := flat(left[0]); got != "update t.a ~ v = { ~ n = 1 -> 2 }" {
		t.Errorf("got %s", got)
	}
	holds(t, flat(change), `~ Seen = "a" -> "b"`)
}

func TestSchemasAreAskedForOnlyIfAResourceIsListed(t *testing.T) {
	for plan, want := range map[string]int{
		string(planOf(`"change":{"actions":["no-op"]}`)): 0,
		string(update(changeOfV("1", "2"))):              1,
		`{"format_version":"1.0","resource_changes":[{"mode":"data","change":{"actions":["read"]}}],` +
			`"output_changes":{"o":{"actions":["create"]}}}`: 0,
	} {
		asked := 0
		_, err := planjson.Describe([]byte(plan), planjson.Options{NoAsides: true, Schemas: func() []byte {
			asked++
			return nil
		}})
		if err != nil || asked != want {
			t.Errorf("asked %d times (%v) for %s", asked, err, plan)
		}
	}
}

func TestStatesShowWholeElementsOrNoValues(t *testing.T) {
	state := func(rules string) []byte {
		return fmt.Appendf(nil,
			`{"terraform_version":"1.12.0","resources":[{"type":"t","name":"a","instances":[{"attributes":{"rule":%s}}]}]}`,
			rules)
	}
	compared, err := planjson.CompareStates(
		state(`[{"port":1,"to":"a"},{"port":2,"to":"a"}]`), state(`[{"port":1,"to":"a"},{"port":2,"to":"b\nc"}]`),
		nil,
	)
	if err != nil {
		t.Fatal(err)
	}
	holds(t, flat(compared.Changes[0].Draw(false)),
		`# 1 unchanged element - { - port = 2 - to = "a" } + { + port = 2 + to = <<-EOT + b + c EOT }`)
	holds(t, flat(compared.Changes[0].Draw(true)),
		`- { - port = (hidden) - to = (hidden) } + { + port = (hidden) + to = (hidden) }`)
}
