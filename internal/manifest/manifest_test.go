package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"furrow/internal/core/fault"
	"furrow/internal/manifest/node"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

const clean = `apiVersion: furrow/v1
kind: Workspace
metadata:
  name: app
  labels: {country: NO, feature: on, release: 1.10}
spec:
  module: |
    output "é😀" {
      value = 1
    }
  vars: {id: 9007199254740993}
`

func TestSpellingsReadTheSame(t *testing.T) {
	const asJSON = "{\n\t\"spec\": {\"vars\": {\"id\": 9007199254740993},\n\t" +
		`"module": "output \"\u00e9\ud83d\ude00\" {\n  value = 1\n}\n"},
	"kind": "Workspace", "apiVersion": "furrow\/v1",
	"metadata": {"name": "app", "labels": {"country": "NO", "feature": "on", "release": 1.10}}}`
	for name, text := range map[string]string{
		"clean.yaml":      clean,
		"short.yml":       clean,
		"UPPER.YAML":      clean,
		"joined.yaml":     "\ufeff# first\n---\n\ufeff" + clean,
		"empty-docs.yaml": "---\n---\n# nothing\n---\n\n---\n" + clean + "...\n---\n",
		"directive.yaml":  "%YAML 1.2\n---\n" + clean,
		"merge.yaml": strings.Replace(clean, "{country: NO,",
			"{<<: [&a {country: NO, feature: off}, *a, {country: SE}],", 1),
		"read-back.yaml": strings.Replace(clean, "  name:",
			"  generation: ~\n  stack: s\n  createdAt: 2026-01-14T10:07:00Z\n  name:", 1) + "status: {phase: Ready}\n",
		"plain.json":    asJSON,
		"list.json":     "[" + asJSON + "]",
		"kubectl.json":  `{"apiVersion": "v1", "kind": "List", "items": [` + asJSON + "]}",
		"comments.json": "\ufeff// a \"note\n/* and\nmore */" + asJSON,
	} {
		t.Run(name, func(t *testing.T) {
			enter(t, files{name: text})
			wantJSON(t, load(t, ".").Documents, `{"workspaces":[{"apiVersion":"furrow/v1","kind":"Workspace",`+
				`"metadata":{"name":"app","labels":{"country":"NO","feature":"on","release":"1.10"}},`+
				`"spec":{"module":"output \"é😀\" {\n  value = 1\n}\n","vars":{"id":9007199254740993},`+
				`"policy":"full-control","approval":"destructive"}}]}`)
		})
	}
}

