package cli

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func moduleCommand() *cobra.Command {
	return console.ParentCommand(&cobra.Command{
		Use:   "module",
		Short: "Manage the modules whose tests run on workers",
		Long: `Manage the modules that terraform test -cloud-run can name. Each has a workspace,
module.NAME.PROVIDER, which holds its tests' variables, credentials and runs.
Deleting that workspace deletes the module.`,
		Example: `  furrow module create vpc/aws
  furrow var set module.vpc.aws AWS_SECRET_ACCESS_KEY --env --sensitive < key.txt
  terraform test -cloud-run=furrow.example.com/default/vpc/aws`,
	}, moduleCreateCommand(), moduleListCommand())
}

func moduleCreateCommand() *cobra.Command {
	var m protocol.NewModule
	cmd := &cobra.Command{
		Use:     "create NAME/PROVIDER",
		Short:   "Make a module, and the workspace for its tests",
		Example: "  furrow module create vpc/aws --project networking",
		Args:    console.Takes(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) (err error) {
			m.RegistryModule, err = workspace.ParseRegistryModule(args[0])
			if err != nil {
				return err
			}
			created, err := s.client.CreateModule(ctx, m)
			if err == nil {
				s.say("module %s created; give its tests variables with `furrow var set %s`",
					created.RegistryModule, created.Workspace)
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&m.Project, "project", "", "the project of its workspace (default: the default project)")
	return cmd
}

func moduleListCommand() *cobra.Command {
	var format console.Format
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List modules",
		Example: "  furrow module list",
		Args:    console.Takes(0, 0),
		RunE: connected(func(ctx context.Context, s *session, _ []string) error {
			modules, err := s.client.Modules(ctx)
			if err != nil {
				return err
			}
			return printList(s, format, modules, func(w io.Writer, modules []protocol.Module, _ time.Time) {
				console.PrintTable(w, "MODULE WORKSPACE", modules, func(m protocol.Module) []string {
					return []string{m.String(), m.Workspace}
				})
			})
		}),
	}
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON, console.AsYAML)
	return cmd
}
