package cli

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"
)

// outputFormat is a value of --output.
type outputFormat string

const (
	asTable outputFormat = "table"
	asJSON  outputFormat = "json"
	asYAML  outputFormat = "yaml"
	asTree  outputFormat = "tree"
	asDOT   outputFormat = "dot"
)

// outputFlag adds --output to cmd. The first format is the default.
func outputFlag(cmd *cobra.Command, value *outputFormat, formats ...outputFormat) {
	*value = formats[0]
	cmd.Flags().VarP(choice[outputFormat]{value, formats}, "output", "o", "output format")
}

// render writes value as JSON or YAML, or else calls table.
func render[T any](w io.Writer, format outputFormat, value T, table func()) error {
	switch format {
	case asJSON:
		return writeJSON(w, value)
	case asYAML:
		return writeYAML(w, value)
	}
	table()
	return nil
}

func writeJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
