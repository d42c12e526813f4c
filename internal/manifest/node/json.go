package node

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
)

// ParseJSON reads the one JSON value in the text of n. It returns nil after an error.
func (r *Report) ParseJSON(n *Node) *Node {
	b := &builder{file: n.File}
	docs, err := b.readJSON(n.Text)
	switch {
	case err != nil:
		r.ErrorAt(n.TextPos(err.line), "%s: %s", n.Path(), err.text)
	case len(docs) != 1:
		r.Errorf(n, "expected one JSON value; write {} for none")
	case len(b.report.errors) > 0:
		r.Errorf(n, "in the JSON, %s", b.report.errors[0].text)
	default:
		docs[0].parent = n.parent
		docs[0].key = n.key
		docs[0].Walk(func(inner *Node) { inner.Pos = n.TextPos(inner.Line) })
		return docs[0]
	}
	r.blame(n)
	return nil
}

// Walk visits n and every value within it.
func (n *Node) Walk(visit func(*Node)) {
	visit(n)
	for _, item := range n.Items {
		item.Walk(visit)
	}
	for _, field := range n.Fields {
		field.Walk(visit)
	}
}

var stringOrComment = regexp.MustCompile(`"(?:\\.|[^"\\\n])*"|//.*|/\*(?s:.*?)(?:\*/|$)`)

// withoutComments drops the comments that editors allow in JSON, and keeps their lines.
func withoutComments(text string) string {
	start := strings.TrimSpace(text)
	if start == "" || !strings.Contains("{[/", start[:1]) || json.Valid([]byte(text)) {
		return text
	}
	return stringOrComment.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return " " + strings.Repeat("\n", strings.Count(match, "\n"))
	})
}

// jsonReader reads tokens and counts lines as it goes.
type jsonReader struct {
	*builder
	decoder      *json.Decoder
	text         string
	offset, line int
}

func (b *builder) readJSON(text string) (docs []*Node, _ *stop) {
	text = withoutComments(text)
	j := &jsonReader{builder: b, decoder: json.NewDecoder(strings.NewReader(text)), text: text, line: 1}
	j.decoder.UseNumber()
	for strings.TrimLeft(text[j.offset:], " \t\r\n") != "" {
		doc, err := j.value(nil, "", 0, 0)
		if err != nil {
			return nil, err
		}
		docs = append(docs, doc)
	}
	return docs, nil
}

func (j *jsonReader) token() (json.Token, *stop) {
	token, err := j.decoder.Token()
	end := int(j.decoder.InputOffset())
	j.line += strings.Count(j.text[j.offset:end], "\n")
	j.offset = end
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, &stop{line: j.line, text: "invalid JSON: it ends too soon; close every quote and bracket"}
	case err != nil:
		return nil, &stop{line: j.line, text: "invalid JSON: " + err.Error() + "; check the commas, quotes and brackets"}
	}
	return token, nil
}

// value reads one value. It is placed at line, or where it starts if that is 0.
func (j *jsonReader) value(parent *Node, key string, line, depth int) (*Node, *stop) {
	token, err := j.token()
	if err != nil {
		return nil, err
	}
	if line == 0 {
		line = j.line
	}
	n, err := j.add(parent, key, line, depth, 0)
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case bool:
		n.Kind = Bool
		n.Text = strconv.FormatBool(token)
	case json.Number:
		n.Kind = Number
		n.Text = token.String()
	case string:
		n.Kind = String
		n.Text = token
	case json.Delim:
		n.Kind = List
		if token == '{' {
			n.Kind = Map
			n.Fields = map[string]*Node{}
		}
		for err == nil && j.decoder.More() {
			err = j.element(n, depth+1)
		}
		if err == nil {
			_, err = j.token()
		}
	}
	return n, err
}

func (j *jsonReader) element(n *Node, depth int) *stop {
	if n.Kind == List {
		item, err := j.value(n, strconv.Itoa(len(n.Items)), 0, depth)
		n.Items = append(n.Items, item)
		return err
	}
	token, err := j.token()
	if err != nil {
		return err
	}
	key, _ := token.(string) // the decoder allows nothing else here
	field, err := j.value(n, key, j.line, depth)
	if err == nil {
		j.set(n, field)
	}
	return err
}
