package e2e

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// repoFile is a file or a link of a generated repository.
type repoFile struct {
	content, target string
	executable      bool
}

// layout is a generated repository. What is under vendor/ is a submodule. An edit replaces the mark, v and a number,
// that each file has.
type layout map[string]repoFile

func holding(name, expression string) string {
	return fmt.Sprintf("resource \"terraform_data\" %q {\n  input = [\"v0\", %s]\n}\n", name, expression)
}

// running returns a resource whose provisioner runs a command. The test finds the command in the state.
func running(name, command, more, when string) string {
	return fmt.Sprintf(`resource "terraform_data" "script_%s" { # v0
  input = %q
  %s
  provisioner "local-exec" {
    %s
    command = "(${self.input}) || true"
  }
}`, name, command, more, when)
}

// hidden spells a path so that no reading of the code can find it.
func hidden(name string) string { return base64.StdEncoding.EncodeToString([]byte(name)) }

// chosen is 0, 1 or 2, as the root module's file pick has it.
const chosen = `${parseint(substr(filemd5("pick"), 0, 2), 16) % 3}`

// features are the ways in which a root module may use the repository. Each is one of its files.
var features = layout{
	"nested.tf":    {content: `module "app" { source = "../../modules/app" } # v0`},
	"linked.tf":    {content: `module "current" { source = "../../modules/current" } # v0`},
	"common.tf":    {target: "../../shared/one.tf"},
	"vendored.tf":  {content: `module "vendored" { source = "../../vendor/module" } # v0`},
	"computed.tf":  {content: holding("computed", `file("${path.module}/../../conf/`+chosen+`.txt")`)},
	"live.tf":      {content: holding("live", `file("../../live/`+chosen+`.txt")`)},
	"opaque.tf":    {content: holding("opaque", `file(base64decode("`+hidden("../../live/alias.txt")+`"))`)},
	"deep.tf":      {content: holding("deep", `[for f in fileset("../..", "data/**/*.json") : filemd5("../../${f}")]`)},
	"shallow.tf":   {content: holding("shallow", `fileset(path.module, "*.{txt,env}")`)},
	"exists.tf":    {content: holding("exists", `fileexists("../../flags/on"), fileexists("../../vendor/files/on")`)},
	"flagged.tf":   {content: holding("flagged", `fileexists("../../flags/`+chosen+`.txt")`)},
	"optional.tf":  {content: holding("optional", `try(file("../../optional/`+chosen+`.txt"), "none")`)},
	"templated.tf": {content: holding("templated", `templatefile("../../shared/page.tftpl", { dir = "../../conf" })`)},
	"json.tf.json": {content: `{"resource": {"terraform_data": {"json": {"input":
		["v0", "${try(file(\"../../vendor/files/0.txt\"), \"\")}", "${fileexists(\"../../data/on\")}"]}}}}`},
	"external.tf": {content: `data "external" "a" { program = ["sh", "../../scripts/query.sh"] }
` + holding("external", "data.external.a.result")},
	// The first of these scripts runs just once, the second never, and the third in every apply.
	"report.tf":   {content: running("report", "../../scripts/report.sh", "", "")},
	"teardown.tf": {content: running("teardown", "sh ../../scripts/teardown.sh", "", "when = destroy")},
	"always.tf": {content: `variable "TFC_RUN_ID" {}
` + running("always", "sh ../../scripts/opaque.sh", "triggers_replace = var.TFC_RUN_ID", "")},
}

const (
	rootsPerRepository = 3
	featuresPerRoot    = 3
)

