package cli

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/protocol"
)

func getCommand() *cobra.Command {
	var format console.Format
	cmd := &cobra.Command{
		Use:   "get KIND NAME",
		Short: "Show a document and its status, a run or a preview",
		Long:  "Show a document and its status, a run or a preview. Exits 1 if there is none.\n\n" + kindHelp,
		Example: `  furrow get workspace network
  furrow get ws/network -o yaml
  furrow get run run-x7k2m4q6s3t5v7w2
  furrow get preview preview-q6s3t5v7w2x7k2m4 -o markdown`,
		Args: console.Takes(1, 2),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			kind, name, err := parseTarget(args)
			if err != nil {
				return err
			}
			if kind == kindPreview {
				return s.showPreview(ctx, name, format)
			}
			if format == console.AsMarkdown {
				return fault.New(fault.Invalid, "only a preview can be shown as markdown; use table, json or yaml")
			}
			if kind != kindRun {
				return views[kind].show(ctx, s, kind, name, format)
			}
			r, err := s.client.Run(ctx, name)
			if err != nil {
				return err
			}
			return console.Render(s.stdout, format, r, func() { describeRun(s.stdout, r, time.Now()) })
		}),
	}
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON, console.AsYAML, console.AsMarkdown)
	return cmd
}

// printer prints something for people, with times as seen from now.
type printer[T any] func(w io.Writer, value T, now time.Time)

func asOneRow[T any](table printer[[]T]) printer[T] {
	return func(w io.Writer, value T, now time.Time) { table(w, []T{value}, now) }
}

func showWith[T any](describe printer[T]) showFunc {
	return func(ctx context.Context, s *session, kind protocol.Kind, name string, format console.Format) error {
		doc, err := protocol.Get[T](ctx, s.client, kind, name)
		if err != nil {
			return err
		}
		return console.Render(s.stdout, format, doc, func() { describe(s.stdout, doc, time.Now()) })
	}
}

func showWorkspace(ctx context.Context, s *session, _ protocol.Kind, name string, format console.Format) error {
	ws, err := s.workspace(ctx, name)
	if err != nil {
		return err
	}
	if r := ws.Status.Run; format == console.AsTable && r != nil && r.Confirmable {
		// A listed run comes without its planned changes, so read the run again by its ID.
		*r, err = s.client.Run(ctx, r.ID)
		if err != nil {
			return err
		}
	}
	return console.Render(s.stdout, format, ws, func() { describeWorkspace(s.stdout, ws, time.Now()) })
}

// workspace reads a workspace, whose Status is then never nil.
func (s *session) workspace(ctx context.Context, name string) (protocol.Workspace, error) {
	ws, err := protocol.Get[protocol.Workspace](ctx, s.client, protocol.KindWorkspace, name)
	ws.Status = orZero(ws.Status)
	return ws, err
}

func orZero[T any](p *T) *T {
	if p == nil {
		return new(T)
	}
	return p
}

type listOptions struct {
	format console.Format
	labels []string
	limit  int
}

func listCommand() *cobra.Command {
	var opts listOptions
	cmd := &cobra.Command{
		Use:   "list KIND [WORKSPACE]",
		Short: "List the documents of a kind, previews, or a workspace's runs",
		Long:  "List the documents of a kind by name, or previews or a workspace's runs, newest first.\n\n" + kindHelp,
		Example: `  furrow list workspaces -l env=prod
  furrow list runs network -o json`,
		Args: console.Takes(1, 2),
	}
	cmd.RunE = connected(func(ctx context.Context, s *session, args []string) error {
		kind, err := parseKind(args[0])
		switch {
		case err != nil:
			return err
		case kind == kindRun && (len(args) == 1 || ident.CheckName(args[1]) != nil):
			return fault.New(fault.Invalid, "name a workspace, as in `furrow list runs network`")
		case kind == kindRun:
			return s.listRuns(ctx, args[1], opts)
		case len(args) > 1:
			return fault.New(fault.Invalid, "only runs are listed by workspace; for one document use `furrow get %s %s`",
				args[0], args[1])
		case kind == kindPreview:
			return s.listPreviews(ctx, opts)
		case cmd.Flags().Changed("limit"):
			return fault.New(fault.Invalid, "--limit is for runs and previews; documents are always listed in full")
		}
		return s.listKind(ctx, kind, opts)
	})
	console.OutputFlag(cmd, &opts.format, console.AsTable, console.AsJSON, console.AsYAML)
	cmd.Flags().StringArrayVarP(&opts.labels, "label", "l", nil,
		"only documents with the label `KEY=VALUE`; may be repeated")
	cmd.Flags().IntVar(&opts.limit, "limit", 100, "the most runs or previews to list, or 0 for all")
	return cmd
}

func (s *session) listKind(ctx context.Context, kind protocol.Kind, opts listOptions) error {
	for _, label := range opts.labels {
		if key, _, ok := strings.Cut(label, "="); !ok || key == "" {
			return fault.New(fault.Invalid, "%q is not a label; write -l KEY=VALUE, or -l KEY= for a tag with no value", label)
		}
	}
	if kind != kindResource {
		return views[kind].list(ctx, s, kind, opts)
	}
	docs, err := protocol.List[protocol.Workspace](ctx, s.client, protocol.KindWorkspace, opts.labels)
	if err != nil {
		return err
	}
	if len(docs) == 0 && len(opts.labels) > 0 {
		return listNoMatch(ctx, s, protocol.KindWorkspace, opts, docs)
	}
	docs = slices.DeleteFunc(docs, func(ws protocol.Workspace) bool { return ws.Spec.Class != convergeClass })
	return printList(s, opts.format, docs, printWorkspaces)
}

func listWith[T any](table printer[[]T]) listFunc {
	return func(ctx context.Context, s *session, kind protocol.Kind, opts listOptions) error {
		docs, err := protocol.List[T](ctx, s.client, kind, opts.labels)
		if err != nil {
			return err
		}
		if len(docs) == 0 && len(opts.labels) > 0 {
			return listNoMatch(ctx, s, kind, opts, docs)
		}
		return printList(s, opts.format, docs, table)
	}
}

func (s *session) listRuns(ctx context.Context, name string, opts listOptions) error {
	switch {
	case len(opts.labels) > 0:
		return fault.New(fault.Invalid, "runs have no labels; remove -l")
	case opts.limit < 0:
		return fault.New(fault.Invalid, "--limit must be 0, for all runs, or more")
	}
	runs, err := s.client.Runs(ctx, name, opts.limit)
	if err != nil {
		return err
	}
	if opts.limit > 0 && len(runs) == opts.limit {
		defer s.note("Stopped at the newest %s; --limit 0 lists all.", console.CountOf(opts.limit, "run"))
	}
	return printList(s, opts.format, runs, printRuns)
}

func printList[T any](s *session, format console.Format, items []T, table printer[[]T]) error {
	return console.Render(s.stdout, format, items, func() {
		if len(items) == 0 {
			s.note("There are none.")
			return
		}
		table(s.stdout, items, time.Now())
	})
}
