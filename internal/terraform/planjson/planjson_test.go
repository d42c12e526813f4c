package planjson_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/terraform/planjson"
)

const schemas = `{"format_version":"1.0","provider_schemas":{"unused":{},
	"p":{"provider":{"block":{}},"resource_schemas":{
	"unused":{"block":{}},
	"t":{"block":{
		"attributes":{
			"login":{"nested_type":{"nesting_mode":"single","attributes":{"password":{"type":"string","sensitive":true}}}},
			"pair":{"type":["object",{"on":"bool","ports":["map","number"]}]}},
		"block_types":{"rule":{"nesting_mode":"list",
			"block":{"attributes":{"token":{"type":"string","sensitive":true}}}}}}}}}}}`

// planOf returns a plan with one resource, of which these are the fields that vary.
func planOf(fields string) []byte {
	return fmt.Appendf(nil, `{"format_version":"1.2","variables":{"v":{"value":"s3cr3t"}},
		"resource_changes":[{"address":"t.a","mode":"managed","type":"t","name":"a","provider_name":"p",%s}]}`, fields)
}

func update(fields string) []byte { return planOf(`"change":{"actions":["update"],` + fields + `}`) }

func TestSummarizeAttributes(t *testing.T) {
	long := strings.Repeat("x", 300)
	for name, c := range map[string]struct{ fields, want string }{
		"unknown beside a cause": {
			`"before":{"id":"1","n":1,"tags":{}},"after":{"n":2,"tags":null},"after_unknown":{"id":true}`, "n: 1 -> 2"},
		"unknown alone": {
			`"before":{"id":"1"},"after":{},"after_unknown":{"id":true}`, `id: "1" -> (known after apply)`},
		"unknown that forces": {
			`"before":{"id":"1","m":{"k":"v"},"n":1},"after":{"m":{},"n":2},` +
				`"after_unknown":{"id":true,"m":{"k":true}},"replace_paths":[["m"]]`,
			"m.k: \"v\" -> (known after apply)\n  n: 1 -> 2"},
		"unknown inside a secret": {
			`"before":{"m":{"k":"s3cr3t"},"n":1},"after":{"m":{},"n":2},` +
				`"after_unknown":{"m":{"k":true}},"before_sensitive":{"m":true}`,
			"n: 1 -> 2"},
		"secret inside an unknown": {
			`"before":{"m":{"k":"marked"}},"after":{},"after_unknown":{"m":true},"before_sensitive":{"m":{"k":true}}`,
			"m: (sensitive) -> (known after apply)"},
		"secret by value": {
			`"before":{"m":{},"url":"old"},"after":{"m":{"s3cr3t":1},"url":"a s3cr3t"}`,
			"m.(sensitive): null -> 1\n  url: (sensitive) -> (sensitive)"},
		"secret copied without its mark": {
			`"before":{},"after":{"tags":{"k":"marked"},"tags_all":{"k":"marked"}},"after_sensitive":{"tags":{"k":true}}`,
			"tags.k: null -> (sensitive)\n  tags_all.k: null -> (sensitive)"},
		"long values": {
			`"before":{"s":"` + long + `a"},"after":{"s":"` + long + `b` + long + `"}`,
			"s: …" + long[:20] + `a" -> …` + long[:20] + "b" + long[:97] + "…"},
	} {
		summary, err := planjson.Summarize(update(c.fields), mask.New([]string{"s3cr3t"}))
		if got, want := list(summary), "\nupdate t.a\n  "+c.want; err != nil || got != want {
			t.Errorf("%s: got %s (%v)\nwant %s", name, got, err, want)
		}
	}
}

func TestSummarizeDeposed(t *testing.T) {
	summary, err := planjson.Summarize(planOf(`"deposed":"0a1b","change":{"actions":["delete"]}`), nil)
	if err != nil || list(summary) != "\ndelete t.a (deposed object 0a1b)" || summary.Counts != (run.Counts{Destroy: 1}) {
		t.Errorf("got %+v (%v)", summary, err)
	}
}

