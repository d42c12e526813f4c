package cli

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/variable"
	"furrow/internal/protocol"
)

func varsetCommand() *cobra.Command {
	return console.ParentCommand(&cobra.Command{
		Use:   "varset",
		Short: "Manage the sets of variables that workspaces share",
		Example: `  furrow varset create aws-prod --project production
  furrow varset set aws-prod AWS_SECRET_ACCESS_KEY --env --sensitive < key.txt
  furrow var list network --all`,
	}, varsetListCommand(), varsetGetCommand(), varsetCreateCommand(), varsetEditCommand(),
		varsetAttachCommand(true), varsetAttachCommand(false), varsetSetCommand(), varsetUnsetCommand(),
		varsetDeleteCommand())
}

func varsetListCommand() *cobra.Command {
	var format console.Format
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List variable sets",
		Example: "  furrow varset list",
		Args:    console.Takes(0, 0),
		RunE: connected(func(ctx context.Context, s *session, _ []string) error {
			sets, err := s.client.VariableSets(ctx)
			if err != nil {
				return err
			}
			return printList(s, format, sets, printVariableSets)
		}),
	}
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON, console.AsYAML)
	return cmd
}

func printVariableSets(w io.Writer, sets []protocol.VariableSet, _ time.Time) {
	console.PrintTable(w, "NAME OWNER PRIORITY VARIABLES APPLIES-TO", sets, func(set protocol.VariableSet) []string {
		return []string{
			set.Name, set.Owner.Name, console.TextIf(set.Priority, "yes"), strconv.Itoa(len(set.Variables)),
			console.Clip(reachOf(set), console.MaxCell),
		}
	})
}

// reachOf says what a set applies to.
func reachOf(set protocol.VariableSet) string {
	if set.Global {
		return "every workspace"
	}
	var targets []string
	for _, project := range set.Projects {
		targets = append(targets, "project "+project.Name)
	}
	for _, ws := range set.Workspaces {
		targets = append(targets, ws.Name)
	}
	return strings.Join(targets, ", ") + console.TextIf(len(targets) == 0, "nothing")
}

func varsetGetCommand() *cobra.Command {
	var format console.Format
	cmd := &cobra.Command{
		Use:     "get SET",
		Short:   "Show a set and its variables, without their sensitive values",
		Example: "  furrow varset get aws-prod",
		Args:    console.Takes(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			set, err := s.client.VariableSet(ctx, args[0])
			if err != nil {
				return err
			}
			return console.Render(s.stdout, format, set, func() {
				s.say(
					"%s%s%s applies to %s.", set.Name,
					console.TextIf(set.Owner.ID != "", " of project "+set.Owner.Name),
					console.TextIf(set.Priority, ", with priority,"), reachOf(set),
				)
				s.say("%s", console.TextIf(set.Description != "", set.Description+"\n"))
				printVariables(s.stdout, set.Variables, time.Time{})
			})
		}),
	}
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON, console.AsYAML)
	return cmd
}

// settingFlags adds the flags for a set's settings. Once they are parsed, given copies those that were used.
func settingFlags(cmd *cobra.Command) (given func(*protocol.VariableSetChange)) {
	flags := cmd.Flags()
	global := flags.Bool("global", false, "apply to every workspace of the organization")
	priority := flags.Bool("priority", false, "win over every other value, -var included")
	description := flags.String("description", "", "what the set is for")
	return func(change *protocol.VariableSetChange) {
		if flags.Changed("global") {
			change.Global = global
		}
		if flags.Changed("priority") {
			change.Priority = priority
		}
		if flags.Changed("description") {
			change.Description = description
		}
	}
}

func targetFlags(cmd *cobra.Command, projects, workspaces *[]string) {
	cmd.Flags().StringArrayVar(projects, "project", nil, "a project, with all its workspaces; can be repeated")
	cmd.Flags().StringArrayVar(workspaces, "workspace", nil, "a workspace; can be repeated")
}

func (s *session) saidSet(verb string) func(protocol.VariableSet, error) error {
	return func(set protocol.VariableSet, err error) error {
		if err == nil {
			s.say("variable set %s %s; it applies to %s", set.Name, verb, reachOf(set))
		}
		return err
	}
}

func varsetCreateCommand() *cobra.Command {
	var change protocol.VariableSetChange
	cmd := &cobra.Command{
		Use:   "create SET",
		Short: "Make a variable set",
		Example: `  furrow varset create defaults --global
  furrow varset create dns --owner networking --workspace dns-prod --workspace dns-test`,
		Args: console.Takes(1, 1),
	}
	given := settingFlags(cmd)
	targetFlags(cmd, &change.Projects.Add, &change.Workspaces.Add)
	cmd.Flags().StringVar(&change.Owner, "owner", "",
		"the project whose admins manage the set (default: the organization's do)")
	cmd.RunE = connected(func(ctx context.Context, s *session, args []string) error {
		given(&change)
		change.Name = &args[0]
		return s.saidSet("created")(s.client.CreateVariableSet(ctx, change))
	})
	return cmd
}

func varsetEditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "edit SET",
		Short:   "Change a set's name or settings",
		Example: "  furrow varset edit defaults --priority --global=false",
		Args:    console.Takes(1, 1),
	}
	given := settingFlags(cmd)
	name := cmd.Flags().String("name", "", "a new name")
	cmd.MarkFlagsOneRequired("name", "global", "priority", "description")
	cmd.RunE = connected(func(ctx context.Context, s *session, args []string) error {
		var change protocol.VariableSetChange
		given(&change)
		if cmd.Flags().Changed("name") {
			change.Name = name
		}
		return s.saidSet("changed")(s.client.UpdateVariableSet(ctx, args[0], change))
	})
	return cmd
}

func varsetAttachCommand(attach bool) *cobra.Command {
	var change protocol.VariableSetChange
	verb := "attach"
	short := "Apply a set to projects or workspaces"
	projects := &change.Projects.Add
	workspaces := &change.Workspaces.Add
	if !attach {
		verb = "detach"
		short = "Stop applying a set to projects or workspaces"
		projects = &change.Projects.Remove
		workspaces = &change.Workspaces.Remove
	}
	cmd := &cobra.Command{
		Use:     verb + " SET",
		Short:   short,
		Example: "  furrow varset " + verb + " aws-prod --project production --workspace network",
		Args:    console.Takes(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			before, err := s.client.VariableSet(ctx, args[0])
			if err != nil {
				return err
			}
			after, err := s.client.UpdateVariableSet(ctx, args[0], change)
			if reachOf(after) == reachOf(before) {
				return s.saidSet("reaches no more and no less than before")(after, err)
			}
			return s.saidSet("changed")(after, err)
		}),
	}
	targetFlags(cmd, projects, workspaces)
	cmd.MarkFlagsOneRequired("project", "workspace")
	return cmd
}

func varsetSetCommand() *cobra.Command {
	cmd := setVariableCommand("SET",
		func(ctx context.Context, s *session, name string, v variable.Variable) ([]string, error) {
			set, err := s.client.UpdateVariableSet(ctx, name, protocol.VariableSetChange{Variables: []variable.Variable{v}})
			if err == nil && !set.Global && len(set.Projects)+len(set.Workspaces) == 0 {
				return []string{v.Key + " has no effect yet, because the set applies to nothing; see `furrow varset attach`"}, nil
			}
			return set.Warnings, err
		})
	cmd.Example = `  furrow varset set defaults region eu-west-1
  furrow varset set aws-prod AWS_SECRET_ACCESS_KEY --env --sensitive < key.txt`
	cmd.Args = cobra.MatchAll(console.Takes(2, 3), func(cmd *cobra.Command, args []string) error {
		if sensitive, _ := cmd.Flags().GetBool("sensitive"); sensitive && len(args) == 3 && args[2] != "-" {
			return console.UsageError(
				cmd,
				errors.New("other users of this machine can see arguments; give a sensitive value on standard input"),
			)
		}
		return nil
	})
	return cmd
}

func varsetUnsetCommand() *cobra.Command {
	var env bool
	cmd := &cobra.Command{
		Use:     "unset SET KEY",
		Short:   "Delete a variable of a set",
		Example: "  furrow varset unset aws-prod AWS_SESSION_TOKEN --env",
		Args:    console.Takes(2, 2),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			set, err := s.client.VariableSet(ctx, args[0])
			if err != nil {
				return err
			}
			return s.deleteVariable(ctx, set.Name, set.Variables, args[1], env, s.client.DeleteSetVariable)
		}),
	}
	cmd.Flags().BoolVar(&env, "env", false, "an environment variable, not an input variable")
	return cmd
}

func varsetDeleteCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "delete SET",
		Short:   "Delete a set, and take its variables from its workspaces",
		Example: "  furrow varset delete aws-prod --yes",
		Args:    console.Takes(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			set, err := s.client.VariableSet(ctx, args[0])
			if err == nil && !yes {
				err = s.confirm(ctx, "Delete variable set "+set.Name+", which applies to "+reachOf(set)+"?")
			}
			if err != nil {
				return err
			}
			if err = s.client.DeleteVariableSet(ctx, set.Name); err == nil {
				s.say("variable set %s deleted", set.Name)
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}
