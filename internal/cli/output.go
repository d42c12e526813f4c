package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func outputCommand() *cobra.Command {
	var format console.Format
	var raw bool
	cmd := &cobra.Command{
		Use:   "output NAME [OUTPUT]",
		Short: "Print a workspace's outputs",
		Long: `Print a workspace's outputs, or the value of one as JSON.
A sensitive value is shown only when it is named, or with -o json.
That needs plan access, and goes in the audit log.`,
		Example: `  furrow output network
  furrow output network vpc_id --raw
  furrow output network -o json`,
		Args: takesName(1, 2),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			if raw && len(args) == 1 {
				return fault.New(fault.Invalid, "--raw prints one value; name the output")
			}
			query := protocol.OutputQuery{Masked: format == console.AsTable}
			if len(args) == 2 {
				query = protocol.OutputQuery{Name: args[1]}
			}
			answer, err := s.client.QueryOutputs(ctx, args[0], query)
			switch {
			case err != nil:
				return err
			case query.Name != "":
				return printOutput(s.stdout, answer.Outputs, query.Name, raw)
			case query.Masked:
				s.printOutputList(args[0], maskedValues(answer))
				return nil
			case len(answer.Withheld) > 0:
				s.note("Sensitive outputs need plan access, and are left out: %s.", strings.Join(answer.Withheld, ", "))
			}
			return console.WriteJSON(s.stdout, answer.Outputs)
		}),
	}
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON)
	cmd.Flags().BoolVar(&raw, "raw", false, "print a string, number or bool with no quotes and no newline")
	cmd.MarkFlagsMutuallyExclusive("raw", "output")
	return cmd
}

// maskedValues returns each output's value, or for a sensitive one the mask.
func maskedValues(answer protocol.Outputs) map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	for name, output := range answer.Outputs {
		values[name] = output.Value
		if output.Sensitive {
			values[name] = variable.Text(workspace.Masked)
		}
	}
	for _, name := range answer.Withheld {
		values[name] = variable.Text(workspace.Masked)
	}
	return values
}

func (s *session) printOutputList(name string, outputs map[string]json.RawMessage) {
	if len(outputs) == 0 {
		s.note("%s has no outputs. They are published by a successful apply.", name)
	}
	for _, key := range slices.Sorted(maps.Keys(outputs)) {
		s.say("%s = %s", console.OneLine(key), valueText(outputs[key]))
	}
}

func printOutput(w io.Writer, outputs state.Outputs, name string, raw bool) error {
	output, ok := outputs[name]
	switch {
	case len(outputs) == 0:
		return fault.New(fault.NotFound, "the workspace has no outputs; they are published by a successful apply")
	case !ok:
		return fault.New(fault.NotFound, "no output is named %q; there are: %s",
			name, strings.Join(slices.Sorted(maps.Keys(outputs)), ", "))
	case !raw:
		return console.WriteJSON(w, output.Value)
	}
	text := strings.TrimSpace(string(output.Value))
	switch {
	case strings.HasPrefix(text, `"`):
		if err := json.Unmarshal(output.Value, &text); err != nil {
			return fmt.Errorf("decode the output %s: %w", name, err)
		}
	case text == "null" || strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{"):
		return fault.New(fault.Invalid, "--raw prints only a string, number or bool, which %s is not; use -o json", name)
	}
	_, err := fmt.Fprint(w, text)
	if err != nil {
		return fmt.Errorf("print the output %s: %w", name, err)
	}
	return nil
}