func TestRenderHides(t *testing.T) {
	for name, c := range map[string]struct{ fields, want string }{
		"by the schema": {
			`"before":{"login":{"password":"s3cr3t"}},"after":{"login":{"password":"s3cr3t"},"rule":[{"token":"s3cr3t too"}]}`,
			`"before":{"login":{"password":"(sensitive 1)"}},"after":{"login":{"password":"(sensitive ` +
				`1)"},"rule":[{"token":"(sensitive 2)"}]},` +
				`"before_sensitive":{"login":{"password":true}},` +
				`"after_sensitive":{"login":{"password":true},"rule":[{"token":true}]}`},
		"both sides, keeping types and attribute names": {
			`"before":{"pair":{"on":true,"ports":{"s3cr3t":1}}},"after":{"pair":{"on":true,"ports":{"s3cr3t":2}}},` +
				`"after_sensitive":{"pair":true},"replace_paths":[["pair","ports","s3cr3t"]]`,
			`"before":{"pair":{"on":false,"ports":{"(sensitive 3)":7000000001}}},` +
				`"after":{"pair":{"on":false,"ports":{"(sensitive 3)":7000000002}}},` +
				`"after_sensitive":{"pair":true},"replace_paths":[["pair","ports","(sensitive 3)"]]`},
	} {
		document, _ := planjson.Render(update(c.fields), []byte(schemas), nil)
		if text := string(document); !strings.Contains(text, c.want) || strings.Contains(text, "s3cr3t") ||
			strings.Contains(text, "unused") {
			t.Errorf("%s: got %s\nwant %s", name, text, c.want)
		}
	}
}

func TestRenderMasksImports(t *testing.T) {
	plan := update(`"importing":{"id":"a/s3cr3t","identity":{"name":"s3cr3t"}},"generated_config":"x = ` +
		`\"s3cr3t\"","after_identity":{"name":"s3cr3t"}`)
	document, _ := render(t, plan, []byte(schemas), mask.New([]string{"s3cr3t"}))
	if !strings.Contains(string(document), `"id":"a/(sensitive)"`) {
		t.Errorf("got %s", document)
	}
}

func TestRefusals(t *testing.T) {
	for want, plan := range map[string][]byte{
		"read the plan's JSON":     []byte(`{"format_version":`),
		`version "2.0"`:            []byte(`{"format_version":"2.0"}`),
		`"melt" is not understood`: planOf(`"change":{"actions":["melt"]}`),
	} {
		if _, err := planjson.Summarize(plan, nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := planjson.Render(update(`"after":{}`), nil, nil); !strings.Contains(
		fmt.Sprint(err), "the schemas lack t of provider p",
	) {
		t.Errorf("got %v", err)
	}
}

func FuzzChange(f *testing.F) {
	f.Add(`{"a":["s3cr3t",1,{"b":true}]}`, `{"a":[{"b":false},"s3cr3t"],"s3cr3t":null}`, `{"a":[true]}`, `{"c":true}`)
	f.Add(`{"pair":{"ports":{"k":1}}}`, `{"pair":"s3cr3t"}`, `true`, `[true]`)
	f.Add(`"{\"a\":[1,\"s3cr3t\"]}"`, `"[\"a\\nb\"]"`, `false`, `false`)
	f.Add(`"a\ns3cr3t\n"`, `"a\nb"`, `false`, `false`)
	m := mask.New([]string{"s3cr3t"})
	f.Fuzz(func(t *testing.T, before, after, marks, unknown string) {
		for _, part := range []string{before, after, marks, unknown} {
			if !json.Valid([]byte(part)) {
				return
			}
		}
		plan := update(fmt.Sprintf(`"before":{"v":%s},"after":{"v":%s},"after_sensitive":{"v":%s},"after_unknown":{"v":%s}`,
			before, after, marks, unknown))
		document, err := planjson.Render(plan, []byte(schemas), m)
		summary, summaryErr := planjson.Summarize(plan, m)
		if err != nil || summaryErr != nil {
			t.Fatal(err, summaryErr)
		}
		// An engine's mirror trees have only the keys of their values.
		if !m.Contains([]byte(marks)) && !m.Contains([]byte(unknown)) && m.In(string(document)+list(summary)+text(summary)) {
			t.Errorf("the secret shows in %s%s", document, list(summary)+text(summary))
		}
	})
}
