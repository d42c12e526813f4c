package node

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// Parse returns the documents of a YAML or JSON file, less the empty ones.
func (r *Report) Parse(file string, data []byte) []*Node {
	text, ok := r.DecodeText(file, data)
	if !ok {
		return nil
	}
	// JSON has its own reader, because YAML refuses some of it, such as surrogate pairs.
	b := &builder{file: file}
	docs, err := b.readJSON(text)
	if jsonErr := err; err != nil && !err.limit {
		b = &builder{file: file}
		docs, err = b.readYAML(text)
		if err != nil && strings.HasSuffix(strings.ToLower(file), ".json") {
			err = jsonErr
		}
	}
	r.Absorb(&b.report)
	if err != nil {
		r.ErrorAt(Pos{file, max(err.line, 1)}, "%s", err.text)
	}
	return slices.DeleteFunc(docs, (*Node).Absent)
}

// stop is an error after which the rest of a file cannot be read.
type stop struct {
	line  int
	text  string
	limit bool
}

// builder makes the nodes of one file, within the limits.
type builder struct {
	file          string
	report        Report
	values, bytes int
}

func (b *builder) add(parent *Node, key string, line, depth, size int) (*Node, *stop) {
	b.values++
	b.bytes += len(key) + size
	switch {
	case depth > MaxDepth:
		return nil, &stop{
			line,
			fmt.Sprintf("values are nested deeper than the limit of %d; flatten them, and let no alias hold itself", MaxDepth),
			true,
		}
	case b.values > MaxValues || b.bytes > MaxExpanded:
		return nil, &stop{
			line,
			fmt.Sprintf("with aliases expanded, the file passes the limit of %d values or %d MiB; split it",
				MaxValues, MaxExpanded>>20),
			true,
		}
	}
	return &Node{Pos: Pos{b.file, line}, parent: parent, key: key}, nil
}

func (b *builder) set(mapping, field *Node) {
	if first, twice := mapping.Fields[field.key]; twice {
		b.report.Errorf(field, "duplicate key, first given on line %d; keep one", first.Line)
		return
	}
	mapping.Fields[field.key] = field
}

// The library reads YAML 1.2's syntax but refuses its directive.
var versionDirective = regexp.MustCompile(`(?m)^%YAML +1\.2\b`)

func (b *builder) readYAML(text string) (docs []*Node, _ *stop) {
	if i := strings.IndexFunc(text, func(c rune) bool { return unicode.IsControl(c) && c != '\n' && c != '\t' }); i >= 0 {
		return nil, &stop{
			line: posOf(b.file, text, i).Line,
			text: `YAML cannot hold a control character; remove it, or write it as \uXXXX in double quotes`,
		}
	}
	separators := 0
	for _, sign := range []string{",", ":", "- ", "-\t", "-\n", "? ", "?\t", "?\n"} {
		separators += strings.Count(text, sign)
	}
	if separators > MaxSeparators {
		return nil, &stop{
			text:  fmt.Sprintf("the file passes the limit of %d commas, colons and dashes; split it", MaxSeparators),
			limit: true,
		}
	}
	if strings.Contains(text, "%YAML") {
		text = versionDirective.ReplaceAllString(text, "%YAML 1.1")
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return docs, b.explain(syntaxError(err), text)
		}
		for _, root := range doc.Content {
			n, err := b.convert(root, nil, "", root.Line, 0)
			if err != nil {
				return docs, err
			}
			docs = append(docs, n)
		}
	}
}

// noBreakSpace matches a no-break space where YAML needs a plain space, as in text pasted from a web page.
var noBreakSpace = regexp.MustCompile(`(?m)(^ *-?|:)\x{a0}`)

// explain names a cause that cannot be seen in an editor, if it is on or just above the error's line.
func (b *builder) explain(err *stop, text string) *stop {
	if at := noBreakSpace.FindStringIndex(text); at != nil {
		if line := posOf(b.file, text, at[0]).Line; line == err.line || line == err.line-1 {
			return &stop{
				line: line,
				text: "invalid YAML: a no-break space (U+00A0) is not a space; type a plain one in its place",
			}
		}
	}
	return err
}

