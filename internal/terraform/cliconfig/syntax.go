package cliconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/hashicorp/hcl/hcl/token"

	"furrow/internal/core/fault"
)

const maxFile = 1 << 20

// item is an argument or a block, whether it was written in HCL or in JSON.
type item struct {
	keys []string // the name, then any labels
	value
}

// value is a string, a list, an object, or a number or boolean as it was written.
type value struct {
	kind  kind
	text  string
	list  []value
	items []item
}

type kind int

const (
	kindObject kind = iota
	kindList
	kindString
	kindBare
)

func block(items []item, keys ...string) item { return item{keys, value{items: items}} }

func argument(name, text string) item {
	return item{[]string{name}, value{kind: kindString, text: text}}
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	src, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(src) > maxFile {
		return nil, fault.New(fault.Invalid, "%s: larger than %d bytes, which is too much for a CLI configuration",
			path, maxFile)
	}
	if err != nil {
		return nil, fmt.Errorf("read the CLI configuration: %w", err)
	}
	return src, nil
}

// parse reads HCL 1 or its JSON form. Its errors give the place but not the parser's words, which may quote a token.
func parse(path string, src []byte) (items []item, err error) {
	invalid := func(place string) error {
		return fault.New(fault.Invalid, "%s%s: not valid as a CLI configuration; correct the syntax", path, place)
	}
	// The library panics on some malformed numbers and escapes.
	defer func() {
		if recover() != nil {
			items = nil
			err = invalid("")
		}
	}()
	// The library's JSON parser stops silently at some errors, and would return half a file as if it were the whole.
	if bytes.HasPrefix(bytes.TrimSpace(src), []byte("{")) {
		if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(
			trailingComma.ReplaceAll(src, []byte(" $1")), new(json.RawMessage),
		)); ok {
			return nil, invalid(fmt.Sprintf(":%d", 1+bytes.Count(src[:min(int(bad.Offset), len(src))], []byte("\n"))))
		}
	}
	file, err := hcl.ParseBytes(src)
	if bad, ok := errors.AsType[*parser.PosError](err); ok {
		return nil, invalid(fmt.Sprintf(":%d", bad.Pos.Line))
	}
	if err != nil {
		return nil, invalid("")
	}
	return convert(file.Node).items, nil
}

// trailingComma matches the one departure from JSON that the CLIs read as it was meant.
var trailingComma = regexp.MustCompile(`,(\s*[}\]])`)

func convert(node ast.Node) value {
	var v value
	switch node := node.(type) {
	case *ast.ObjectType:
		return convert(node.List)
	case *ast.ObjectList:
		for _, member := range node.Items {
			it := item{value: convert(member.Val)}
			for _, key := range member.Keys {
				it.keys = append(it.keys, key.Token.Value().(string))
			}
			if len(it.keys) > 0 {
				v.items = append(v.items, it)
			}
		}
	case *ast.ListType:
		v.kind = kindList
		for _, element := range node.List {
			v.list = append(v.list, convert(element))
		}
	case *ast.LiteralType:
		v = value{kind: kindBare, text: node.Token.Text}
		if node.Token.Type == token.STRING || node.Token.Type == token.HEREDOC {
			v = value{kind: kindString, text: node.Token.Value().(string)}
		}
	}
	return v
}

var identifier = regexp.MustCompile(`^[a-z][a-z_]*$`)

// render writes items as HCL 1.
func render(items []item) string {
	var b strings.Builder
	writeItems(&b, items, "")
	return b.String()
}

func writeItems(b *strings.Builder, items []item, indent string) {
	for _, it := range items {
		b.WriteString(indent)
		for i, key := range it.keys {
			if i > 0 || !identifier.MatchString(key) || key == "true" || key == "false" {
				key = quote(key)
			}
			b.WriteString(key + " ")
		}
		// HCL 1 reads `services {` and `services = {` alike, but the documentation shows the latter.
		if it.kind != kindObject || (len(it.keys) == 1 && it.keys[0] == "services") {
			b.WriteString("= ")
		}
		writeValue(b, it.value, indent)
		b.WriteString("\n")
	}
}

func writeValue(b *strings.Builder, v value, indent string) {
	switch v.kind {
	case kindObject:
		b.WriteString("{\n")
		writeItems(b, v.items, indent+"  ")
		b.WriteString(indent + "}")
	case kindList:
		b.WriteString("[")
		for i, element := range v.list {
			if i > 0 {
				b.WriteString(", ")
			}
			writeValue(b, element, indent)
		}
		b.WriteString("]")
	case kindString:
		b.WriteString(quote(v.text))
	case kindBare:
		b.WriteString(v.text)
	}
}

// quote hides "${" behind an escape, because HCL 1 suspends its quoting rules from there to the matching brace.
func quote(s string) string {
	return strings.ReplaceAll(strconv.QuoteToASCII(s), "${", `\u0024{`)
}
