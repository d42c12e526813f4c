package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"furrow/internal/core/engine"
	"furrow/internal/core/workspace"
)

// randomGraph is some workspaces that use each other's outputs, as a model from which documents and code are written.
type randomGraph struct {
	random *rand.Rand
	engine string
	// backendURL is that of an http backend, for the workspaces that keep their own state.
	backendURL string
	// roots are in an order in which each comes after all that it uses.
	roots []*randomRoot
	// secret and sharedCode are the versions of the Secret and of the shared module.
	secret, sharedCode int
	// serial makes names and values that the graph has not had before.
	serial int
}

// randomRoot is one workspace and its root module.
type randomRoot struct {
	// dir is also the workspace's first name.
	dir, name                               string
	ownBackend, usesSecret, callsSharedCode bool
	// A new label updates its main resource, and a new generation replaces that. Both are values in the document.
	label, generation int
	// code and extras are written in the module. extras is a count of resources.
	code, extras int
	// nudge is a variable that nothing uses. A new value makes the workspace run. It is 0 until the first apply.
	nudge  int
	inputs []randomInput
}

// The ways in which an output reaches a root.
const (
	byVarsFrom    = "varsFrom"
	byWholeRef    = "a whole ref"
	byNestedRef   = "a ref in an object"
	byRefInText   = "a ref in text"
	byRemoteState = "remote state"
)

// What a root does with an input.
const (
	toUpdate  = "update"
	toReplace = "replace"
	// toPassOn puts it in the root's own outputs, and toRenew has it replace the main resource.
	toPassOn = "pass on"
	toRenew  = "renew"
	toLoop   = "for_each"
)

type randomInput struct {
	variable string
	from     *randomRoot
	// part is what follows the output in the expression that uses it.
	output, part string
	route, use   string
	typed        bool
}

// outputTypes has the outputs of every root. While its main resource is replaced, id is unknown, and mixed, ids and
// token are partly so.
var outputTypes = map[string]string{
	"name": "string", "id": "string", "echo": "string", "token": "string", "keys": "list(string)", "ids": "list(string)",
	"mixed": "object({ name = string, id = string, both = list(string) })",
}

const (
	secretPrefix  = "hush-hush-"
	renamedSuffix = "-renamed"
)

func anyOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (g *randomGraph) next() int {
	g.serial++
	return g.serial
}

// grow makes a chain, a diamond with a tail, or roots that use any earlier ones.
func (g *randomGraph) grow() string {
	shape := anyOf(g.random, "chain", "diamond", "tangle")
	upstreams := map[string][][]int{"chain": {{}, {0}, {1}, {2}}, "diamond": {{}, {0}, {0}, {1, 2}, {3}}}[shape]
	for _, indexes := range upstreams {
		root := g.addRoot()
		for _, i := range indexes {
			g.connect(g.roots[i], root)
		}
	}
	for len(g.roots) < 4 {
		g.addConnectedRoot()
	}
	return "a new " + shape
}

func (g *randomGraph) addRoot() *randomRoot {
	// The letter keeps the order of names apart from the order of dependencies.
	name := fmt.Sprintf("%c%d", 'a'+g.random.IntN(26), g.next())
	root := &randomRoot{
		dir: name, name: name, extras: g.random.IntN(3),
		ownBackend: g.random.IntN(4) == 0, usesSecret: g.random.IntN(3) == 0, callsSharedCode: g.random.IntN(3) == 0,
	}
	g.roots = append(g.roots, root)
	return root
}

func (g *randomGraph) addConnectedRoot() *randomRoot {
	earlier := g.roots
	root := g.addRoot()
	for range min(len(earlier), 1+g.random.IntN(2)) {
		g.connect(anyOf(g.random, earlier...), root)
	}
	return root
}

func (g *randomGraph) connect(from, to *randomRoot) {
	in := randomInput{
		variable: fmt.Sprint("in", g.next()), from: from, typed: g.random.IntN(2) == 0,
		output: anyOf(g.random, "name", "id", "echo", "token", "keys", "ids", "mixed", "mixed"),
		route:  anyOf(g.random, byVarsFrom, byVarsFrom, byWholeRef, byNestedRef, byRefInText, byRemoteState, byRemoteState),
		use:    anyOf(g.random, toUpdate, toReplace, toPassOn, toPassOn, toRenew),
	}
	switch in.output {
	case "mixed":
		in.part = anyOf(g.random, "", ".name", ".id", ".both", ".both[0]")
	case "token":
		in.use = anyOf(g.random, toUpdate, toReplace, toRenew)
	case "keys", "ids":
		in.use = anyOf(g.random, toLoop, toLoop, in.use)
	}
	if in.route == byRefInText && outputTypes[in.output] != "string" {
		in.route = byWholeRef
	}
	to.inputs = append(to.inputs, in)
}

