package discover

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// settingsFile is a file for -var-file or -backend-config.
type settingsFile struct {
	path    string
	values  map[string]cty.Value
	backend bool
	// problem is why it could not be read whole.
	problem *Note
}

var (
	settingsExtension = regexp.MustCompile(`\.(tfvars|tfvars\.json|tfbackend|hcl|conf|config|cfg|backend)$`)
	// fillerWord matches a word of a file's name that says what the file is, not which environment it is for.
	fillerWord = regexp.MustCompile(`^(terraform|tofu|vars?|variables|values|inputs?|main|backends?|config|state|` +
		`s3|gcs|azurerm)$`)
	// sharedName matches the name of a file that is for every environment.
	sharedName = regexp.MustCompile(`(?i)^_*(|common|globals?|shared|defaults?|base|all)$`)
	// asideName matches the name of a file that is no environment, and that not every run is given.
	asideName = regexp.MustCompile(`(?i)(^|[._-])(example|sample|template|fixtures?|secrets?|local)($|[._-])`)
	// settingsDir matches a directory that only gathers such files.
	settingsDir = regexp.MustCompile(`(?i)^(envs?|environments?|stages?|(tf)?vars|variables|configs?|backends?|` +
		`backend[-_]configs?|workspaces?)$`)
)

// readSettings records a file if it holds variables that are not read unasked, or settings of a backend.
func (c *checkout) readSettings(name string) {
	base := path.Base(name)
	if !settingsExtension.MatchString(base) || strings.HasPrefix(base, ".") || strings.Contains(base, ".auto.tfvars") {
		return
	}
	if isAutomatic(base) && c.modules[path.Dir(name)] != nil {
		return
	}
	f := c.loadSettings(name)
	variables := strings.Contains(base, ".tfvars")
	locates := f.setsAny(locatingArguments)
	named := strings.Contains(strings.ToLower(path.Join(path.Base(path.Dir(name)), base)), "backend")
	f.backend = strings.HasSuffix(base, "backend") || locates && (named || !variables && f.problem == nil)
	if f.backend || variables {
		c.settings = append(c.settings, f)
	}
}

// isAutomatic reports whether the engines read a variable file of this name unasked.
func isAutomatic(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return name == "terraform.tfvars" || strings.HasSuffix(name, ".auto.tfvars")
}

func (c *checkout) loadSettings(name string) *settingsFile {
	body, problem := c.parse(name)
	f := &settingsFile{path: name, values: map[string]cty.Value{}, problem: problem}
	// A file with other blocks than a backend's is another tool's.
	if native, ok := body.(*hclsyntax.Body); ok && slices.ContainsFunc(native.Blocks, isForeignBlock) {
		return f
	}
	for argument, expr := range backendArguments(body) {
		f.values[argument] = constantValue(expr)
	}
	if strings.HasSuffix(name, ".json") {
		// JSON cannot tell a variable named workspaces from such a block.
		maps.DeleteFunc(f.values, func(name string, _ cty.Value) bool { return strings.Contains(name, ".") })
	}
	return f
}

func isForeignBlock(b *hclsyntax.Block) bool {
	return !slices.Contains([]string{"workspaces", "assume_role", "endpoints", "exec"}, b.Type)
}

func (f *settingsFile) setsAny(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return f.values[name] != cty.NilVal })
}

// stem returns the words of the file's name that may name an environment or a root.
func (f *settingsFile) stem() string {
	stem := settingsExtension.ReplaceAllString(path.Base(f.path), "")
	words := slices.DeleteFunc(strings.Split(stem, "."), fillerWord.MatchString)
	stem = strings.Join(words, ".")
	for _, separator := range []string{"-", "_"} {
		words = strings.Split(stem, separator)
		for len(words) > 0 && fillerWord.MatchString(words[0]) {
			words = words[1:]
		}
		for len(words) > 0 && fillerWord.MatchString(words[len(words)-1]) {
			words = words[:len(words)-1]
		}
		stem = strings.Join(words, separator)
	}
	return stem
}

// owner returns the nearest module whose directory holds the file, or nil.
func (c *checkout) owner(file string) *module {
	for _, dir := range upwards(path.Dir(file)) {
		if m := c.modules[dir]; m != nil && !c.onlyLinkedTo(m) {
			return m
		}
	}
	return nil
}

// listUnusedFiles notes the variable and backend files that no workspace is given, unless they are an example's.
func (c *checkout) listUnusedFiles(all []*Workspace) {
	used, roots := map[string]bool{}, map[*module]bool{}
	for _, w := range all {
		roots[w.root] = true
		for _, f := range slices.Concat(w.env.varFiles, w.env.backendFiles) {
			used[f.path] = true
		}
	}
	for _, f := range c.settings {
		owner := c.owner(f.path)
		if used[f.path] || owner != nil && !roots[owner] || c.isExample(newModule(path.Dir(f.path))) {
			continue
		}
		field := "varFiles"
		if f.backend {
			field = "backendConfigFiles"
		}
		c.note(f.path, "No workspace is given this file. If your pipeline uses it, add it to spec.%s.", field)
	}
}
