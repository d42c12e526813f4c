package unknown

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/core/backend"
	"furrow/internal/core/run"
	"furrow/internal/terraform/enginelog"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var locator = Locator{Organization: "acme", Hostnames: []string{"furrow.test"}}

// given has var.net and the outputs of the workspace "net". In both, only id is unknown.
var given = run.Preview{
	Vars: map[string]run.PlannedValue{
		"net": {Value: json.RawMessage(`{"cidr": "c"}`), Unknown: json.RawMessage(`{"id": true}`)},
	},
	States: []run.PlannedState{{Workspace: "net", Outputs: run.PlannedOutputs{
		"id": run.UnknownValue(false), "cidr": {Value: json.RawMessage(`"c"`)},
	}}},
}

const declarations = `variable "net" {}
data "terraform_remote_state" "net" {
  backend = "remote"
  config  = { hostname = "furrow.test", organization = "acme", workspaces = { name = "net" } }
}
`

// loadFiles makes a root module that has the declarations and the files. Content that begins with "-> " is a link.
func loadFiles(t *testing.T, files map[string]string) *Rewrite {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	work := must(os.OpenRoot(dir))
	t.Cleanup(func() { work.Close() })
	dirs := Dirs{Work: work, Root: filepath.Join(dir, "root"), TofuFiles: true}
	must(0, dirs.write(filepath.Join(dirs.Root, "declarations.tf"), declarations))
	for name, content := range files {
		name = filepath.Join(dirs.Root, name)
		must(0, dirs.write(name, content))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(0, errors.Join(os.Remove(name), os.Symlink(target, name)))
		}
	}
	return must(Load(dirs, given, locator))
}

func (r *Rewrite) content(name string) string {
	return string(must(os.ReadFile(filepath.Join(r.dirs.Root, name))))
}

// rewrites has @ before each reference that must be rewritten.
var rewrites = []string{
	`locals { a = @var.net.id }`,
	`locals { a = [@var["net"], var.network, "var.net", "$${var.net}", "${@var.net.*.id}", x.var.net] } # var.net`,
	"\ufefflocals {\r\n  a = <<-E\r\n  é var.net ${@var.net}\r\n" +
		"  %{for var in @var.net}${var.net}%{endfor}\r\n  E\r\n}\r\n",
	`locals { a = [for var in @var.net : var.net if var.net] }`,
	`locals { a = { for k, data in @data.terraform_remote_state.net : k => data.terraform_remote_state.net } }`,
	`locals { a = { var = 1, (@var.net.id) = f(@var.net...)[@var.net] } }`,
	"resource \"a_b\" \"c\" {\n  dynamic \"var\" {\n    for_each = @var.net\n    content { a = var.net }\n  }\n}",
	"resource \"a_b\" \"c\" {\n  dynamic \"var\" {\n    for_each = []\n" +
		"    iterator = i\n    content { a = @var.net }\n  }\n}",
	"resource \"a_b\" \"c\" {\n  depends_on = [@var.net, data.terraform_remote_state.net]\n" +
		"  lifecycle { ignore_changes = [var.net] }\n}",
	`{"locals": {"a": ["var.net", "\"\u00e9\ud83d\ude00\n${@var.net}", {"${@var[\"net\"]}": "$${var.net}"}]}}`,
	`{"variable": {"x": {"default": "${var.net}"}}, "//": "${var.net}", "output": [{"o": {"depends_on": ["@var.net"]}}]}`,
	`{"resource": {"a_b": {"c": {"dynamic": {"var": {"for_each": "${@var.net}", "content": {"a": "${var.net}"}}}}}}}`,
	`{"output": {"o": {"value": "${@data.terraform_remote_state.net.outputs.id}"}}}`,
}

func fileFor(text string) string {
	if strings.HasPrefix(text, "{") {
		return "main.tf.json"
	}
	return "main.tf"
}