// change makes one random change, and describes it.
func (g *randomGraph) change() (kind, subject string) {
	// Early roots have the most dependents.
	i := min(g.random.IntN(len(g.roots)), g.random.IntN(len(g.roots)))
	root := g.roots[i]
	kind = anyOf(g.random, "label", "generation", "generation", "code", "shared code", "secret",
		"new", "new upstream", "renamed", "pruned", "new input")
	switch {
	case kind == "label":
		root.label = g.next()
	case kind == "code":
		root.code, root.extras = g.next(), g.random.IntN(3)
	case kind == "shared code" && slices.ContainsFunc(g.roots, func(r *randomRoot) bool { return r.callsSharedCode }):
		g.sharedCode++
		return kind, "all"
	case kind == "secret" && slices.ContainsFunc(g.roots, func(r *randomRoot) bool { return r.usesSecret }):
		g.secret++
		return kind, "all"
	case kind == "new" && len(g.roots) < 6:
		root = g.addConnectedRoot()
	case kind == "new upstream" && len(g.roots) < 6:
		upstream := g.addRoot()
		g.roots = slices.Insert(g.roots[:len(g.roots)-1], 0, upstream)
		g.connect(upstream, root)
	case kind == "renamed" && root.name == root.dir && root.nudge > 0:
		root.name += renamedSuffix
		root.generation = anyOf(g.random, root.generation, g.next())
	case kind == "pruned" && len(g.roots) > 3:
		root = anyOf(g.random, g.roots...)
		g.prune(root)
	case kind == "new input" && i < len(g.roots)-1:
		g.connect(root, anyOf(g.random, g.roots[i+1:]...))
	default:
		kind = "generation"
		root.generation = g.next()
	}
	return kind, root.name
}

func (g *randomGraph) prune(gone *randomRoot) {
	g.roots = slices.DeleteFunc(g.roots, func(root *randomRoot) bool { return root == gone })
	for _, root := range g.roots {
		root.inputs = slices.DeleteFunc(root.inputs, func(in randomInput) bool { return in.from == gone })
	}
}

func (r *randomRoot) has(match func(randomInput) bool) bool {
	return slices.ContainsFunc(r.inputs, match)
}

// files returns the documents, as docs.yaml, and all the code.
func (g *randomGraph) files() files {
	written := files{"modules/shared/main.tf": g.sharedModule()}
	documents := doc("Secret", "vault", fmt.Sprintf("{data: {key: %s%d}}", secretPrefix, g.secret))
	for _, root := range g.roots {
		documents += doc("Workspace", root.name, g.spec(root))
		written[root.dir+"/main.tf"] = g.module(root)
	}
	written["docs.yaml"] = documents
	return written
}

// definition is text that changes when the root's own document or code does, or something that it uses directly.
func (g *randomGraph) definition(root *randomRoot) string {
	text := root.name + g.spec(root) + g.module(root)
	if root.usesSecret {
		text += fmt.Sprint("secret ", g.secret)
	}
	if root.callsSharedCode {
		text += g.sharedModule()
	}
	return text
}

func (g *randomGraph) sharedModule() string {
	return fmt.Sprintf(`resource "terraform_data" "shared" { triggers_replace = %d }
output "id" { value = terraform_data.shared.id }
`, g.sharedCode)
}

func (g *randomGraph) spec(root *randomRoot) string {
	text := func(format string, args ...any) json.RawMessage {
		return json.RawMessage(quote(fmt.Sprintf(format, args...)))
	}
	spec := workspace.Spec{
		Source: "./" + root.dir, Approval: "auto", Engine: engine.Choice{Binary: engine.Binary(g.engine)},
		Vars: map[string]json.RawMessage{
			"label": text("l%d", root.label), "generation": text("g%d", root.generation), "nudge": text("n%d", root.nudge),
		},
		VarsFrom: map[string]workspace.Ref{}, Refs: map[string]workspace.Ref{},
	}
	if !root.ownBackend {
		spec.ShareState = &workspace.Sharing{With: workspace.WholeOrganization}
	}
	if root.name != root.dir {
		spec.RenamedFrom = root.dir
	}
	if root.usesSecret {
		spec.VarsFrom["secret"] = workspace.Ref{Secret: "vault", Key: "key"}
	}
	for _, in := range root.inputs {
		ref := workspace.Ref{Workspace: in.from.name, Output: in.output}
		switch in.route {
		case byVarsFrom:
			spec.VarsFrom[in.variable] = ref
		case byWholeRef:
			spec.Vars[in.variable] = text("${{ refs.%s }}", in.variable)
		case byNestedRef:
			spec.Vars[in.variable] = fmt.Appendf(nil, `{"fixed": "x", "inner": "${{ refs.%s }}"}`, in.variable)
		case byRefInText:
			spec.Vars[in.variable] = text("with-${{ refs.%s }}", in.variable)
		}
		if in.route != byVarsFrom && in.route != byRemoteState {
			spec.Refs[in.variable] = ref
		}
	}
	encoded, _ := json.Marshal(spec) // All its raw values are JSON.
	return string(encoded)
}