func TestValuesAreKept(t *testing.T) {
	for written, want := range map[string]string{
		"123456789012345678901234567890.000000000000000000001": "123456789012345678901234567890.000000000000000000001",
		"[1e400, -0.5, +3, .5, 5., 0x1F, 0o17]":                `[1e400,-0.5,3,0.5,5,31,15]`,
		"[012345678901, 0644, 1_000, 12:30, 2026-01-14, .inf]": `["012345678901","0644","1_000","12:30","2026-01-14",".inf"]`,
		"[NO, on, y, True, ~, null, '', '1', !!str 2]":         `["NO","on","y",true,null,null,"","1","2"]`,
		"{b: {1: <&>}, a: []}":                                 `{"a":[],"b":{"1":"<&>"}}`,
		"a\tb":                                                 `"a\tb"`,
		"\"a\tb\"":                                             `"a\tb"`,
		"|-\n      end  ":                                      `"end  "`,
		"|+\n      x\n\n":                                      `"x\n\n\n"`,
		"|-\n      a \"b\"\n      c:\\d ${e} %{f}\n      EOT\n      é": `"a \"b\"\nc:\\d ${e} %{f}\nEOT\né"`,
	} {
		b := loadText(t, native("Workspace", "w")+"spec:\n  vars:\n    v: "+written+"\n")
		if got := string(b.Documents.Workspaces[0].Spec.Vars["v"]); got != want {
			t.Errorf("%q became %s, want %s", written, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	w := native("Workspace", "w")
	bomb := w + "spec:\n  vars:\n    a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("    a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	testRefusals(t, [][2]string{
		{w + "spec:\n  depends_on: [a]\n", `f.yaml:5: spec.depends_on: unknown field; did you mean "dependsOn"?`},
		{w + "spec:\n  sync: {enabld: true}\n", `f.yaml:5: spec.sync.enabld: unknown field; did you mean "enabled"?`},
		{w + "spec:\n  engine: {colour: red}\n", `f.yaml:5: spec.engine.colour: unknown field; use one of binary, version`},
		{w + "spec:\n  policy: apply\n  policy: observe\n", `f.yaml:6: spec.policy: duplicate key, first given on line 5`},
		{
			`{"apiVersion": "furrow/v1", "kind": "Workspace",` + "\n" + `"kind": "Stack", "metadata": {"name": "w"}}`,
			`f.yaml:2: kind: duplicate key, first given on line 1`,
		},
		{w + "spec:\n  dependsOn: a\n", `f.yaml:5: spec.dependsOn: expected a list, found text`},
		{w + "spec:\n  sync: {enabled: yes}\n", `f.yaml:5: spec.sync.enabled: expected true or false, found text`},
		{
			w + "spec:\n  retry: {maxAttempts: 1.5}\n",
			`f.yaml:5: spec.retry.maxAttempts: the number is too large or not whole`,
		},
		{w + "spec:\n  textVars:\n    a:\n", `f.yaml:6: spec.textVars.a: expected text, found nothing`},
		{w + "spec:\n  sync:\n    period: 1m\n", `f.yaml:5: spec.sync: sync.enabled is required`},
		{w + "spec:\n  engine:\n    version: 1.10\n", `f.yaml:6: spec.engine.version: engine version "1.10" is incomplete`},
		{w + "spec:\n  dependsOn:\n  - a\n  - b c\n", `f.yaml:7: spec.dependsOn.1: "b c" is not a valid name`},
		{w + "spec:\n  dependsOn: [w]\n", `f.yaml:4: spec: these workspaces depend on each other in a cycle: w -> w`},
		{w + "spec:\n  module: |\n    locals {\n      a = = 1\n    }\n", `f.yaml:7: spec.module: invalid HCL on its line 2`},
		{w + "spec:\n  module: '# m'\n  files: {a.tf: 'x {', notes.txt: 'x {'}\n", `f.yaml:6: spec.files.a.tf: invalid HCL`},
		{
			native("Profile", "p") + "spec:\n  providers: |\n    provider \"a\" {}\n    }\n",
			`f.yaml:7: spec.providers: invalid HCL on its line 2`,
		},
		{
			native("Stack", "s") + "spec:\n  workspaces:\n  - name: a\n  - name: b\n    spec: {policy: all}\n",
			`f.yaml:8: spec.workspaces.1.spec.policy: "all" is unknown`,
		},
		{
			w + "---\n" + native("Stack", "s") + "spec:\n  workspaces:\n  - name: w\n",
			`f.yaml:10: spec.workspaces.0.name: Workspace w is declared twice, first at f.yaml:3`,
		},
		{native("Workspace", "''"), `f.yaml:3: metadata.name: the Workspace has no name`},
		{native("Workspce", "w"), `f.yaml:2: kind: "Workspce" is not a kind of furrow/v1; did you mean "Workspace"?`},
		{strings.Replace(w, "v1", "v2", 1), `f.yaml:1: apiVersion: "furrow/v2" is not supported`},
		{"kind: Workspace\nmetadata: {name: w}\n", `f.yaml:1: apiVersion is required`},
		{"apiVersion: apps/v1\nkind: Deployment\n", `f.yaml:1: apiVersion: "apps/v1" of kind "Deployment" is not supported`},
		{"services: {}\n", `f.yaml:1: this is not a document that Furrow reads`},
		{"hello\n", `f.yaml:1: expected a document, found text`},
		{"# nothing\n", `f.yaml: no documents to apply`},
		{
			w + "spec:\n\tpolicy: apply\n",
			`f.yaml:5: invalid YAML: found character that cannot start any token; indent with spaces`,
		},
		{w + "spec:\n  module: \"x\n\n\n", `f.yaml:5: invalid YAML: found unexpected end of stream; close the quote`},
		{w + "# caf\xe9\n", `f.yaml:4: the file is neither UTF-8 nor UTF-16`},
		{w + "# \x01\n", `f.yaml:4: YAML cannot hold a control character`},
		{w + "spec: &a {<<: *a}\n", `f.yaml:4: values are nested deeper than the limit of 100`},
		{strings.Repeat("[", 1e6), `f.yaml:1: values are nested deeper than the limit of 100`},
		{bomb, `f.yaml:6: with aliases expanded, the file passes the limit`},
		{strings.Repeat("#", node.MaxSize+1), `f.yaml: is larger than the limit of 8 MiB`},
		{native("Secret", "s") + "spec:\n  data: {a: (sensitive)}\n", `f.yaml:5: spec.data.a: this is the mask`},
		{native("Secret", "s") + "data: {a: not base64!}\n", `f.yaml:4: data.a: is not the base64 of UTF-8 text`},
		{
			native("Secret", "s") + "spec: {data: {a: x}}\nstringData: {a: y}\n",
			`f.yaml:5: stringData.a: this key is also at spec.data.a`,
		},
		{
			native("Notification", "n") + "spec: {url: 'https://h.example/(sensitive)'}\n",
			`f.yaml:4: spec.url: this is the mask`,
		},
	})
}

func TestAllErrorsComeAtOnce(t *testing.T) {
	enter(t, files{
		"d/a.yaml":     native("Workspace", "a") + "spec:\n  polcy: apply\n  timeout: soon\n  source: ./gone\n",
		"d/b/b.json":   "{\n\"kind\": \"Workspace\"\n\"spec\": {}}",
		"d/c.yml":      native("Workspace", "a"),
		"d/.x/y.yaml":  "{",
		"d/x.tf.json":  "{",
		"d/readme.txt": "{",
	})
	wantLines(t, refusal(t, "d", "d/c.yml", "missing.yaml"),
		"d/a.yaml:5: spec.polcy: unknown field", `d/a.yaml:6: spec.timeout: "soon" is not a duration`,
		"d/a.yaml:7: spec.source: ./gone cannot be read",
		"d/b/b.json:3: invalid JSON", "d/c.yml:3: metadata.name: Workspace a is declared twice, first at d/a.yaml:3",
		"missing.yaml: cannot be read")
}

func TestSecrets(t *testing.T) {
	for _, text := range []string{
		native("Secret", "s") + "spec: {data: {a: '007', b: two}}\n",
		native("Secret", "s") + "spec: {data: {a: 007}, stringData: {b: two}}\n",
		"apiVersion: v1\nkind: Secret\ntype: Opaque\nmetadata: {name: s, namespace: infra}\ndata: {a: MDA3, b: b25l}\n" +
			"stringData: {b: two}\n",
	} {
		wantJSON(t, loadText(t, text).Documents.Secrets,
			`[{"apiVersion":"furrow/v1","kind":"Secret","metadata":{"name":"s"},"spec":{"data":{"a":"007","b":"two"}}}]`)
	}
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	for _, data := range []string{
		"data: {a: hunter2!}", "stringData: {a: *hunter2}", "stringData: {a: !hunter2 }", "stringData: hunter2",
		"stringData: {a: [hunter2]}", `stringData: {a: "hunter2}`,
	} {
		enter(t, files{"f.yaml": native("Secret", "s") + data})
		if got := strings.Join(refusal(t, "f.yaml"), "\n"); strings.Contains(got, "hunter2") {
			t.Errorf("%s: the error quotes the value: %s", data, got)
		}
	}
}

func TestDefaultsAndWarnings(t *testing.T) {
	b := loadText(t, native("Stack", "s")+`spec:
  workspaces:
  - name: a
    labels: {tier: one}
    spec: {policy: observe-only, vars: {k8s: 1.30}}
  - name: b
    spec:
      sync: {enabled: true, policy: full-control}
`)
	wantJSON(
		t, b.Documents.Stacks[0].Spec,
		`{"workspaces":[{"name":"a","labels":{"tier":"one"},`+
			`"spec":{"vars":{"k8s":1.30},"policy":"observe","approval":"destructive"}},`+
			`{"name":"b","spec":{"policy":"full-control","approval":"destructive",`+
			`"sync":{"enabled":true,"policy":"full-control"}}}]}`,
	)
	wantLines(t, b.Warnings, "f.yaml:11: spec.workspaces.1.spec.sync: sync.policy full-control only reports")
}

func TestServerMetadataIsAllAccepted(t *testing.T) {
	meta := protocol.Metadata{Name: "w", ID: "ws-1", UID: "u", Generation: 1, Stack: "s"}
	meta.CreatedAt = meta.CreatedAt.AddDate(2025, 0, 0)
	data, err := json.Marshal(protocol.Workspace{
		Header: protocol.Header{APIVersion: protocol.APIVersion, Kind: protocol.KindWorkspace, Metadata: meta},
		Status: &protocol.WorkspaceStatus{Applied: true},
	})
	if err != nil {
		t.Fatal(err)
	}
	wantJSON(t, loadText(t, string(data)).Documents.Workspaces,
		`[{"apiVersion":"furrow/v1","kind":"Workspace","metadata":{"name":"w","id":"ws-1","uid":"u","generation":1},`+
			`"spec":{"policy":"full-control","approval":"destructive"}}]`)
}

func TestLocate(t *testing.T) {
	b := loadText(
		t,
		native("Stack", "s")+"spec:\n  workspaces:\n  - name: child\n    spec:\n      profiles: [p]\n---\n"+
			convergeResource+"provider_config_ref: gone\n",
	)
	err := b.Locate(fmt.Errorf("apply: %w", &fault.Error{Code: fault.Conflict, Problems: fault.Problems{
		{Kind: "Workspace", Name: "child", Path: []string{"spec", "profiles", "0"}, Message: "no such Profile"},
		{Kind: "Workspace", Name: "queue", Path: []string{"spec", "profiles", "0"}, Message: "no such Profile"},
		{Kind: "Workspace", Name: "other", Message: "cannot be pruned"},
	}}))
	wantLines(t, strings.Split(err.Error(), "\n"),
		"f.yaml:8: spec.workspaces.0.spec.profiles.0: no such Profile",
		"f.yaml:15: provider_config_ref: no such Profile", "Workspace other: cannot be pruned")
	if !fault.Is(err, fault.Conflict) {
		t.Errorf("the code became %q", fault.CodeOf(err))
	}
	if plain := errors.New("connection refused"); !errors.Is(b.Locate(plain), plain) || b.Locate(nil) != nil {
		t.Error("an error without problems was rewritten")
	}
}

func FuzzLoad(f *testing.F) {
	for _, seed := range []string{
		clean, testenv.Spellings(clean)["UTF-16BE"], convergeResource, convergeConfig, convergeManifest, fullClaim,
		providerConfigs,
		native("Secret", "s") + "data: {a: MDA3}\nspec: &x {<<: [{}], stringData: {b: !!str 1}}\n",
		native("Stack", "s") + "spec: {workspaces: [{name: a, spec: {dependsOn: [b]}}, {name: b}]}\n",
	} {
		f.Add(seed)
	}
	// Documents may name any path, and a fuzzer should not wander the disk.
	outside := regexp.MustCompile(`\.\.|(^|[^\w:/."}])"?/|\\[xuU/]`)
	located := regexp.MustCompile(`^(<stdin>(:\d+)?: |and \d+ more errors$)`)
	f.Chdir(f.TempDir())
	f.Fuzz(func(t *testing.T, text string) {
		if decoded, _ := new(node.Report).DecodeText("", []byte(text)); outside.MatchString(decoded) {
			return
		}
		b, err := Load([]string{"-"}, Options{Stdin: strings.NewReader(text)})
		if err != nil {
			for line := range strings.SplitSeq(err.Error(), "\n") {
				if !fault.Is(err, fault.Invalid) || !located.MatchString(line) {
					t.Fatalf("the error is not a located refusal: %v", err)
				}
			}
			return
		}
		if problems := b.Documents.Validate(); len(problems) > 0 {
			t.Fatalf("accepted invalid documents: %v", problems)
		}
		if _, err := json.Marshal(b.Documents); err != nil {
			t.Fatal(err)
		}
	})
}