// newLayout generates a repository. Its roots are roots/r0, roots/r1 and so on.
func newLayout(random *rand.Rand) layout {
	l := layout{
		"modules/app/main.tf": {content: `module "net" { source = "../net" }
` + holding("app", `file("${path.module}/0.txt")`)},
		"modules/net/main.tf":   {content: holding("net", `fileexists("${path.module}/on")`)},
		"modules/alt/main.tf":   {content: holding("alt", `fileset(path.module, "*.json")`)},
		"vendor/module/main.tf": {content: holding("vendored", `file("${path.module}/../files/1.txt")`)},
		"shared/one.tf":         {content: holding("common", `"one"`)},
		"shared/two.tf":         {content: holding("common", `"two"`)},
		"shared/page.tftpl":     {content: `v0 ${file("${dir}/1.txt")} ${fileexists("${dir}/on")}`},
		"shared/prod.tfvars":    {content: `size = "v0"`},
		"modules/current":       {target: "net"},
		"live":                  {target: "conf"},
		"conf/alias.txt":        {target: "0.txt"},
		"spare/alias.txt":       {target: "../conf/2.txt"},
		"data/more":             {target: "../extra"},
		"flags/2.txt":           {target: "../optional/1.txt"},
		"lib/common.sh":         {content: "echo v0\n[ -f ../../lib/local.env ] && cat ../../lib/local.env\n"},
		"scripts/report.sh": {executable: true, content: `#!/bin/sh
echo v0
. "$(dirname "$0")/../lib/common.sh"
cat ../../payload/0.txt
[ -f ../../flags/on ] && echo on
`},
		"scripts/teardown.sh": {content: "echo v0\nfor key in ../../keys/*.txt; do cat \"$key\"; done\n"},
		"scripts/opaque.sh": {content: fmt.Sprintf(
			"echo v0\ncat \"$(echo %s | base64 -d)\"\nls \"$(echo %s | base64 -d)\"\n",
			hidden("../../payload/1.txt"), hidden("../../extra"),
		)},
		"scripts/query.sh": {content: `cd ../../optional 2> /dev/null
printf '{"a": "v0 %s"}' "$(cat *.txt ../payload/2.txt 2> /dev/null | cksum)"
`},
	}
	for name := range strings.FieldsSeq(`README.md docs/README.md modules/app/0.txt modules/app/README.md conf/0.txt
		conf/1.txt conf/2.txt spare/0.txt spare/1.txt spare/2.txt data/x.json data/sub/y.json extra/x.json flags/0.txt
		optional/1.txt payload/0.txt payload/1.txt payload/2.txt keys/0.txt vendor/README.md vendor/files/0.txt
		vendor/files/1.txt`) {
		l[name] = repoFile{content: name + " v0"}
	}
	names := slices.Sorted(maps.Keys(features))
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for i := range rootsPerRepository {
		root := fmt.Sprint("roots/r", i)
		l[root+"/main.tf"] = repoFile{content: "variable \"tag\" { default = \"\" }\nvariable \"size\" { default = \"\" }\n" +
			holding("main", "var.tag, var.size")}
		l[root+"/pick"] = repoFile{content: fmt.Sprint("v", random.IntN(100))}
		for _, name := range names[i*featuresPerRoot:][:featuresPerRoot] {
			l[root+"/"+name] = features[name]
		}
	}
	return l
}

// editor makes random changes to a layout.
type editor struct {
	layout
	random *rand.Rand
	serial int
}

var mark = regexp.MustCompile(`\bv\d+\b`)

// change makes one change, and returns its kind and what it was. It returns "" if it could make none.
func (e *editor) change() (kind, what string) {
	e.serial++
	kinds := []struct {
		name   string
		weight int
		make   func() string
	}{
		{"edit", 6, e.edit}, {"add", 6, e.add}, {"remove", 2, e.remove}, {"rename", 2, e.rename}, {"mode", 1, e.chmod},
		{"link", 2, e.retarget}, {"link", 1, e.addLink}, {"submodule", 2, e.bump},
	}
	var deck []int
	for i, k := range kinds {
		deck = append(deck, slices.Repeat([]int{i}, k.weight)...)
	}
	k := kinds[oneOf(e.random, deck)]
	what = k.make()
	if what == "" {
		return "", ""
	}
	return k.name, k.name + " " + what
}

func oneOf[T any](random *rand.Rand, choices []T) (choice T) {
	if len(choices) == 0 {
		return choice
	}
	return choices[random.IntN(len(choices))]
}

func (e *editor) pick(wanted func(name string, f repoFile) bool) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(e.layout)), func(name string) bool {
		return !wanted(name, e.layout[name])
	})
	return oneOf(e.random, names)
}

func anyFile(name string, _ repoFile) bool { return name != "vendor/README.md" }
func plainFile(_ string, f repoFile) bool  { return f.target == "" }
func vendored(name string, f repoFile) bool {
	return strings.HasPrefix(name, "vendor/") && f.target == ""
}

// free reports whether a file can be put at a path.
func (e *editor) free(name string) bool {
	for other := range e.layout {
		if other == name || strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/") {
			return false
		}
	}
	return true
}

func (e *editor) edit() string { return e.editFile(e.pick(plainFile)) }

