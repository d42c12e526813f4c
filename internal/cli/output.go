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
)

func outputCommand() *cobra.Command {
	var format console.Format
	var raw bool
	cmd := &cobra.Command{
		Use:   "output NAME [OUTPUT]",
		Short: "Print a workspace's outputs",
		Long: `Print a workspace's outputs, or the value of one as JSON.
A sensitive value is shown only when it is named, or with -o json.`,
		Example: `  furrow output network
  furrow output network vpc_id --raw
  furrow output network -o json`,
		Args: takesName(1, 2),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			switch {
			case raw && len(args) == 1:
				return fault.New(fault.Invalid, "--raw prints one value; name the output")
			case format == console.AsTable && len(args) == 1:
				// The status has sensitive values masked, so they never leave the server.
				ws, err := s.workspace(ctx, args[0])
				if err != nil {
					return err
				}
				s.printOutputList(args[0], ws.Status.Outputs)
				return nil
			}
			answer, err := s.client.Outputs(ctx, args[0])
			if err != nil {
				return err
			}
			outputs := state.Outputs{}
			maps.Copy(outputs, answer.Outputs)
			if len(args) == 1 {
				return console.WriteJSON(s.stdout, outputs)
			}
			return printOutput(s.stdout, outputs, args[1], raw)
		}),
	}
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON)
	cmd.Flags().BoolVar(&raw, "raw", false, "print a string, number or bool with no quotes and no newline")
	cmd.MarkFlagsMutuallyExclusive("raw", "output")
	return cmd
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
		return fault.New(fault.NotFound, "no output is named %q; there are: %s", name, strings.Join(slices.Sorted(maps.Keys(outputs)), ", "))
	case !raw:
		return console.WriteJSON(w, output.Value)
	}
	text := strings.TrimSpace(string(output.Value))
	switch {
	case strings.HasPrefix(text, `"`):
		if err := json.Unmarshal(output.Value, &text); err != nil {
			return err
		}
	case text == "null" || strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{"):
		return fault.New(fault.Invalid, "--raw prints only a string, number or bool, which %s is not; use -o json", name)
	}
	_, err := fmt.Fprint(w, text)
	return err
}
