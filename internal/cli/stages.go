package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/protocol"
)

func overrideCommand() *cobra.Command {
	var wait waitFlags
	var comment string
	cmd := &cobra.Command{
		Use:   "override WORKSPACE|RUN",
		Short: "Let a plan go on that a mandatory policy refused",
		Long: `Print what the policies said of a waiting plan, and let exactly that plan go on. It then
needs whatever approval it would have needed anyway. The policy set must be overridable,
and you an owner, or in a team with the duty override-policies. The audit log records it.

` + waitHelp,
		Example: `  furrow override network --comment "agreed in the change review" --wait
  furrow override run-x7k2m4q6s3t5v7w2`,
		Args: takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			return s.override(ctx, args[0], comment, wait)
		}),
	}
	cmd.Flags().StringVar(&comment, "comment", "", "why; it is kept with the run and in the audit log")
	wait.addTo(cmd)
	return cmd
}

func (s *session) override(ctx context.Context, name, comment string, wait waitFlags) error {
	r, err := s.findRun(ctx, name)
	if err != nil {
		return err
	}
	if !r.Overridable {
		return fault.New(fault.Conflict, "no plan waits for an override: %s",
			console.JoinSet(". ", r.ID+" of "+r.Workspace+" is "+string(r.Status), r.Message))
	}
	printPlan(s.stdout, r)
	printStages(s.stdout, r.Stages)
	goal, err := s.goalApplied(ctx, r, wait)
	if err != nil {
		return err
	}
	r, err = s.client.Override(ctx, r.ID, comment)
	if err != nil {
		return err
	}
	s.say("\n%s overridden%s", r.ID, console.TextIf(r.Confirmable, "; it now waits for `furrow approve "+r.ID+"`"))
	return s.await(ctx, goal, wait)
}

// printStages prints the results of the stages that have begun.
func printStages(w io.Writer, stages []run.Stage) {
	for _, s := range stages {
		if !s.StartedAt.IsZero() {
			printMessage(w, s.Report())
		}
	}
}

// printComplaints prints each stage in which a policy or task did not pass, even an advisory one.
func (s *session) printComplaints(rows []protocol.WorkspaceProgress) {
	for _, row := range rows {
		for _, at := range orZero(row.Run).Stages {
			if at.HasFindings() {
				printMessage(s.stdout, fmt.Sprintf("%s, %s\n%s", row.Name, row.Run.ID, at.Report()))
			}
		}
	}
}

func printPolicySets(w io.Writer, docs []protocol.PolicySet, now time.Time) {
	console.PrintTable(w, "NAME MANDATORY ADVISORY OVERRIDABLE AGE SCOPE", docs, func(set protocol.PolicySet) []string {
		count := map[run.Enforcement]int{}
		for _, p := range set.Spec.Policies {
			count[p.Level()]++
		}
		return []string{
			set.Metadata.Name, strconv.Itoa(count[run.Mandatory]), strconv.Itoa(count[run.Advisory]),
			cmp.Or(console.TextIf(set.Spec.Overridable, "yes"), "no"),
			console.AgeOf(set.Metadata.CreatedAt, now), scopeText(set.Spec.Scope),
		}
	})
}

func describePolicySet(w io.Writer, set protocol.PolicySet, now time.Time) {
	printPolicySets(w, []protocol.PolicySet{set}, now)
	var rows [][]string
	for _, p := range set.Spec.Policies {
		rows = append(rows, []string{p.Name, string(p.Level()), p.Query, console.Clip(p.Description, console.MaxCell)})
	}
	console.PrintSection(w, "Policies", rows)
}

func printRunTasks(w io.Writer, docs []protocol.RunTask, now time.Time) {
	console.PrintTable(w, "NAME STAGES ENFORCEMENT AGE SCOPE", docs, func(task protocol.RunTask) []string {
		var stages []string
		for _, name := range task.Spec.At() {
			stages = append(stages, string(name))
		}
		return []string{
			task.Metadata.Name, strings.Join(stages, ","), string(task.Spec.Level()),
			console.AgeOf(task.Metadata.CreatedAt, now), scopeText(task.Spec.Scope),
		}
	})
}

func scopeText(s stage.Scope) string {
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		labels = append(labels, key+"="+s.Labels[key])
	}
	list := func(title string, names []string) string {
		return console.TextIf(len(names) > 0, title+" "+strings.Join(names, ","))
	}
	return console.Clip(
		console.JoinSet(
			"; ", console.TextIf(s.All, "all"), list("projects", s.Projects), list("workspaces", s.Workspaces),
			list("labels", labels), list("except", s.Except),
		),
		console.MaxCell,
	)
}
