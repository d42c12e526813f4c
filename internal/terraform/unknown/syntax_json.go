package unknown

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"furrow/internal/terraform/tfmodule"
)

// jsonValue is a value with its place in the file, which HCL's own JSON parser keeps to itself.
type jsonValue struct {
	span span
	// kind is the first byte of the value.
	kind byte
	// text is the content of a string.
	text string
	// key is set for a member of an object.
	key      *jsonValue
	elements []*jsonValue
}

// labelCounts says how many levels of a JSON object are a block's labels.
var labelCounts = map[string]int{
	"resource": 2, "data": 2, "ephemeral": 2, "action": 2,
	"variable": 1, "output": 1, "module": 1, "provider": 1, "check": 1,
}

const jsonComment = "//"

func parseJSONExpression(src []byte) (hcl.Expression, bool) {
	e, diagnostics := hcljson.ParseExpression(src, "")
	return e, !diagnostics.HasErrors()
}

// scanJSON reads the next value. The file's depth has been checked.
func scanJSON(tokens *json.Decoder, src []byte) (*jsonValue, bool) {
	rest := src[tokens.InputOffset():]
	start := len(src) - len(bytes.TrimLeft(rest, " \t\r\n,:"))
	token, err := tokens.Token()
	if err != nil {
		return nil, false
	}
	v := &jsonValue{kind: src[start]}
	v.text, _ = token.(string)
	if v.kind == '{' || v.kind == '[' {
		for tokens.More() {
			element, ok := scanElement(tokens, src, v.kind == '{')
			if !ok {
				return nil, false
			}
			v.elements = append(v.elements, element)
		}
		if _, err := tokens.Token(); err != nil {
			return nil, false
		}
	}
	v.span = span{start, int(tokens.InputOffset())}
	return v, true
}

func scanElement(tokens *json.Decoder, src []byte, keyed bool) (*jsonValue, bool) {
	first, ok := scanJSON(tokens, src)
	if !ok || !keyed {
		return first, ok
	}
	value, ok := scanJSON(tokens, src)
	if ok {
		value.key = first
	}
	return value, ok
}

// objects returns the value if it is an object, or else the objects in it: HCL takes either for a block.
func (v *jsonValue) objects() []*jsonValue {
	if v.kind == '{' {
		return []*jsonValue{v}
	}
	return slices.DeleteFunc(slices.Clone(v.elements), func(e *jsonValue) bool { return e.kind != '{' })
}

func (v *jsonValue) members() (members []*jsonValue) {
	for _, object := range v.objects() {
		members = append(members, object.elements...)
	}
	return members
}

func (v *jsonValue) member(name string) *jsonValue {
	for _, m := range v.members() {
		if m.key.text == name {
			return m
		}
	}
	return nil
}

func (f *file) readJSON() bool {
	tokens := json.NewDecoder(bytes.NewReader(f.src))
	tokens.UseNumber()
	top, ok := scanJSON(tokens, f.src)
	if !ok {
		return false
	}
	reader := jsonReader{file: f}
	for _, m := range top.members() {
		if m.key.text != jsonComment {
			reader.readBlocks(m.key.text, nil, m)
		}
	}
	return !reader.missed
}

type jsonReader struct {
	*file
	// missed says that a string which could not be parsed may refer to a remote state.
	missed bool
}

func (r *jsonReader) readBlocks(kind string, labels []string, v *jsonValue) {
	if len(labels) < labelCounts[kind] {
		for _, m := range v.members() {
			r.readBlocks(kind, append(slices.Clone(labels), m.key.text), m)
		}
		return
	}
	for _, body := range v.objects() {
		b := &block{file: r.file, kind: kind, labels: labels, span: body.span, label: v.key.span}
		for _, m := range body.elements {
			if m.key.text != jsonComment {
				b.arguments = append(b.arguments, r.readArgument(kind, m))
			}
		}
		r.blocks = append(r.blocks, b)
	}
}

func (r *jsonReader) readArgument(kind string, v *jsonValue) *argument {
	a := &argument{
		file: r.file, name: v.key.text, span: span{v.key.span.start, v.span.end}, key: v.key.span, value: v.span,
	}
	switch {
	case kind == "variable" && a.name != "validation":
		// The engine takes a default or a description as it is written.
	case kind != "locals" && a.name == dependsOn:
		a.references = r.bareReferences(v)
	default:
		a.expression = r.readValue(v, nil)
	}
	if triggers := v.member("replace_triggered_by"); triggers != nil && kind == "resource" && a.name == "lifecycle" {
		a.references = append(a.references, r.bareReferences(triggers)...)
	}
	return a
}

