package manifest

import (
	"bytes"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"furrow/internal/manifest/node"
	"furrow/internal/testenv"
)

// everyFormat has a document of each kind and format, and each file that one can draw on.
var everyFormat = files{
	"workspace.yaml": clean,
	"stack.yaml": native("Stack", "s") +
		"spec:\n  workspaces:\n  - name: child\n    spec: {textVars: {v: 1.10, country: NO}}\n",
	"profile.yaml":      native("Profile", "p") + "spec:\n  env: {A: on, B: 007}\n  providers: |\n    provider \"a\" {}\n",
	"secret.yaml":       native("Secret", "s") + "spec:\n  data:\n    key: |\n      one\n      two\n",
	"kubernetes.yaml":   "apiVersion: v1\nkind: Secret\nmetadata: {name: k}\ndata: {a: MDA3}\n",
	"notification.yaml": native("Notification", "n") + "spec: {url: 'https://h.example/x', events: [run-failed]}\n",
	"task.yaml":         native("RunTask", "t") + "spec: {url: 'https://h.example/x', scope: {labels: {country: NO}}}\n",
	"repository.yaml": native("Repository", "r") +
		"spec: {url: 'git@h.example:a/b.git', branch: '1.10', documents: furrow/, unattendedPrunes: true}\n",
	"policies.yaml": native("PolicySet", "s") +
		"spec: {scope: {all: true}, files: [rego], data: {id: 9007199254740993}}\n",
	"rego/p.rego":       "package p\n\n# é\ndeny := [`two\nlines`]\n",
	"rego/policies.hcl": "policy \"a\" {\n  query = \"data.p.deny\"\n}\n",

	"converge/converge.yaml": "app: shop\n",
	"converge/resource.yaml": convergeResource + "  tf_version: 1.10.6\n  vars: {v: 1.10}\n",
	"converge/config.yaml":   configHead + "spec: {s3: {bucket: b}}\n",

	"claims/claims_defaults.yaml": "TFWorkspaceClaim:\n  providers:\n    terraform:\n      policy: observe\n",
	"claims/full.yaml":            fullClaim,
	"claims/inline.yaml":          inline("plain"),
	"claims/configs.yaml":         providerConfigs,
}

