package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
)

// WriteYAML writes what WriteJSON would, in the same order and with the same digits. The YAML library's encoder is not
// used, because it rounds large numbers, and changes strings that have tabs or an indented first line.
func WriteYAML[T any](w io.Writer, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode the value to print: %w", err)
	}
	y := yamlWriter{tokens: json.NewDecoder(bytes.NewReader(data))}
	y.tokens.UseNumber()
	if err := y.value("", "", ""); err != nil {
		return err
	}
	_, err = y.out.WriteTo(w)
	if err != nil {
		return fmt.Errorf("print YAML: %w", err)
	}
	return nil
}

type yamlWriter struct {
	tokens *json.Decoder
	out    bytes.Buffer
}

// value writes the next JSON value, whose lines begin with indent. A scalar comes after
// beforeScalar, and the first entry of a collection after beforeEntry.
func (y *yamlWriter) value(indent, beforeScalar, beforeEntry string) error {
	token, err := y.tokens.Token()
	if err != nil {
		return fmt.Errorf("convert a value to YAML: %w", err)
	}
	open, isCollection := token.(json.Delim)
	if !isCollection {
		y.out.WriteString(beforeScalar + yamlScalar(token, indent) + "\n")
		return nil
	}
	if !y.tokens.More() {
		end, err := y.tokens.Token()
		fmt.Fprintf(&y.out, "%s%v%v\n", beforeScalar, open, end)
		if err != nil {
			return fmt.Errorf("convert an empty collection to YAML: %w", err)
		}
		return nil
	}
	for ; y.tokens.More(); beforeEntry = indent {
		y.out.WriteString(beforeEntry)
		if err := y.entry(open, indent+"  "); err != nil {
			return err
		}
	}
	_, err = y.tokens.Token()
	if err != nil {
		return fmt.Errorf("convert the end of a collection to YAML: %w", err)
	}
	return nil
}

func (y *yamlWriter) entry(open json.Delim, inner string) error {
	if open == '[' {
		return y.value(inner, "- ", "- ")
	}
	key, err := y.tokens.Token()
	if err != nil {
		return fmt.Errorf("convert a key to YAML: %w", err)
	}
	y.out.WriteString(yamlText(fmt.Sprint(key)) + ":")
	return y.value(inner, " ", "\n"+inner)
}

var (
	yamlPlain    = regexp.MustCompile(`^([A-Za-z_]|\.\.?/|/)([\w./ ,;()=?-]*[\w./)-])?$`)
	yamlReserved = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null|_[\w.-]*)$|- |\.\.\.`)
	// yamlBlock matches the text that a literal block holds without any indicator.
	yamlBlock = regexp.MustCompile(`^[!-~]([ -~]*[!-~])?\n+([ -~]*[!-~]\n+)*([ -~]*[!-~])?$`)
)

func yamlScalar(token json.Token, indent string) string {
	text, isText := token.(string)
	switch {
	case token == nil:
		return "null"
	case !isText:
		return fmt.Sprint(token)
	case indent == "" || !yamlBlock.MatchString(text) || strings.HasSuffix(text, "\n\n"):
		return yamlText(text)
	}
	var block strings.Builder
	block.WriteString("|" + TextIf(!strings.HasSuffix(text, "\n"), "-"))
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		block.WriteString("\n" + TextIf(line != "", indent) + line)
	}
	return block.String()
}

func yamlText(text string) string {
	if yamlPlain.MatchString(text) && !yamlReserved.MatchString(text) {
		return text
	}
	// Every escape that Go writes is valid in YAML too.
	return strconv.Quote(text)
}
