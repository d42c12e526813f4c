package manifest

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"furrow/internal/manifest/node"
)

const projectRoot = "../.."

func readRepository(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func committedSchema(t *testing.T) []byte {
	t.Helper()
	return readRepository(t, filepath.Join(projectRoot, "schemas", "furrow.schema.json"))
}

func TestCommittedSchemaIsCurrent(t *testing.T) {
	schema, err := Schema()
	if err != nil || !bytes.Equal(schema, committedSchema(t)) {
		t.Errorf("run `make schemas`; %v", err)
	}
	for _, kind := range nativeKinds() {
		if !bytes.Contains(schema, []byte(`"title": "`+kind+`"`)) {
			t.Errorf("the schema lacks the kind %s", kind)
		}
	}
}

// mismatches uses OPA's validator, which shares no code with what made the schema.
func mismatches(t *testing.T, schema []byte, doc *node.Node) (found string) {
	t.Helper()
	operands := []*ast.Term{ast.StringTerm(string(doc.JSON(nil))), ast.StringTerm(string(schema))}
	err := topdown.GetBuiltin(ast.JSONMatchSchema.Name)(topdown.BuiltinContext{}, operands, func(result *ast.Term) error {
		if pair := result.Value.(*ast.Array); !pair.Elem(0).Equal(ast.BooleanTerm(true)) {
			found = pair.Elem(1).String()
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func parsed(t *testing.T, text string) []*node.Node {
	t.Helper()
	var report node.Report
	docs := report.Parse("f.yaml", []byte(text))
	if err := report.Err(); err != nil {
		t.Fatal(err)
	}
	return docs
}

func wantMatch(t *testing.T, schema []byte, text string) {
	t.Helper()
	for _, doc := range parsed(t, text) {
		if formatOf(doc) != nativeFormat {
			continue
		}
		if found := mismatches(t, schema, doc); found != "" {
			t.Errorf("%s does not match the schema: %s", doc.JSON(nil), found)
		}
	}
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(projectRoot, pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return paths
}

func TestExamplesMatchTheSchemaAndLoad(t *testing.T) {
	schema := committedSchema(t)
	for _, path := range glob(t, "examples/*/*.yaml") {
		wantMatch(t, schema, string(readRepository(t, path)))
		load(t, path)
	}
	for name, text := range everyFormat {
		if filepath.Ext(name) == ".yaml" {
			wantMatch(t, schema, text)
		}
	}
}

func TestDocumentsInTheManualMatchTheSchemaAndLoad(t *testing.T) {
	schema, kinds := committedSchema(t), map[string]bool{}
	block := regexp.MustCompile("(?ms)^```ya?ml\n(.*?)^```")
	localSource := regexp.MustCompile(`source: (\./[\w/-]+)`)
	for _, page := range append(glob(t, "README.md"), glob(t, "docs/*.md")...) {
		for _, match := range block.FindAllStringSubmatch(string(readRepository(t, page)), -1) {
			t.Run(filepath.Base(page), func(t *testing.T) {
				text := match[1]
				docs := parsed(t, text)
				// A spec alone is a Workspace's, or else a Profile's.
				if len(docs) == 1 && slices.Equal(docs[0].Keys(), []string{"spec"}) {
					text = native("Workspace", "w") + match[1]
					if mismatches(t, schema, parsed(t, text)[0]) != "" {
						text = native("Profile", "p") + match[1]
					}
				} else if !slices.ContainsFunc(docs, func(doc *node.Node) bool { return formatOf(doc).accepted() }) {
					return // another program's settings
				}
				wantMatch(t, schema, text)
				tree := files{"f.yaml": text}
				for _, source := range localSource.FindAllStringSubmatch(text, -1) {
					tree[source[1]+"/main.tf"] = "# A module.\n"
				}
				enter(t, tree)
				load(t, "f.yaml")
				for _, doc := range docs {
					kinds[doc.TextAt("kind")] = true
				}
			})
		}
	}
	for _, kind := range nativeKinds() {
		if !kinds[kind] {
			t.Errorf("the manual shows no %s", kind)
		}
	}
}

func TestWrongDocumentsFailBothTheSchemaAndTheReader(t *testing.T) {
	schema, w := committedSchema(t), native("Workspace", "w")
	for _, text := range []string{
		w + "spec: {dependson: [a]}", w + "spec: {dependsOn: a}", w + "spec: {policy: all}", w + "spec: {timeout: 5 min}",
		w + "spec: {sync: {period: 5m}}", w + "spec: {engine: {binary: pulumi}}", w + "spec: {textVars: {a: [b]}}",
		w + "spec: {env: {A: b}}",
		native("Workspce", "w"), strings.Replace(w, "v1", "v2", 1), strings.Replace(w, "name: w", "", 1),
		native("Stack", "s") + "spec: {workspaces: [{name: a, spec: {approval: never}}]}",
		native("Profile", "p") + "spec: {envFrom: {A: {secret: s}}}",
		native("Secret", "s") + "spec: {data: [a]}",
		native("Notification", "n") + "spec: {url: 'https://h.example', events: [done]}",
		native("PolicySet", "s") + "spec: {scope: {all: true}, policies: [{name: a}]}",
		native("RunTask", "t") + "spec: {url: 'https://h.example', scope: {all: true}, stages: [plan]}",
	} {
		if mismatches(t, schema, parsed(t, text)[0]) == "" {
			t.Errorf("the schema accepts %s", text)
		}
		if _, err := Load([]string{"-"}, Options{Stdin: strings.NewReader(text)}); err == nil {
			t.Errorf("the reader accepts %s", text)
		}
	}
}
