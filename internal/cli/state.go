package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
)

func stateCommand() *cobra.Command {
	return console.ParentCommand(&cobra.Command{
		Use:   "state",
		Short: "List, read, adopt, roll back, move and share a workspace's state",
		Example: `  furrow state list network
  furrow state rollback network 12`,
	}, stateListCommand(), statePullCommand(), stateAdoptCommand(),
		stateRollbackCommand(), stateMigrateCommand(), stateShareCommand())
}

func stateListCommand() *cobra.Command {
	var format console.Format
	cmd := &cobra.Command{
		Use:     "list NAME",
		Short:   "List the versions of a workspace's hosted state, newest first",
		Example: "  furrow state list network",
		Args:    takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			versions, err := s.client.StateVersions(ctx, args[0])
			if err != nil {
				return err
			}
			return printList(s, format, versions, printStateVersions)
		}),
	}
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON, console.AsYAML)
	return cmd
}

func statePullCommand() *cobra.Command {
	var version string
	cmd := &cobra.Command{
		Use:     "pull NAME",
		Short:   "Print a workspace's hosted state, secrets included",
		Example: "  furrow state pull network --version 12 > network.tfstate",
		Args:    takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			id, err := s.stateVersionID(ctx, args[0], version)
			if err != nil {
				return err
			}
			data, err := s.client.PullState(ctx, args[0], id)
			if err != nil {
				return err
			}
			_, err = s.stdout.Write(data)
			if err != nil {
				return fmt.Errorf("print the state: %w", err)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&version, "version", "", "the version's `ID|SERIAL`, if not the current one")
	return cmd
}

func stateRollbackCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "rollback NAME ID|SERIAL",
		Short:   "Make a copy of an earlier state version current",
		Example: "  furrow state rollback network 12",
		Args:    takesName(2, 2),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			id, err := s.stateVersionID(ctx, args[0], args[1])
			if err != nil {
				return err
			}
			version, err := s.client.Rollback(ctx, args[0], protocol.RollbackRequest{Version: id})
			if err != nil {
				return err
			}
			s.say("The state of %s is now %s (serial %d), a copy of %s. No resource was changed. "+
				"Its outputs follow the state. Unless this is the newest state again, "+
				"the next plan that would change anything waits for approval.", args[0], version.ID, version.Serial, id)
			return nil
		}),
	}
}

// stateVersionID takes a serial or a version's ID, and returns the version's ID.
func (s *session) stateVersionID(ctx context.Context, name, version string) (string, error) {
	if serial, err := strconv.ParseInt(version, 10, 64); err == nil {
		versions, err := s.client.StateVersions(ctx, name)
		if err != nil {
			return "", err
		}
		return versionWithSerial(versions, name, serial)
	}
	return version, nil
}

func versionWithSerial(versions []protocol.StateVersion, name string, serial int64) (string, error) {
	var ids []string
	for _, v := range versions {
		if v.Serial == serial {
			ids = append(ids, v.ID)
		}
	}
	switch len(ids) {
	case 0:
		return "", fault.New(fault.NotFound, "no state version has serial %d; `furrow state list %s` shows them",
			serial, name)
	case 1:
		return ids[0], nil
	}
	return "", fault.New(fault.Invalid, "several state versions have serial %d; give one of their IDs: %s",
		serial, strings.Join(ids, ", "))
}