// syntaxError converts an error of the YAML library. The result quotes nothing of the file, which may hold secrets.
func syntaxError(err error) *stop {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &stop{text: "invalid YAML; check the indentation and quotes"}
	}
	line := e.Mark.Line
	cause := e.Message
	remedy := "check the indentation, and quote text that holds ': ', '#' or brackets"
	switch {
	case strings.Contains(cause, "anchor"):
		cause = "an alias has no anchor before it in its document"
		remedy = "add the anchor, or quote text that starts with *"
	case strings.Contains(cause, "expected alphabetic or numeric character"):
		cause = "* or & starts an alias or an anchor"
		remedy = "quote text that starts with one, such as a schedule"
	case strings.Contains(cause, "max depth"):
		cause = fmt.Sprintf("values are nested deeper than the limit of %d", MaxDepth)
		remedy = "flatten them"
	case strings.Contains(cause, "cannot start any token"), strings.Contains(cause, "tab character"):
		remedy = "indent with spaces, not tabs, and quote text that starts with @, % or `"
	case strings.Contains(cause, "unexpected end of stream"), strings.Contains(cause, "unexpected document indicator"):
		line = e.ContextMark.Line
		remedy = "close the quote"
	case strings.Contains(cause, "expected ':'"), strings.Contains(cause, "expected ','"):
		line = e.ContextMark.Line
	}
	return &stop{line: line, text: "invalid YAML: " + cause + "; " + remedy}
}

func (b *builder) convert(y *yaml.Node, parent *Node, key string, line, depth int) (*Node, *stop) {
	if y.Alias != nil {
		y = y.Alias
	}
	n, err := b.add(parent, key, line, depth, len(y.Value))
	if err != nil {
		return nil, err
	}
	switch y.Kind {
	case yaml.MappingNode:
		n.Kind = Map
		n.Fields = make(map[string]*Node, len(y.Content)/2)
		err = b.fill(n, y, depth)
	case yaml.SequenceNode:
		n.Kind = List
		n.Items = make([]*Node, len(y.Content))
		for i, item := range y.Content {
			n.Items[i], err = b.convert(item, n, strconv.Itoa(i), item.Line, depth+1)
			if err != nil {
				break
			}
		}
	default:
		n.Kind = String
		n.Text = y.Value
		if y.Style == 0 {
			n.Kind = plainKind(y.Value)
		} else if y.Style&yaml.LiteralStyle != 0 {
			n.blockLine = y.Line + 1
		}
	}
	if y.Style&yaml.TaggedStyle != 0 {
		b.applyTag(n, y.Tag)
	}
	return n, err
}

var tagKinds = map[string]Kind{
	"!!null":  Null,
	"!!bool":  Bool,
	"!!int":   Number,
	"!!float": Number,
	"!!str":   String,
	"!!seq":   List,
	"!!map":   Map,
}

func (b *builder) applyTag(n *Node, tag string) {
	kind, known := tagKinds[tag]
	switch {
	case !known:
		b.report.Errorf(n, "this YAML tag is not supported; remove it, or quote text that starts with !")
	case kind == n.Kind:
	case n.Kind == String && kind == plainKind(n.Text):
		n.Kind = kind
	default:
		b.report.Errorf(n, "the value is not %s, as its tag says; remove the tag", kind)
	}
}

// fill sets a mapping's own fields, then those that it merges with << and lacks.
func (b *builder) fill(n *Node, y *yaml.Node, depth int) *stop {
	var merged []*yaml.Node
	for pair := range slices.Chunk(y.Content, 2) {
		key := pair[0]
		value := pair[1]
		line := pair[0].Line
		if key.Alias != nil {
			key = key.Alias
		}
		switch {
		case key.Kind != yaml.ScalarNode:
			b.report.ErrorAt(Pos{b.file, line}, "a key must be text; quote a value that starts with {{")
		case key.Tag == "!!merge":
			merged = append(merged, value)
		default:
			field, err := b.convert(value, n, key.Value, line, depth+1)
			if err != nil {
				return err
			}
			b.set(n, field)
		}
	}
	for _, value := range merged {
		source, err := b.convert(value, n, "<<", value.Line, depth+1)
		if err != nil {
			return err
		}
		b.merge(n, source)
	}
	return nil
}

func (b *builder) merge(n, source *Node) {
	sources := source.Items
	if source.Kind != List {
		sources = []*Node{source}
	}
	for _, source := range sources {
		if source.Kind != Map {
			b.report.Errorf(source, "only mappings can be merged; name the anchor of one")
		}
		for key, field := range source.Fields {
			if n.Fields[key] == nil {
				n.Fields[key], field.parent = field, n
			}
		}
	}
}
