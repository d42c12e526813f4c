package unknown

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/terraform/tfmodule"
)

// file is a configuration file as the user wrote it.
type file struct {
	name string
	// real is its path with links resolved.
	real   string
	src    []byte
	blocks []*block
	// newlines are the offsets of the line breaks in src.
	newlines []int
}

// span is a range of bytes in a file.
type span struct{ start, end int }

// block is a block at the top of a file.
type block struct {
	file   *file
	kind   string
	labels []string
	// span begins with the block's kind, or in JSON with its body. label is the span of the last label.
	span, label span
	arguments   []*argument
}

// argument is an attribute or a nested block, which JSON does not tell apart.
type argument struct {
	file *file
	name string
	// span covers the name and the value.
	span, key, value span
	expression
}

// expression is what following references needs to know of one.
type expression struct {
	references []*reference
	// alias says that the expression is nothing but its one reference.
	alias bool
	// fields are set for an object whose keys are all constant.
	fields map[string]expression
}

// reference is a name that the expression leaves for the engine to look up.
type reference struct {
	// path has the root name, and then each constant key that follows it.
	path  []string
	steps []step
	// hidesLocals says that a for expression or a dynamic block has taken the name "local" here.
	hidesLocals bool
}

// step is where one part of a reference's path is written.
type step struct {
	span span
	// name is the offset of the name, or -1 if the step is in brackets.
	name int
}

func (f *file) isJSON() bool { return strings.HasSuffix(f.name, ".json") }

func (f *file) isOverride() bool {
	stem := strings.TrimSuffix(f.name, ".json")
	stem = stem[:strings.LastIndex(stem, ".")]
	return stem == "override" || strings.HasSuffix(stem, "_override")
}

func (f *file) lineAt(offset int) int {
	before, _ := slices.BinarySearch(f.newlines, offset)
	return before + 1
}

func (f *file) covers(s span, line int) bool {
	return f.lineAt(s.start) <= line && line <= f.lineAt(s.end)
}

func (f *file) text(s span) string { return string(f.src[s.start:s.end]) }

// parseFile reports false if the file is not valid.
func parseFile(name string, src []byte) (*file, bool) {
	body, err := tfmodule.ParseBody(name, src)
	if err != nil {
		return nil, false
	}
	f := &file{name: name, src: src}
	for offset, c := range src {
		if c == '\n' {
			f.newlines = append(f.newlines, offset)
		}
	}
	native, ok := body.(*hclsyntax.Body)
	if !ok {
		return f, f.readJSON()
	}
	for _, b := range native.Blocks {
		read := &block{file: f, kind: b.Type, labels: b.Labels, span: spanOf(b.Range())}
		if len(b.LabelRanges) > 0 {
			read.label = spanOf(b.LabelRanges[len(b.LabelRanges)-1])
		}
		read.arguments = f.readBody(b.Body, nil)
		f.blocks = append(f.blocks, read)
	}
	return f, true
}

func spanOf(r hcl.Range) span { return span{r.Start.Byte, r.End.Byte} }

// readBody returns the arguments in the order in which they are written. bound are the names of iterators.
func (f *file) readBody(body *hclsyntax.Body, bound []string) (arguments []*argument) {
	for name, a := range body.Attributes {
		arguments = append(arguments, &argument{
			file: f, name: name, span: spanOf(a.SrcRange), key: spanOf(a.NameRange),
			value:      span{a.EqualsRange.End.Byte, a.SrcRange.End.Byte},
			expression: readExpression(a.Expr, bound, func(offset int) int { return offset }),
		})
	}
	for _, b := range body.Blocks {
		nested := &argument{file: f, name: b.Type, span: spanOf(b.Range()), key: spanOf(b.TypeRange)}
		nested.references = f.nestedReferences(b, bound)
		arguments = append(arguments, nested)
	}
	slices.SortFunc(arguments, func(a, b *argument) int { return cmp.Compare(a.span.start, b.span.start) })
	return arguments
}

func (f *file) nestedReferences(b *hclsyntax.Block, bound []string) (references []*reference) {
	var skipped []string
	switch {
	case b.Type == "lifecycle":
		// These look like references, but name the resource's own attributes.
		skipped = []string{"ignore_changes"}
	case b.Type == "dynamic" && len(b.Labels) == 1:
		skipped = []string{"iterator", "for_each"}
		if each, ok := b.Body.Attributes["for_each"]; ok {
			references = readExpression(each.Expr, bound, func(offset int) int { return offset }).references
		}
		iterator := b.Labels[0]
		if named, ok := b.Body.Attributes["iterator"]; ok {
			iterator = hcl.ExprAsKeyword(named.Expr)
		}
		bound = append(slices.Clone(bound), iterator)
	}
	for _, a := range f.readBody(b.Body, bound) {
		if !slices.Contains(skipped, a.name) {
			references = append(references, a.references...)
		}
	}
	return references
}

