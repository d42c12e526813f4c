package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/preview"
	"furrow/internal/protocol"
)

// cancelTimeout is how long an interrupted command tries to cancel its preview.
const cancelTimeout = 10 * time.Second

type planOptions struct {
	applyOptions
	ref    string
	format console.Format
}

func planCommand() *cobra.Command {
	var opts planOptions
	cmd := &cobra.Command{
		Use:   "plan -f FILE|DIR|-",
		Short: "Show what applying documents would do, in every workspace",
		Long: `Plan every workspace that applying these documents and their local code would affect, and the
workspaces that depend on those. It changes nothing, and takes no lock.

In a checkout of a directory that a Repository follows, it shows what merging the checkout
would do, edits that are not committed included. Like a merge, that prunes.

Progress goes to standard error, and Ctrl-C cancels the plans. It exits 0 if nothing would change,
2 if something would or a plan is deferred, and 1 if a plan or a mandatory policy fails.`,
		Example: `  furrow plan -f furrow/
  furrow plan -f network.yaml --ref my-branch
  furrow plan -f infra/ --prune -o json`,
		RunE: connected(func(ctx context.Context, s *session, _ []string) error { return s.plan(ctx, opts) }),
	}
	opts.input.addTo(cmd)
	console.OutputFlag(cmd, &opts.format, console.AsText, console.AsJSON, console.AsMarkdown)
	cmd.Flags().StringVar(&opts.ref, "ref", "", "plan git sources at this `REF`, in place of their own")
	cmd.Flags().BoolVar(&opts.prune, "prune", false, "plan the destroy of what this set no longer declares")
	cmd.Flags().BoolVar(&opts.takeOver, "take-over", false, "plan changes to documents that belong to another set")
	cmd.Flags().StringVar(&opts.set, "set", "", "the `NAME` of the set that these documents make up")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("ref") && opts.ref == "" {
			return fault.New(fault.Invalid, "--ref is empty; give a branch, a tag or a commit, or remove it")
		}
		return nil
	}
	return cmd
}

func (s *session) plan(ctx context.Context, opts planOptions) error {
	p, err := s.startPreview(ctx, opts)
	if err != nil {
		return err
	}
	id := p.ID
	s.note("Previewing in %s", s.pageOf(p))
	p, err = s.awaitPreview(ctx, p)
	if err != nil && ctx.Err() != nil {
		return s.abandonPreview(ctx, id)
	}
	if err != nil {
		return err
	}
	if err := s.printPreview(p, opts.format); err != nil {
		return err
	}
	return previewStatus(p)
}

func (s *session) startPreview(ctx context.Context, opts planOptions) (none protocol.Preview, err error) {
	followed, err := s.followedCheckout(ctx, opts.applyOptions)
	if err != nil {
		return none, err
	}
	if followed != nil {
		return s.createPreview(ctx, protocol.PreviewRequest{Checkout: followed, Ref: opts.ref})
	}
	bundle, req, err := s.prepareApply(ctx, opts.applyOptions)
	if err != nil {
		return none, err
	}
	p, err := s.createPreview(ctx, protocol.PreviewOf(req, opts.ref))
	return p, bundle.Locate(err)
}

// createPreview waits for its answer even after Ctrl-C, because only a preview whose ID is known can be canceled.
func (s *session) createPreview(ctx context.Context, req protocol.PreviewRequest) (protocol.Preview, error) {
	if err := ctx.Err(); err != nil {
		return protocol.Preview{}, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	return s.client.CreatePreview(ctx, req)
}

// awaitPreview shows a preview's progress until it ends, and returns the whole of it.
func (s *session) awaitPreview(ctx context.Context, p protocol.Preview) (_ protocol.Preview, err error) {
	id := p.ID
	read := func(query protocol.PreviewQuery) (protocol.Preview, error) {
		return persist(ctx, s.lost, func(ctx context.Context) (protocol.Preview, error) {
			return s.client.Preview(ctx, id, query)
		})
	}
	progress := previewProgress{session: s, said: map[string]string{}}
	for !p.State.Ended() {
		progress.show(p)
		p, err = read(protocol.PreviewQuery{After: p.Version, Brief: true})
		if err != nil {
			return p, err
		}
	}
	return read(protocol.PreviewQuery{})
}

// abandonPreview cancels the preview of a command that has been interrupted.
func (s *session) abandonPreview(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	if _, err := s.client.CancelPreview(ctx, id); err != nil && !fault.Is(err, fault.Conflict) {
		s.note("Interrupted, but the preview goes on (%v). `furrow cancel %s` stops it.", err, id)
	} else {
		s.note("Interrupted. The preview is canceled.")
	}
	return console.ExitInterrupted
}

// previewStatus returns the exit status for a preview that has ended.
func previewStatus(p protocol.Preview) error {
	has := func(result preview.Result) bool {
		return slices.ContainsFunc(p.Workspaces, func(ws protocol.PreviewWorkspace) bool { return ws.Result == result })
	}
	switch {
	case p.State != preview.Finished || has(preview.Failed):
		return console.ExitFailed
	case has(preview.Changes) || has(preview.Deferred):
		return console.ExitAttention
	}
	return nil
}
