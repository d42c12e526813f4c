package cli

import (
	"context"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/manifest"
	"furrow/internal/protocol"
)

type applyOptions struct {
	input         inputFlags
	wait          waitFlags
	dryRun, prune bool
	takeOver      bool
	set           string
}

func applyCommand() *cobra.Command {
	var opts applyOptions
	cmd := &cobra.Command{
		Use:   "apply -f FILE|DIR|-",
		Short: "Create or update documents, all or none",
		Long: `Create or update documents, all or none.

` + waitHelp + `

A document belongs to the set that first applied it: --set, or else converge's app, or else
the path within its git repository, or on this machine. Another set may change it only with
--take-over. --prune deletes what belongs to the set, or to one below it, and is now absent.`,
		Example: `  furrow apply -f network.yaml --wait
  furrow apply -f infra/ --prune --dry-run`,
		RunE: connected(func(ctx context.Context, s *session, _ []string) error { return s.apply(ctx, opts) }),
	}
	opts.input.addTo(cmd)
	opts.wait.addTo(cmd)
	cmd.Flags().BoolVar(&opts.dryRun, "dry-run", false, "say what would change, and change nothing")
	cmd.Flags().BoolVar(&opts.prune, "prune", false, "delete what this set no longer declares")
	cmd.Flags().BoolVar(&opts.takeOver, "take-over", false,
		"change documents that belong to another set, and move them to this one")
	cmd.Flags().StringVar(&opts.set, "set", "", "the `NAME` of the set that these documents make up")
	return cmd
}

func (s *session) apply(ctx context.Context, opts applyOptions) error {
	if opts.dryRun && opts.wait.on {
		return fault.New(fault.Invalid, "a dry run starts nothing to wait for; remove --wait or --dry-run")
	}
	bundle, req, err := s.prepareApply(ctx, opts)
	if err != nil {
		return err
	}
	answer, err := s.client.Apply(ctx, req)
	if err != nil {
		return bundle.Locate(err)
	}
	goal := waitGoal{gone: map[string]bool{}}
	for _, result := range answer.Results {
		renamed := console.TextIf(result.RenamedFrom != "", ", renamed from "+result.RenamedFrom)
		s.say(
			"%s %s%s%s", documentRef(result.Kind, result.Name), result.Effect, renamed,
			console.TextIf(opts.dryRun, " (dry run)"),
		)
		if result.Kind == protocol.KindWorkspace && result.Effect != protocol.Spared {
			goal.names = append(goal.names, result.Name)
			goal.gone[result.Name] = result.Effect == protocol.Pruned
		}
	}
	s.warn(answer.Warnings)
	return s.awaitApply(ctx, goal.including(answer.Watch), bundle.Documents.Repositories, opts.wait)
}

// prepareApply reads the documents and works out their set. Unless it is a dry run, it uploads their local sources.
func (s *session) prepareApply(
	ctx context.Context, opts applyOptions,
) (bundle *manifest.Bundle, req protocol.ApplyRequest, err error) {
	// load fails if it finds no documents, because with --prune an empty result would delete the whole set.
	bundle, err = s.load(ctx, opts.input)
	if err != nil {
		return nil, req, err
	}
	req = protocol.ApplyRequest{
		Documents: bundle.Documents, DryRun: opts.dryRun, Prune: opts.prune, TakeOver: opts.takeOver, Watch: opts.wait.on,
	}
	req.Set, err = setName(ctx, opts.set, bundle.App, opts.input.paths)
	if err != nil {
		return nil, req, err
	}
	if opts.prune && req.Set == "" {
		return nil, req, fault.New(fault.Invalid,
			"with standard input or several paths, --prune cannot tell which documents belong together; "+
				"name them with --set NAME")
	}
	req.Origins, err = originsOf(ctx, bundle, opts.set, req.Set)
	if err != nil || opts.dryRun {
		return bundle, req, err
	}
	return bundle, req, s.upload(ctx, bundle.Archives)
}

// upload stores the local sources that the server lacks.
func (s *session) upload(ctx context.Context, archives map[string][]byte) error {
	for digest, data := range archives {
		err := s.client.CheckArchive(ctx, digest)
		if fault.Is(err, fault.NotFound) {
			err = s.client.PutArchive(ctx, digest, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
