package console

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

// Format is a value of --output.
type Format string

// The formats.
const (
	AsTable    Format = "table"
	AsJSON     Format = "json"
	AsYAML     Format = "yaml"
	AsTree     Format = "tree"
	AsDOT      Format = "dot"
	AsText     Format = "text"
	AsMarkdown Format = "markdown"
)

// OutputFlag adds --output to cmd. The first format is the default.
func OutputFlag(cmd *cobra.Command, value *Format, formats ...Format) {
	*value = formats[0]
	cmd.Flags().VarP(OneOf(value, formats), "output", "o", "output format")
}

// Render writes value as JSON or YAML, or else calls table.
func Render[T any](w io.Writer, format Format, value T, table func()) error {
	switch format {
	case AsJSON:
		return WriteJSON(w, value)
	case AsYAML:
		return WriteYAML(w, value)
	}
	table()
	return nil
}

// WriteJSON writes value indented, with no escapes for HTML.
func WriteJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return fmt.Errorf("print JSON: %w", err)
	}
	return nil
}
