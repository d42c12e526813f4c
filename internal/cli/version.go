package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"furrow/internal/buildinfo"
)

func versionCommand() *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  furrow version\n  furrow version -o json",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			build := buildinfo.Read()
			return render(cmd.OutOrStdout(), format, build, func() {
				fmt.Fprintf(cmd.OutOrStdout(), "furrow %s %s %s\n", build.Version, build.Go, build.Platform)
			})
		},
	}
	outputFlag(cmd, &format, asTable, asJSON, asYAML)
	return cmd
}