func loadedJSON(t *testing.T, tree files) string {
	t.Helper()
	enter(t, tree)
	b := load(t, ".")
	data, err := json.Marshal([]any{b.Documents, b.Skipped})
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// flowYAML writes a value with its keys in falling order, comments, and every mapping merged from an anchor.
func flowYAML(n *node.Node) string {
	var parts []string
	switch n.Kind {
	case node.Map:
		for _, key := range slices.Backward(n.Keys()) {
			parts = append(parts, string(quotedJSON(key))+": "+flowYAML(n.Fields[key]))
		}
		return "{<<: &all {" + strings.Join(parts, ", # a comment\n ") + "}}"
	case node.List:
		for _, item := range n.Items {
			parts = append(parts, flowYAML(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return string(n.JSON(nil))
}

func quotedJSON(text string) json.RawMessage {
	return (&node.Node{Kind: node.String, Text: text}).JSON(nil)
}

func TestEveryFormatReadsTheSameHoweverItIsSaved(t *testing.T) {
	want := loadedJSON(t, everyFormat)
	for _, kept := range []string{
		`"v":"1.10"`, `"country":"NO"`, `"A":"on"`, `"data":{"id":9007199254740993}`, `"shop"`,
		`"name":"plain-ws"},"spec":{"module":"# m","engine":{"binary":"tofu"},"policy":"observe"`,
	} {
		if !strings.Contains(want, kept) {
			t.Fatalf("%s is not in %s", kept, want)
		}
	}
	rewritten := func(write func(*node.Node) string) func(string) string {
		return func(text string) (out string) {
			for _, doc := range new(node.Report).Parse("", []byte(text)) {
				out += write(doc)
			}
			return out
		}
	}
	asJSON := rewritten(func(doc *node.Node) string {
		var out bytes.Buffer
		_ = json.Indent(&out, doc.JSON(nil), "", "\t")
		return out.String() + "\n"
	})
	for extension, rewrite := range map[string]func(string) string{
		".yaml": func(text string) string { return text },
		".YML":  func(text string) string { return "# é\n---\n---\n" + text + "...\n---\n# nothing" },
		".yml":  rewritten(func(doc *node.Node) string { return "---\n" + flowYAML(doc) + "\n" }),
		".json": asJSON,
		".JSON": func(text string) string { return "// a comment\n" + asJSON(text) },
	} {
		for _, spelling := range slices.Sorted(maps.Keys(testenv.Spellings(""))) {
			t.Run(extension+" "+spelling, func(t *testing.T) {
				tree := files{}
				for name, text := range everyFormat {
					if path.Ext(name) == ".yaml" {
						name, text = strings.TrimSuffix(name, ".yaml")+extension, rewrite(text)
					}
					tree[name] = testenv.Spellings(text)[spelling]
				}
				if got := loadedJSON(t, tree); got != want {
					t.Errorf("got  %s\nwant %s", got, want)
				}
			})
		}
	}
}

func TestEveryFormatNamesAMisspeltOrRepeatedField(t *testing.T) {
	for name, field := range map[string]string{
		"workspace.yaml":         "module",
		"stack.yaml":             "textVars",
		"profile.yaml":           "providers",
		"secret.yaml":            "spec",
		"kubernetes.yaml":        "metadata",
		"notification.yaml":      "events",
		"task.yaml":              "labels",
		"policies.yaml":          "scope",
		"converge/resource.yaml": "tf_version",
		"converge/config.yaml":   "bucket",
		"claims/full.yaml":       "tfStateKey",
		"claims/configs.yaml":    "inline",
	} {
		text := everyFormat[name]
		before, after, _ := strings.Cut(text, field+":")
		indent := before[strings.LastIndex(before, "\n")+1:]
		between := "\n" + indent
		if strings.TrimSpace(indent) != "" {
			between = ", "
		}
		for says, edited := range map[string]string{
			`unknown field; did you mean "` + field + `"?`: before + field + "z:" + after,
			"duplicate key, first given on line":           before + field + ": null" + between + field + ":" + after,
		} {
			t.Run(name+" "+says, func(t *testing.T) {
				enter(t, everyFormat)
				write(t, files{name: testenv.Spellings(edited)["UTF-16LE"]})
				line := 1 + strings.Count(edited[:len(edited)-len(after)], "\n")
				at := node.Pos{File: name, Line: line}.String() + ": "
				got := refusal(t, ".")
				if !slices.ContainsFunc(got, func(l string) bool { return strings.HasPrefix(l, at) && strings.Contains(l, says) }) {
					t.Errorf("want %s%s in %q", at, says, got)
				}
			})
		}
	}
}

func TestWhatCannotBeSeenIsNamed(t *testing.T) {
	testRefusals(t, [][2]string{
		{"apiVersion: furrow/v1\nkind:\u00a0Workspace\nmetadata: {name: w}\n", "f.yaml:2: invalid YAML: a no-break space"},
		{testenv.Spellings(clean)["UTF-16LE"] + "#", "f.yaml:12: the file is neither UTF-8 nor UTF-16"},
		{
			native("Workspace", "w") + "spec: {vars: {? " + strings.Repeat("k", 1000) + ": {a: 1, a: 2}}}\n",
			"f.yaml:4: ….a: duplicate key",
		},
	})
	enter(t, everyFormat)
	write(t, files{"rego/p.rego": "package p\n# caf\xe9\n", "broken.JSON": "{\n\"a\": \"b\"\n\"c\": 1}"})
	wantLines(t, refusal(t, "."), "broken.JSON:3: invalid JSON", "rego/p.rego:2: the file is neither UTF-8 nor UTF-16")
}

func TestAMisspeltKindIsNamedInEveryFormat(t *testing.T) {
	for _, name := range []string{"workspace.yaml", "kubernetes.yaml", "claims/inline.yaml", "converge/resource.yaml"} {
		before, after, _ := strings.Cut(everyFormat[name], "kind:")
		enter(t, files{"f.yaml": before + "knid:" + after})
		want := node.Pos{
			File: "f.yaml",
			Line: 1 + strings.Count(before, "\n"),
		}.String() + `: knid: unknown field; did you mean "kind"?`
		if got := refusal(t, "f.yaml"); !slices.Contains(got, want) {
			t.Errorf("%s: want %s in %q", name, want, got)
		}
	}
}

func TestWhatNeedsQuotesIsToldSo(t *testing.T) {
	w := native("Workspace", "w")
	for _, schedule := range []string{"*/5 * * * *", "* * * * *"} {
		testRefusals(t, [][2]string{{
			w + "spec:\n  sync:\n    schedule: " + schedule + "\n",
			"f.yaml:6: invalid YAML: * or & starts an alias or an anchor; quote",
		}})
	}
	wantLines(
		t, loadText(t, w+"spec: {vars: {commit: 1234e56, size: 1e3, phone: +34600}}\n").Warnings,
		"f.yaml:4: spec.vars.phone: +34600 is a number",
	)
}

func TestJSONMayNameItsSchema(t *testing.T) {
	schema := committedSchema(t)
	for _, kind := range []string{"Workspace", "Secret"} {
		text := `{"$schema": "furrow.schema.json", "apiVersion": "furrow/v1", "kind": "` + kind +
			`", "metadata": {"name": "n"}}`
		wantMatch(t, schema, text)
		loadText(t, text)
	}
}

func TestAWholeNumberMayHaveAPoint(t *testing.T) {
	wantJSON(
		t,
		loadText(t, native("Workspace", "w")+"spec: {retry: {maxAttempts: 30.0}}\n").Documents.Workspaces[0].Spec.Retry,
		`{"maxAttempts":30}`,
	)
}