func TestOnlyFreeReferencesAreRewritten(t *testing.T) {
	expected := strings.NewReplacer(
		`@var.`, `local.furrow_preview_var_`, `@var["`, `local["furrow_preview_var_`,
		`@var[\"`, `local[\"furrow_preview_var_`,
		`@data.terraform_remote_state.`, `local.furrow_preview_terraform_remote_state_`,
	)
	for _, marked := range rewrites {
		r := loadFiles(t, map[string]string{fileFor(marked): strings.ReplaceAll(marked, "@", "")})
		must(0, r.Write())
		if got, want := r.content(fileFor(marked)), expected.Replace(marked); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestLinkedFilesAreRewrittenOnlyForTheRoot(t *testing.T) {
	const text = `output "o" { value = var.net }`
	r := loadFiles(t, map[string]string{
		"../shared.tf": text, "shared.tf": "-> ../shared.tf", "own.tf": `module "m" { source = "./m" }` + "\n" + text,
		"m/shared.tf": "-> ../shared.tf", "m/variables.tf": "-> ../declarations.tf",
	})
	must(0, r.Write())
	if r.content("shared.tf") == text || r.content("../shared.tf") != text || r.content("m/shared.tf") != text {
		t.Errorf("the root has %s, and the module %s", r.content("shared.tf"), r.content("m/shared.tf"))
	}
	if got := r.content("m/variables.tf"); got != declarations {
		t.Errorf("the module declares %s", got)
	}
}

func TestMadeUpNamesAvoidTheUsers(t *testing.T) {
	r := loadFiles(t, map[string]string{"main.tf": `locals { furrow_preview_var_net = var.net }`})
	must(0, r.Write())
	line, _ := r.LogRestorer().Line([]byte(r.content("main.tf")))
	if got := string(line); got != `locals { furrow_preview_var_net = var.net }` {
		t.Errorf("restored as %s", got)
	}
}

func TestWhatCannotBeRewrittenIsDeferred(t *testing.T) {
	for text, want := range map[string]string{
		`locals { a = [for local in [1] : var.net] }`: "main.tf:1: the reference to var.net cannot",
		`locals { a = `: "main.tf cannot be read",
		"module \"m\" {\n  source = \"./absent\"\n  a = var.net\n}": "absent cannot be read",
		"data \"tfe_outputs\" \"o\" {\n  workspace = \"net\"\n" +
			"  lifecycle {\n    postcondition { condition = self.values.a }\n  }\n}": "main.tf:4: a condition",
		"locals { key = var.net.cidr }\n" +
			"terraform {\n  backend \"s3\" { key = local.key }\n}": "main.tf:3: the backend block needs var.net",
	} {
		r := loadFiles(t, map[string]string{"main.tf": text})
		err := r.CheckInit(nil)
		if err == nil {
			err = r.Write()
		}
		if deferred, ok := errors.AsType[*Deferral](err); !ok || !strings.Contains(deferred.Reason, want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
		if r.content("declarations.tf") != declarations {
			t.Errorf("%s: a file was changed", text)
		}
	}
}

func TestProvidersAreDeferredOnlyForUnknownParts(t *testing.T) {
	const others = `
locals {
  net   = var.net
  both  = { open = var.net.cidr, shut = var.net.id }
  state = data.terraform_remote_state.net.outputs
}
resource "a_b" "open" { x = var.net.cidr }
resource "a_b" "shut" {
  nested { x = local.both.shut }
}
data "a_b" "waits" { depends_on = [a_b.shut] }
module "m" {
  source = "./m"
  in     = local.both
}
module "each" {
  source   = "./m"
  for_each = { a = local.both }
  in       = each.value
}
module "late" {
  source     = "./m"
  in         = { open = 1, shut = 1 }
  depends_on = [a_b.shut]
}`
	const child = `variable "in" {}
data "a_b" "d" {}
output "open" { value = var.in.open }
output "shut" { value = var.in.shut }
output "read" { value = data.a_b.d.id }`
	for expression, deferred := range map[string]bool{
		`var.net.cidr`: false, `var.net.id`: true, `var.net["id"]`: true, `f(var.net)`: true, `var.net[local.k]`: true,
		`local.net.cidr`: false, `local.net.id`: true, `local.both.open`: false, `"${local.both.shut}x"`: true,
		`local.state.cidr`: false, `local.state.id`: true, `data.terraform_remote_state.net.backend`: false,
		`a_b.open.id`: false, `a_b.shut.id`: true, `resource.a_b.shut.id`: true, `data.a_b.waits.id`: true,
		`module.m.open`: false, `module.m.shut`: true, `module.m.read`: false, `f(module.m)`: true,
		`module.each["a"].shut`: true, `module.late.read`: true, `module.late.shut`: false,
		`a_json.j.id`: true,
	} {
		r := loadFiles(t, map[string]string{
			"main.tf": `provider "p" { region = ` + expression + " }" + others, "m/main.tf": child,
			"j.tf.json": `{"resource": {"a_json": {"j": {"lifecycle": {"replace_triggered_by": ["a_b.shut"]}}}}}`,
		})
		if reason := r.Judge(nil); (reason != "") != deferred {
			t.Errorf("%s: the reason is %q", expression, reason)
		}
	}
	r := loadFiles(t, map[string]string{
		"main.tf": "module \"m\" {\n  source = \"./m\"\n  in = var.net\n}",
		"m/main.tf": "variable \"in\" {}\nprovider \"p\" {\n  role { arn = var.in.id }\n}\n" +
			"resource \"p_a\" \"a\" {}\nresource \"q_a\" \"a\" {}",
	})
	const reason = "m/main.tf:3: role of provider p depends on var.net, " + notYetKnown
	for line, want := range map[int]string{5: reason, 6: ""} {
		failure := enginelog.Diagnostic{Summary: "Connection refused", Range: &enginelog.Range{Filename: "m/main.tf"}}
		failure.Range.Start.Line = line
		if got := r.Judge([]enginelog.Diagnostic{failure}); got != want {
			t.Errorf("with an error on line %d, the reason is %q, want %q", line, got, want)
		}
	}
}

func TestStatesAreLocated(t *testing.T) {
	bucket := must(backend.Recorded("s3", []byte(`{"bucket": "b", "key": "env:/prod/k"}`), "", nil))
	const ours = `"backend": "remote", "config": {"hostname": "Furrow.test", "organization": "acme", "workspaces": `
	for arguments, want := range map[string]run.StateKey{
		`{"backend": "s3", "workspace": "prod", "config": {"bucket": "b", "key": "k", "region": "x"}}`: {
			Place: bucket.Claim(),
		},
		`{` + ours + `{"name": "net"}}}`:                                                           {Workspace: "net"},
		`{` + ours + `{"prefix": "net-"}}, "workspace": "dev"}`:                                    {Workspace: "net-dev"},
		`{"backend": "remote", "config": {"organization": "acme", "workspaces": {"name": "net"}}}`: {},
		`{"backend": "local", "config": {"path": "x"}}`:                                            {},
	} {
		got, ok := locator.locate(remoteStateType, json.RawMessage(arguments))
		if got.StateKey != want || ok != (want != run.StateKey{}) {
			t.Errorf("%s: got %+v, %v", arguments, got, ok)
		}
	}
}

func TestOutputsOfAPlanThatCannotBeOpened(t *testing.T) {
	const shown = `{"output_changes": {
		"part": {"actions": ["update"], "after": {"a": [1], "b": ["x", null]}, "after_unknown": {"b": [false, true]}},
		"null": {"actions": ["update"], "after": null, "after_unknown": false},
		"removed": {"actions": ["delete"], "before": 1}}}`
	outputs := must(Outputs([]byte(shown), []byte("encrypted")))
	part := outputs["part"]
	if len(outputs) != 1 || string(part.Value)+string(part.Unknown) != `{"a":[1],"b":null}{"b":true}` {
		t.Errorf("got %s", encodeJSON(outputs))
	}
}

// FuzzRewrite checks that whatever the engine could parse stays so, keeps its lines, and has no reference left.
func FuzzRewrite(f *testing.F) {
	for _, marked := range rewrites {
		f.Add(strings.ReplaceAll(marked, "@", ""))
	}
	f.Add("variable net {\n  type = any\n  validation {\n" +
		"    condition = var.net != (data\n.terraform_remote_state\n.net)\n  }\n}")
	f.Add(`{"variable": {"net": [{"type": "any", "validation": {"condition": "${var.net == var.x}"}}]}}`)
	f.Add(`{"data": {"tfe_outputs": {"o": {"count": "${var.net.n}", "workspace": "net"}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		user, ok := parseFile(fileFor(text), []byte(text))
		if !ok {
			return
		}
		declared, _ := parseFile("declarations.tf", []byte(declarations))
		root := &module{dir: "/root", objects: map[string]*object{}, locals: map[string]*argument{}}
		root.add(user)
		root.add(declared)
		r := must(prepare(&configuration{
			dirs: Dirs{Root: root.dir}, modules: map[string]*module{root.dir: root}, calls: []*call{{module: root, path: "."}},
		}, given, locator))
		d := r.newDraft()
		if d.compose() != nil {
			return
		}
		for name, content := range d.written {
			if strings.HasSuffix(name, ".tf") || strings.HasSuffix(name, ".tf.json") {
				if _, ok := parseFile(name, []byte(content)); !ok {
					t.Fatalf("%s is not valid:\n%s", name, content)
				}
			}
		}
		content, changed := d.written["/root/"+user.name]
		if !changed {
			content = text
		}
		if strings.Count(content, "\n") != strings.Count(text, "\n") {
			t.Fatalf("lines have moved:\n%s", content)
		}
		after, _ := parseFile(user.name, []byte(content))
		for _, b := range after.blocks {
			for _, a := range b.arguments {
				for _, ref := range a.references {
					if r.isMoved(ref) || r.readers[root.objects[ref.subject()]] != nil && a.name != dependsOn {
						t.Fatalf("%s is left in:\n%s", ref.subject(), content)
					}
				}
			}
		}
	})
}

// FuzzValues checks that a value survives being encoded, and that its expression holds nothing of it.
func FuzzValues(f *testing.F) {
	f.Add(`{"secret": [1e3, null], "b": ["secret"]}`, `{"secret": [false, true], "${secret}": true}`,
		`["map", ["list", "number"]]`)
	f.Add(`[["a"], [null]]`, `[[false], [true]]`, `["list", ["set", "string"]]`)
	f.Fuzz(func(t *testing.T, value, unknown, ty string) {
		if longExponent.MatchString(value) {
			return
		}
		decoded, err := decodeValue(run.PlannedValue{
			Value: json.RawMessage(value), Unknown: json.RawMessage(unknown), Type: json.RawMessage(ty),
		})
		if err != nil {
			return
		}
		encoded, err := encodeValue(decoded, false)
		if err != nil {
			return
		}
		again := must(decodeValue(encoded))
		same := string(encodeJSON(must(encodeValue(again, false)))) == string(encodeJSON(encoded))
		if !same || encoded.Known() != decoded.IsWhollyKnown() {
			t.Fatalf("%#v became %#v", decoded, again)
		}
		expression := (&overlay{keysAt: "keys", typed: true}).onto("base", cty.TupleVal([]cty.Value{decoded}))
		_, diagnostics := hclsyntax.ParseExpression([]byte(expression), "", hcl.InitialPos)
		if diagnostics.HasErrors() || strings.ContainsAny(expression, `"$`) || strings.Contains(expression, "secret") {
			t.Fatalf("the expression is %s", expression)
		}
	})
}

// longExponent matches numbers that take long to write out, which no engine gives.
var longExponent = regexp.MustCompile(`[eE][-+]?\d{3}`)