// readExpression finds the free references. place turns the parser's offsets into the file's.
func readExpression(e hclsyntax.Expression, bound []string, place func(int) int) expression {
	switch e := e.(type) {
	case *hclsyntax.ParenthesesExpr:
		return readExpression(e.Expression, bound, place)
	case *hclsyntax.TemplateWrapExpr:
		return readExpression(e.Wrapped, bound, place)
	case *hclsyntax.ObjectConsExpr:
		object := expression{fields: map[string]expression{}}
		constant := true
		for _, item := range e.Items {
			value := readExpression(item.ValueExpr, bound, place)
			key := readExpression(item.KeyExpr, bound, place)
			object.references = append(append(object.references, key.references...), value.references...)
			name, ok := constantKey(item.KeyExpr)
			constant = constant && ok
			object.fields[name] = value
		}
		if !constant {
			object.fields = nil
		}
		return object
	}
	finder := referenceFinder{scopes: [][]string{bound}, place: place}
	_ = hclsyntax.Walk(e, &finder) // The finder reports nothing.
	_, alias := e.(*hclsyntax.ScopeTraversalExpr)
	return expression{references: finder.found, alias: alias && len(finder.found) == 1}
}

// constantKey reads a key that is a bare name or a plain string. It evaluates nothing that could take long.
func constantKey(e hclsyntax.Expression) (string, bool) {
	key, ok := e.(*hclsyntax.ObjectConsKeyExpr)
	if !ok {
		return "", false
	}
	if name := hcl.ExprAsKeyword(key.Wrapped); name != "" && !key.ForceNonLiteral {
		return name, true
	}
	quoted, ok := key.Wrapped.(*hclsyntax.TemplateExpr)
	if !ok || !quoted.IsStringLiteral() {
		return "", false
	}
	value, _ := quoted.Value(nil)
	return keyText(value)
}

func keyText(key cty.Value) (string, bool) {
	text, err := convert.Convert(key, cty.String)
	if err != nil || text.IsNull() || !text.IsKnown() {
		return "", false
	}
	return text.AsString(), true
}

type referenceFinder struct {
	scopes [][]string
	place  func(int) int
	found  []*reference
}

func (r *referenceFinder) binds(name string) bool {
	return slices.ContainsFunc(r.scopes, func(names []string) bool { return slices.Contains(names, name) })
}

// Enter implements hclsyntax.Walker.
func (r *referenceFinder) Enter(node hclsyntax.Node) hcl.Diagnostics {
	switch node := node.(type) {
	case hclsyntax.ChildScope:
		r.scopes = append(r.scopes, slices.Collect(maps.Keys(node.LocalNames)))
	case *hclsyntax.ScopeTraversalExpr:
		if !r.binds(node.Traversal.RootName()) {
			r.found = append(r.found, r.read(node.Traversal))
		}
	}
	return nil
}

// Exit implements hclsyntax.Walker.
func (r *referenceFinder) Exit(node hclsyntax.Node) hcl.Diagnostics {
	if _, ok := node.(hclsyntax.ChildScope); ok {
		r.scopes = r.scopes[:len(r.scopes)-1]
	}
	return nil
}

func (r *referenceFinder) read(traversal hcl.Traversal) *reference {
	found := &reference{hidesLocals: r.binds("local")}
	for _, part := range traversal {
		name, bare := stepName(part)
		written := spanOf(part.SourceRange())
		at := step{span: span{r.place(written.start), r.place(written.end)}, name: -1}
		if bare {
			at.name = r.place(written.end - len(name))
		}
		found.path = append(found.path, name)
		found.steps = append(found.steps, at)
	}
	return found
}

// stepName returns the key of one step of a traversal, and whether it is written as a bare name.
func stepName(part hcl.Traverser) (name string, bare bool) {
	switch part := part.(type) {
	case hcl.TraverseRoot:
		return part.Name, true
	case hcl.TraverseAttr:
		return part.Name, true
	case hcl.TraverseIndex:
		name, _ = keyText(part.Key)
	}
	return name, false
}

// constant returns the argument's value, if it needs no variable and no function.
func (a *argument) constant() (cty.Value, bool) {
	if len(a.references) > 0 {
		return cty.NilVal, false
	}
	var e hcl.Expression
	var ok bool
	if a.file.isJSON() {
		e, ok = parseJSONExpression(a.file.src[a.value.start:a.value.end])
	} else {
		e, ok = tfmodule.ParseExpression([]byte(a.file.text(a.value) + "\n"))
	}
	if !ok {
		return cty.NilVal, false
	}
	value, diagnostics := e.Value(&hcl.EvalContext{})
	return value, !diagnostics.HasErrors() && value.IsWhollyKnown()
}

// edit replaces a span of a file.
type edit struct {
	span span
	text string
}

// erase returns the edit that leaves only the line breaks of a span.
func (f *file) erase(s span) edit {
	return edit{s, strings.Repeat("\n", bytes.Count(f.src[s.start:s.end], []byte("\n")))}
}

// drop returns the edit that takes an argument out of its block. In JSON it becomes a comment, so no comma moves.
func (a *argument) drop() edit {
	if a.file.isJSON() {
		return edit{a.key, `"//"`}
	}
	return a.file.erase(a.span)
}

// edited returns a span of the file with those of the edits made that lie in it. An edit within another is passed over.
func (f *file) edited(within span, edits []edit) string {
	edits = slices.Clone(edits)
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.span.start, b.span.start) })
	var text strings.Builder
	done := within.start
	for _, e := range edits {
		if e.span.start >= done && e.span.end <= within.end {
			text.Write(f.src[done:e.span.start])
			text.WriteString(e.text)
			done = e.span.end
		}
	}
	text.Write(f.src[done:within.end])
	return text.String()
}