// bareReferences reads a list whose strings are references, and not templates.
func (r *jsonReader) bareReferences(list *jsonValue) (references []*reference) {
	for _, element := range list.elements {
		if e, ok := tfmodule.ParseExpression([]byte(element.text)); ok && element.kind == '"' {
			references = append(references, readExpression(e, nil, r.placer(element)).references...)
		}
	}
	return references
}

func (r *jsonReader) readValue(v *jsonValue, bound []string) expression {
	if v.kind == '"' {
		return r.readTemplate(v, bound)
	}
	if v.key != nil && v.key.text == "dynamic" && isDynamic(v) {
		return expression{references: r.dynamicReferences(v, bound)}
	}
	var whole expression
	fields := map[string]expression{}
	constant := v.kind == '{'
	for _, element := range v.elements {
		value := r.readValue(element, bound)
		if element.key != nil {
			whole.references = append(whole.references, r.readTemplate(element.key, bound).references...)
			constant = constant && !strings.Contains(element.key.text, "{")
			fields[element.key.text] = value
		}
		whole.references = append(whole.references, value.references...)
	}
	if constant {
		whole.fields = fields
	}
	return whole
}

// isDynamic tells dynamic blocks from an attribute that has the same name.
func isDynamic(v *jsonValue) bool {
	return !slices.ContainsFunc(v.members(), func(m *jsonValue) bool {
		return m.member("for_each") == nil || m.member("content") == nil
	}) && len(v.members()) > 0
}

func (r *jsonReader) dynamicReferences(v *jsonValue, bound []string) (references []*reference) {
	for _, labelled := range v.members() {
		for _, body := range labelled.objects() {
			iterator := labelled.key.text
			if named := body.member("iterator"); named != nil {
				iterator = named.text
			}
			for _, m := range body.elements {
				scope := bound
				if m.key.text != "for_each" {
					scope = append(slices.Clone(bound), iterator)
				}
				references = append(references, r.readValue(m, scope).references...)
			}
		}
	}
	return references
}

func (r *jsonReader) readTemplate(v *jsonValue, bound []string) expression {
	if !strings.Contains(v.text, "{") {
		return expression{}
	}
	e, ok := tfmodule.ParseTemplate([]byte(v.text))
	if !ok {
		r.missed = r.missed || strings.Contains(v.text, remoteStateType) || strings.Contains(v.text, tfeOutputsType)
		return expression{}
	}
	return readExpression(e, bound, r.placer(v))
}

// placer returns the function that turns an offset in a string's content into one in the file.
func (r *jsonReader) placer(v *jsonValue) func(int) int {
	var places []int
	for at := v.span.start + 1; at < v.span.end-1; {
		written, decoded := characterAt(r.src[at:])
		for range decoded {
			places = append(places, at)
		}
		at += written
	}
	places = append(places, v.span.end-1)
	return func(offset int) int { return places[min(max(offset, 0), len(places)-1)] }
}

// characterAt returns the sizes of the next character of a valid JSON string, as written and as decoded.
func characterAt(src []byte) (written, decoded int) {
	const escape = len(`\u0000`)
	first, ok := escapedRune(src)
	switch {
	case !ok && src[0] == '\\':
		return 2, 1
	case !ok:
		char, size := utf8.DecodeRune(src)
		return size, utf8.RuneLen(char)
	case !utf16.IsSurrogate(first):
		return escape, utf8.RuneLen(first)
	}
	second, _ := escapedRune(src[escape:])
	if pair := utf16.DecodeRune(first, second); pair != utf8.RuneError {
		return 2 * escape, utf8.RuneLen(pair)
	}
	return escape, utf8.RuneLen(utf8.RuneError)
}

func escapedRune(src []byte) (rune, bool) {
	digits, ok := bytes.CutPrefix(src, []byte(`\u`))
	if !ok || len(digits) < 4 {
		return 0, false
	}
	code, err := strconv.ParseUint(string(digits[:4]), 16, 16)
	return rune(code), err == nil
}