// rootTemplate takes the code's version, the count of extras, what else replaces the main resource, and what is
// passed on.
const rootTemplate = `
variable "label" {}
variable "generation" {}
variable "nudge" {}
variable "secret" {
  default   = "none"
  sensitive = true
}
locals { name = "${var.label}-c%d-${md5(jsonencode([%[4]s]))}" }
resource "terraform_data" "main" {
  input            = var.label
  triggers_replace = [var.generation, %[3]s]
}
resource "terraform_data" "extra" {
  count = %[2]d
  input = local.name
}
resource "terraform_data" "secret" { triggers_replace = var.secret }
output "name" { value = local.name }
output "id" { value = terraform_data.main.id }
output "echo" { value = terraform_data.main.output }
output "keys" { value = ["fixed", local.name] }
output "ids" { value = ["fixed", terraform_data.main.id] }
output "mixed" {
  value = { name = local.name, id = terraform_data.main.id, both = [local.name, terraform_data.main.id] }
}
output "token" {
  value     = "${var.secret}/${var.generation == "g0" ? var.label : terraform_data.main.id}"
  sensitive = true
}
`

func (g *randomGraph) module(root *randomRoot) string {
	var code strings.Builder
	var renewing, passedOn []string
	if root.ownBackend {
		fmt.Fprintf(&code, "terraform {\n  backend \"http\" { address = \"%s/%s\" }\n}\n", g.backendURL, root.dir)
	}
	if root.callsSharedCode {
		code.WriteString("module \"shared\" { source = \"../modules/shared\" }\n")
		renewing = append(renewing, "module.shared.id")
	}
	for _, in := range root.inputs {
		block, value := g.declare(in)
		code.WriteString(block)
		argument := "input = " + value
		switch in.use {
		case toReplace:
			argument = "triggers_replace = " + value
		case toLoop:
			argument = "for_each = toset(" + value + ")"
		case toPassOn:
			passedOn = append(passedOn, value)
		case toRenew:
			renewing = append(renewing, value)
		}
		fmt.Fprintf(&code, "resource \"terraform_data\" %q { %s }\n", in.variable, argument)
	}
	fmt.Fprintf(&code, rootTemplate, root.code, root.extras, strings.Join(renewing, ", "), strings.Join(passedOn, ", "))
	return code.String()
}

// declare returns the block through which an input arrives, and the expression for its value.
func (g *randomGraph) declare(in randomInput) (block, value string) {
	if in.route == byRemoteState {
		// The module keeps the workspace's first name through a rename.
		kind, config := "remote", fmt.Sprintf(
			`hostname = "localterraform.com", organization = "default", workspaces = { name = %q }`, in.from.dir)
		if in.from.ownBackend {
			kind, config = "http", fmt.Sprintf(`address = "%s/%s"`, g.backendURL, in.from.dir)
		}
		block = fmt.Sprintf("data \"terraform_remote_state\" %q {\n  backend = %q\n  config  = { %s }\n}\n",
			in.variable, kind, config)
		value = fmt.Sprintf("data.terraform_remote_state.%s.outputs.%s%s", in.variable, in.output, in.part)
		if in.output == "token" {
			// As with the plain CLI, an output loses its mark on the way through a state.
			value = "sensitive(" + value + ")"
		}
		return block, value
	}
	kind := outputTypes[in.output]
	value = "var." + in.variable
	if in.route == byNestedRef {
		kind = "object({ fixed = string, inner = " + kind + " })"
		value += ".inner"
	}
	if !in.typed {
		kind = "any"
	}
	block = fmt.Sprintf("variable %q {\n  type      = %s\n  sensitive = %t\n}\n", in.variable, kind, in.output == "token")
	return block, value + in.part
}
