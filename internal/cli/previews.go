package cli

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/preview"
	"furrow/internal/previewreport"
	"furrow/internal/protocol"
)

// markdownLimit is the size of the smallest comment that all forges take, since -o markdown is made to be posted.
const markdownLimit = 65_000

var previewIDPattern = regexp.MustCompile(`^preview-[A-Za-z0-9]{16}$`)

func (s *session) pageOf(p protocol.Preview) string {
	return strings.TrimSuffix(s.client.URL, "/") + protocol.PreviewPath(p.Organization, p.ID)
}

func (s *session) printPreview(p protocol.Preview, format console.Format) error {
	page := s.pageOf(p)
	if format == console.AsMarkdown {
		comment := previewreport.Comment{Preview: &p, PageURL: page, Head: orZero(p.PullRequest).Head}
		fmt.Fprintln(s.stdout, previewreport.Markdown(comment, markdownLimit))
		return nil
	}
	return console.Render(s.stdout, format, previewreport.JSON(p, page), func() {
		fmt.Fprint(s.stdout, previewreport.Text(p, page))
	})
}

func (s *session) showPreview(ctx context.Context, id string, format console.Format) error {
	p, err := s.client.Preview(ctx, id, protocol.PreviewQuery{})
	if err != nil {
		return err
	}
	return s.printPreview(p, format)
}

func (s *session) listPreviews(ctx context.Context, opts listOptions) error {
	switch {
	case len(opts.labels) > 0:
		return fault.New(fault.Invalid, "previews have no labels; remove -l")
	case opts.limit < 0:
		return fault.New(fault.Invalid, "--limit must be 0, for all previews, or more")
	}
	previews, err := s.client.Previews(ctx, opts.limit)
	if err != nil {
		return err
	}
	if opts.limit > 0 && len(previews) == opts.limit {
		defer s.note("Stopped at the newest %s; --limit 0 lists all.", console.CountOf(opts.limit, "preview"))
	}
	return printList(s, opts.format, previews, printPreviews)
}

func printPreviews(w io.Writer, previews []protocol.Preview, now time.Time) {
	console.PrintTable(w, "ID STATE FOR AGE SUMMARY", previews, func(p protocol.Preview) []string {
		who := p.CreatedBy
		if pull := p.PullRequest; pull != nil {
			who = fmt.Sprintf("%s#%d", pull.Repository, pull.Number)
		}
		return []string{p.ID, string(p.State), who, console.AgeOf(p.CreatedAt, now), previewreport.Headline(p)}
	})
}

// cancelPreview cancels the preview with this ID, and reports whether there is one.
func (s *session) cancelPreview(ctx context.Context, id string, force bool) (found bool, err error) {
	if !previewIDPattern.MatchString(id) {
		return false, nil
	}
	// A workspace's name can look like a preview's ID.
	if _, err := s.workspace(ctx, id); !fault.Is(err, fault.NotFound) {
		return false, err
	}
	if force {
		return true, fault.New(fault.Invalid, "--force kills the engine of one run; name that run, or remove --force")
	}
	p, err := s.client.CancelPreview(ctx, id)
	if err == nil {
		s.say("%s %s", p.ID, p.State)
	}
	return true, err
}

// previewProgress prints a line to standard error each time that a workspace moves on.
type previewProgress struct {
	*session
	// said is the last words about each workspace.
	said     map[string]string
	fetching bool
}

func (v *previewProgress) show(p protocol.Preview) {
	if p.State == preview.Fetching && !v.fetching {
		v.note("%s.", previewreport.Headline(p))
	}
	v.fetching = p.State == preview.Fetching
	width, done := 0, 0
	for _, ws := range p.Workspaces {
		width = max(width, len(ws.Name))
		if ws.Result != preview.Pending {
			done++
		}
	}
	for _, ws := range p.Workspaces {
		words := console.JoinSet(" ", previewreport.ResultWords(p.State, ws.Outcome), ws.Counts.Short())
		if words != v.said[ws.Name] && (ws.RunID != "" || ws.Result != preview.Pending) {
			v.note("[%d/%d] %-*s  %s", done, len(p.Workspaces), width, ws.Name, words)
			v.said[ws.Name] = words
		}
	}
}
