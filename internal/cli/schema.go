package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/manifest"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of the documents, for editors",
		Long: `Print the JSON Schema of every kind of document. An editor with yaml-language-server
completes and checks a file that begins with:

  # yaml-language-server: $schema=furrow.schema.json`,
		Example: "  furrow schema > furrow.schema.json",
		Args:    console.Takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := manifest.Schema()
			if err != nil {
				return err
			}
			if _, err := cmd.OutOrStdout().Write(schema); err != nil {
				return fmt.Errorf("print the schema: %w", err)
			}
			return nil
		},
	}
}
