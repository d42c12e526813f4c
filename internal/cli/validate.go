package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/manifest"
	"furrow/internal/protocol"
)

// inputFlags say which documents to read.
type inputFlags struct {
	paths        []string
	convergeType string
}

func (f *inputFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.paths, "filename", "f", nil,
		"a `FILE`, a directory, or - for standard input; may be repeated")
	cmd.Flags().StringVar(&f.convergeType, "type", "", "the `TYPE` of converge documents that do not state theirs")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 || len(f.paths) == 0 || slices.Contains(f.paths, "") {
			return console.UsageError(cmd, fault.New(fault.Invalid, "give each file or directory after its own -f"))
		}
		return nil
	}
}

// load reads and checks the documents, and reports what it passed over.
func (s *session) load(ctx context.Context, f inputFlags) (*manifest.Bundle, error) {
	bundle, err := interruptible(ctx, func() (*manifest.Bundle, error) {
		return manifest.Load(f.paths, manifest.Options{Type: f.convergeType, Stdin: s.stdin})
	})
	if err != nil {
		return nil, err
	}
	for _, skipped := range bundle.Skipped {
		s.note("Skipped: %s", skipped)
	}
	s.warn(bundle.Warnings)
	return bundle, nil
}

func validateCommand() *cobra.Command {
	var input inputFlags
	var format console.Format
	cmd := &cobra.Command{
		Use:   "validate -f FILE|DIR|-",
		Short: "Check documents without a server, and print them in native form",
		Long: `Check documents without a server, and print them in native form, with Secret values
and notification URLs masked. Exits 1 with the file, line and cause of each problem.`,
		Example: `  furrow validate -f network.yaml
  furrow validate -f claims/ -o json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s := localSession(cmd)
			bundle, err := s.load(cmd.Context(), input)
			if err != nil {
				return err
			}
			return printDocuments(s.stdout, format, bundle.Documents)
		},
	}
	input.addTo(cmd)
	console.OutputFlag(cmd, &format, console.AsYAML, console.AsJSON)
	return cmd
}

func printDocuments(w io.Writer, format console.Format, docs protocol.Documents) error {
	list := docs.All()
	for i, doc := range list {
		list[i].Spec = doc.Type.Redact(doc.Spec)
	}
	if format == console.AsJSON {
		return console.WriteJSON(w, list)
	}
	for i, doc := range list {
		fmt.Fprint(w, console.TextIf(i > 0, "---\n"))
		if err := console.WriteYAML(w, doc); err != nil {
			return err
		}
	}
	return nil
}
