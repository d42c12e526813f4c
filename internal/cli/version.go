package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"furrow/internal/buildinfo"
	"furrow/internal/console"
)

func versionCommand() *cobra.Command {
	var format console.Format
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  furrow version\n  furrow version -o json",
		Args:    console.Takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			build := buildinfo.Read()
			return console.Render(cmd.OutOrStdout(), format, build, func() {
				fmt.Fprintf(cmd.OutOrStdout(), "furrow %s %s %s\n", build.Version, build.Go, build.Platform)
			})
		},
	}
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON, console.AsYAML)
	return cmd
}