func (e *editor) editFile(name string) string {
	f := e.layout[name]
	f.content = mark.ReplaceAllString(f.content, fmt.Sprint("v", 100+e.serial))
	e.layout[name] = f
	return name
}

// newName returns a path, beside a file that is wanted, of the kinds that the features look for.
func (e *editor) newName(beside func(string, repoFile) bool) string {
	dir := path.Dir(e.pick(beside))
	if e.random.IntN(8) == 0 {
		dir = path.Join(dir, "sub")
	}
	// A directory that has lost its last file must be able to come back.
	if e.random.IntN(5) == 0 {
		dir = oneOf(e.random, []string{"flags", "optional", "keys", "extra", "payload"})
	}
	return path.Join(dir, oneOf(e.random, []string{
		"0.txt", "1.txt", "2.txt", "on", "x.json", "y.json", "local.env", "NOTES.md", "extra.tf", "extra.tofu",
		"extra.auto.tfvars", "terraform.tfvars",
	}))
}

func (e *editor) add() string { return e.addFile(e.newName(anyFile)) }

func (e *editor) addFile(name string) string {
	if !e.free(name) {
		return ""
	}
	content := fmt.Sprint("v", 100+e.serial)
	switch path.Ext(name) {
	case ".tf", ".tofu":
		content = holding(fmt.Sprint("extra", e.serial), "1")
	case ".tfvars":
		content = fmt.Sprintf("tag = %q", content)
	}
	e.layout[name] = repoFile{content: content}
	return name
}

func (e *editor) remove() string {
	name := e.pick(anyFile)
	delete(e.layout, name)
	return name
}

func (e *editor) rename() string {
	from := e.pick(func(name string, f repoFile) bool { return anyFile(name, f) && f.target == "" })
	to := e.newName(anyFile)
	if dir := path.Dir(from); e.random.IntN(4) == 0 && dir != "." && dir != "vendor" {
		from, to = dir, fmt.Sprint(dir, e.serial)
	} else if path.Ext(to) != path.Ext(from) {
		to = path.Join(path.Dir(to), path.Base(from))
	}
	if !e.free(to) {
		return ""
	}
	for name, f := range maps.Clone(e.layout) {
		if name == from || strings.HasPrefix(name, from+"/") {
			delete(e.layout, name)
			e.layout[to+strings.TrimPrefix(name, from)] = f
		}
	}
	return from + " to " + to
}

func (e *editor) chmod() string {
	scriptsOnly := e.random.IntN(2) == 0
	name := e.pick(func(name string, f repoFile) bool {
		return f.target == "" && (!scriptsOnly || path.Ext(name) == ".sh")
	})
	if name != "" {
		e.layout[name] = repoFile{content: e.layout[name].content, executable: !e.layout[name].executable}
	}
	return name
}

// twins are the directories that can stand for one another.
var twins = map[string][]string{
	"live":            {"conf", "spare"},
	"modules/current": {"modules/net", "modules/alt", "vendor/module"},
	"data/more":       {"extra", "keys", "vendor/files"},
}

func (e *editor) retarget() string {
	name := e.pick(func(_ string, f repoFile) bool { return f.target != "" })
	if choices := twins[name]; choices != nil {
		return e.link(name, oneOf(e.random, choices))
	}
	return e.linkToFile(name)
}

// addLink makes a new link, or puts one in the place of a file.
func (e *editor) addLink() string {
	name := e.newName(anyFile)
	if _, replaces := e.layout[name]; !replaces && !e.free(name) {
		return ""
	}
	return e.linkToFile(name)
}

func (e *editor) linkToFile(name string) string {
	target := e.pick(func(other string, _ repoFile) bool {
		return other != name && path.Ext(other) == path.Ext(name) && twins[other] == nil
	})
	if target == "" || e.random.IntN(6) == 0 {
		target = "optional/2.txt"
	}
	return e.link(name, target)
}

func (e *editor) link(name, target string) string {
	relative, err := filepath.Rel(path.Dir(name), target)
	if name == "" || err != nil {
		return ""
	}
	e.layout[name] = repoFile{target: relative}
	return name + " to " + target
}

func (e *editor) bump() string {
	if e.random.IntN(3) == 0 {
		return e.addFile(path.Join("vendor/files", path.Base(e.newName(vendored))))
	}
	return e.editFile(e.pick(vendored))
}
