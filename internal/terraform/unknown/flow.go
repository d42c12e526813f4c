package unknown

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// source is what a flow looks for.
type source int

const (
	// unknownParts are the parts of planned values that are not known.
	unknownParts source = iota
	// movedVariables are the variables that have such parts. None of one is there while the engine loads modules.
	movedVariables
	// blindProviders are the providers that are configured with unknown parts.
	blindProviders
)

// maxPath bounds the keys that are carried along a chain of references. Fewer keys only ask about more of a value.
const maxPath = 8

// flow follows references back to a source. Each method returns words for the source that it reached, or "".
// It errs towards reaching one: all of a resource or of a function's result depends on all that goes into it.
type flow struct {
	*Rewrite
	source source
	// blind names the blindProviders.
	blind map[string]bool
	// visited has the answer to each question, which is "" while the question is open.
	visited map[question]string
}

type question struct {
	call *call
	path string
}

func (r *Rewrite) follow(s source) *flow {
	return &flow{Rewrite: r, source: s, visited: map[question]string{}}
}

// expression asks about the part of an expression's value that lies at a path.
func (f *flow) expression(c *call, e expression, path []string) string {
	switch {
	case e.alias:
		return f.reference(c, e.references[0], path)
	case e.fields != nil && len(path) > 0:
		return f.expression(c, e.fields[path[0]], path[1:])
	}
	for _, ref := range e.references {
		if found := f.reference(c, ref, nil); found != "" {
			return found
		}
	}
	return ""
}

func (f *flow) arguments(c *call, arguments ...*argument) string {
	for _, a := range arguments {
		if a == nil {
			continue
		}
		if found := f.expression(c, a.expression, nil); found != "" {
			return found
		}
	}
	return ""
}

func (f *flow) reference(c *call, ref *reference, more []string) string {
	path := slices.Concat(ref.path[ref.subjectLength():], more)
	path = path[:min(len(path), maxPath)]
	subject := strings.TrimPrefix(ref.subject(), "resource.")
	asked := question{c, fmt.Sprintf("%s %q", subject, path)}
	if found, ok := f.visited[asked]; ok {
		return found
	}
	f.visited[asked] = ""
	f.visited[asked] = f.subject(c, subject, path)
	return f.visited[asked]
}

func (f *flow) subject(c *call, subject string, path []string) string {
	kind, name, _ := strings.Cut(subject, ".")
	o := c.objects[subject]
	switch {
	case kind == "local" && c.locals[name] != nil:
		return f.expression(c, c.locals[name].expression, path)
	case o == nil:
		return ""
	case kind == "var":
		return f.variable(c, name, path)
	case kind == "module":
		return f.outputs(c.children[name], path)
	}
	if reader := f.readers[o]; reader != nil && f.source == unknownParts {
		within := path
		if o.isRepeated() && len(within) > 0 {
			within = within[1:]
		}
		if found := f.unknownOutput(reader, within); found != "" {
			return found
		}
	}
	return cmp.Or(f.object(c, o), f.enclosing(c))
}

func (f *flow) variable(c *call, name string, path []string) string {
	if c.parent != nil {
		given := c.block.argument(name)
		if given == nil {
			return ""
		}
		return cmp.Or(f.expression(c.parent, given.expression, path), f.iteration(c, given))
	}
	value, moved := f.variables[name]
	if moved && (f.source == movedVariables || f.source == unknownParts && unknownAt(value, path)) {
		return "var." + name
	}
	return ""
}

// iteration asks about what a module's argument takes from each.value.
func (f *flow) iteration(c *call, given *argument) string {
	if !slices.ContainsFunc(given.references, func(ref *reference) bool { return ref.path[0] == "each" }) {
		return ""
	}
	return f.arguments(c.parent, c.block.argument("for_each"))
}

// outputs asks about the value of a module call.
func (f *flow) outputs(c *call, path []string) string {
	if c.block.isRepeated() && len(path) > 0 {
		path = path[1:]
	}
	if len(path) > 0 && c.objects["output."+path[0]] != nil {
		value := c.objects["output."+path[0]].argument("value")
		if value == nil {
			return ""
		}
		return f.expression(c, value.expression, path[1:])
	}
	// With depends_on, whatever changes in the module puts off the reading of a data source.
	found := f.object(c.parent, c.block)
	for _, file := range c.files {
		for _, b := range file.blocks {
			found = cmp.Or(found, f.block(c, b))
		}
	}
	for _, child := range c.children {
		found = cmp.Or(found, f.outputs(child, nil))
	}
	return found
}

// enclosing asks about what the data sources of a module wait for.
func (f *flow) enclosing(c *call) string {
	if c.parent == nil {
		return ""
	}
	return cmp.Or(f.arguments(c.parent, c.block.argument(dependsOn)), f.enclosing(c.parent))
}

func (f *flow) object(c *call, o *object) (found string) {
	for _, b := range o.blocks {
		found = cmp.Or(found, f.block(c, b))
	}
	return found
}

func (f *flow) block(c *call, b *block) string {
	if name := b.provider(); f.blind[name] {
		return "provider " + name
	}
	return f.arguments(c, b.arguments...)
}

// provider returns the local name of the provider that the block configures or uses, or "".
func (b *block) provider() string {
	if len(b.labels) == 0 || b.kind != "provider" && labelCounts[b.kind] != 2 {
		return ""
	}
	if b.kind == "provider" {
		return b.labels[0]
	}
	for _, a := range b.arguments {
		if a.name == "provider" {
			name, _, _ := strings.Cut(strings.Trim(b.file.text(a.value), ` "`), ".")
			return name
		}
	}
	name, _, _ := strings.Cut(b.labels[0], "_")
	return name
}

// unknownOutput asks about a path within one instance of a reader.
func (r *Rewrite) unknownOutput(reader *reader, path []string) string {
	if len(path) > 0 {
		if !slices.Contains([]string{"outputs", "values", "nonsensitive_values"}, path[0]) {
			return ""
		}
		path = path[1:]
	}
	for _, index := range reader.targets() {
		u := r.upstreams[index]
		if !unknownAt(cty.ObjectVal(u.values), path) {
			continue
		}
		if len(path) == 0 {
			return "an output of " + u.Workspace
		}
		return fmt.Sprintf("the output %s of %s", path[0], u.Workspace)
	}
	return ""
}
