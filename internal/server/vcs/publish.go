package vcs

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"furrow/internal/core/preview"
	"furrow/internal/core/pullrequest"
	"furrow/internal/forge"
	"furrow/internal/previewreport"
	"furrow/internal/protocol"
	previews "furrow/internal/server/preview"
	"furrow/internal/server/repositories"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// display is what the forge should show.
type display struct {
	// status has no State if none is to be set.
	status forge.Status
	// comment has its preview in brief, since the diffs are read only when the comment is written.
	comment previewreport.Comment
	// needed says that the comment is worth making. One that exists is kept up anyway, unless interim says that there
	// is no result yet.
	needed, interim bool
}

// publish makes the status and the comment say what is stored. It reads before it writes, so nothing is posted twice.
func (t *turn) publish(ctx context.Context) error {
	wanted, err := usecase.View(ctx, t.Env, t.display)
	if err != nil {
		return err
	}
	statusKey := digest([]string{t.p.Head, digest(wanted.status)})
	commentKey := digest(wanted.comment)
	setsStatus := wanted.status.State != "" && (t.looked || t.p.Posted.Status != statusKey)
	hasComment := t.p.Posted.HasComment || wanted.needed
	// A comment may exist unknown to Furrow, as after a restore, so one is looked for once there is a result.
	rewrites := t.p.Posted.Comment != commentKey && (hasComment || !wanted.interim)
	err = t.edit(ctx, func(p *pullrequest.PullRequest) {
		p.Posted.HasComment = hasComment
		if rewrites {
			p.Posted.Comment = ""
		}
		if setsStatus && p.Posted.Status != statusKey {
			p.Posted.Status = ""
			p.Posted.StatusHead = p.Head
		}
	})
	if err != nil {
		return err
	}
	posted := t.p.Posted
	var reported forge.Status
	writeStatus := func() (err error) {
		if !setsStatus {
			return nil
		}
		reported, err = t.setStatus(ctx, wanted.status)
		if err == nil {
			posted.Status = statusKey
		}
		return err
	}
	writeComment := func() error {
		if !rewrites && (!t.looked || !hasComment) {
			return nil
		}
		exists, err := t.setComment(ctx, wanted.comment, hasComment, rewrites)
		if err == nil {
			posted.Comment = commentKey
			posted.HasComment = exists
		}
		return err
	}
	// A pending status is urgent. A result's status comes last, so that an approval after it is one of the comment too.
	first, second := writeComment, writeStatus
	if wanted.status.State == forge.Pending {
		first, second = writeStatus, writeComment
	}
	failure := first()
	if failure == nil || errors.Is(failure, forge.ErrRefused) {
		failure = errors.Join(failure, second())
	}
	if failure == nil {
		posted.Overlaps = digest(wanted.comment.Overlaps)
	}
	return errors.Join(failure, t.edit(ctx, func(p *pullrequest.PullRequest) {
		p.Posted = posted
		if p.AtRest() && p.Last.ReportedAt.IsZero() && reported.State != forge.Pending {
			p.Last.ReportedAt = reported.At.UTC()
		}
	}))
}

// setStatus returns the status as the forge has recorded it, if it is a result.
func (t *turn) setStatus(ctx context.Context, wanted forge.Status) (forge.Status, error) {
	pull := atForge(t.p)
	shown, err := t.forge.Status(ctx, pull, wanted.Name)
	if err != nil {
		return forge.Status{}, fmt.Errorf("read the status: %w", err)
	}
	if !shown.Shows(wanted) {
		if err := t.forge.SetStatus(ctx, pull, wanted); err != nil {
			return forge.Status{}, fmt.Errorf("set the status: %w", err)
		}
		if wanted.State == forge.Pending {
			return forge.Status{}, nil
		}
		shown, err = t.forge.Status(ctx, pull, wanted.Name)
		if err != nil {
			return forge.Status{}, fmt.Errorf("read the status back: %w", err)
		}
	}
	if shown.State != wanted.State {
		return forge.Status{}, nil
	}
	return shown, nil
}

// comments reads the conversation, once in a turn.
func (t *turn) comments(ctx context.Context) ([]forge.Comment, error) {
	if t.conversation == nil {
		comments, err := t.forge.Comments(ctx, t.p.Number)
		if err != nil {
			return nil, fmt.Errorf("read the comments: %w", err)
		}
		t.conversation = &comments
	}
	return *t.conversation, nil
}

// setComment makes the comment if it is needed and missing, and reports whether there is one. An existing comment's
// text is compared only if it is outdated, since a host that alters texts would otherwise be written to for ever.
func (t *turn) setComment(ctx context.Context, wanted previewreport.Comment, needed, outdated bool) (bool, error) {
	comments, err := t.comments(ctx)
	if err != nil {
		return false, err
	}
	i := slices.IndexFunc(comments, func(c forge.Comment) bool { return c.Own && strings.HasPrefix(c.Body, t.marker()) })
	if i < 0 && !needed || i >= 0 && !outdated {
		return i >= 0, nil
	}
	if wanted.Preview != nil {
		wanted.Preview, err = usecase.View(ctx, t.Env, func(tx *store.Tx) (*protocol.Preview, error) {
			return t.describe(tx, wanted.Preview.ID, false)
		})
		if err != nil {
			return false, err
		}
	}
	body := previewreport.Markdown(wanted, t.forge.CommentLimit())
	switch {
	case i < 0:
		_, err = t.forge.CreateComment(ctx, t.p.Number, body)
	case strings.TrimSpace(comments[i].Body) != strings.TrimSpace(body):
		err = t.forge.EditComment(ctx, t.p.Number, comments[i].ID, body)
	}
	if err != nil {
		return false, fmt.Errorf("write the comment: %w", err)
	}
	return true, nil
}

// describe returns what the Repository may see of a preview, or nil if that is no longer kept.
func (t *turn) describe(tx *store.Tx, id string, brief bool) (*protocol.Preview, error) {
	made, err := usecase.Optional(previews.Read(tx, id))
	if made == nil {
		return nil, err
	}
	caller, err := repositories.CallerFor(tx, t.doc)
	if err != nil {
		return nil, err
	}
	shown, err := previews.Describe(tx, caller, made, brief)
	if err != nil {
		return nil, fmt.Errorf("describe preview %s: %w", id, err)
	}
	return &shown, nil
}

func (t *turn) pageURL(parts ...string) string {
	link, _ := url.JoinPath(t.URL+"/app", append([]string{t.orgName}, parts...)...) // The server's own URL parses.
	return link
}

func (t *turn) display(tx *store.Tx) (d display, err error) {
	p := t.p
	d.comment = previewreport.Comment{Marker: t.marker(), Head: p.Head}
	pending := func(title string) {
		d.comment.Title = title
		d.status = forge.Status{Name: t.statusName(), State: forge.Pending, Description: title}
	}
	switch {
	case p.Phase == pullrequest.OtherBase:
		pending("Not previewed, since the base is not the Repository's branch")
		d.interim = true
		if p.Posted.StatusHead != p.Head {
			d.status = forge.Status{}
		}
	case p.Phase == pullrequest.NotAllowed:
		pending("Waiting for someone with write access to allow this commit")
		d.comment.Notices = []string{"A plan runs this commit's code with real credentials. Read the commit first. " +
			"To have it planned, comment `" + pullrequest.AllowCommand(p.Head) + "`. " +
			"A shorter ID is ignored, and so is a comment from someone who cannot push."}
		d.needed = true
	case p.Phase == pullrequest.Fetching:
		pending("Preparing the preview")
		d.interim = true
		if p.Delay != "" {
			pending("The code cannot be fetched; Furrow keeps trying")
		}
		// Until the default branch is known, the pull request may be for another one.
		if p.Attempt == nil {
			d.status = forge.Status{}
		}
	case p.Phase == pullrequest.Planning:
		pending("Planning")
		d.interim = true
		d.status.URL = t.pageURL("-", "previews", p.Attempt.PreviewID)
		d.comment.PageURL = d.status.URL
	case p.Previewed() != nil:
		err = t.displayResult(tx, &d)
	case p.State == pullrequest.Merged:
		d.comment.Title = "Merged without a preview of this commit"
	default:
		d.comment.Title = "Closed without a preview of this commit"
		d.interim = true
	}
	if p.State == pullrequest.Merged {
		d.comment.Merge = p.MergeCommit
		d.comment.Applies = t.merged.applies
		d.needed = d.needed || len(t.merged.applies) > 0
		if t.merged.refusal != "" {
			d.comment.Notices = append(d.comment.Notices, "The merge has not been applied, and has changed nothing.")
			d.comment.Problem = t.merged.refusal
			d.needed = true
		}
	}
	return d, err
}

func (t *turn) displayResult(tx *store.Tx, d *display) error {
	last := t.p.Last
	d.status = forge.Status{Name: t.statusName(), State: forge.Success}
	if last.Failed {
		d.status.State = forge.Failure
	}
	if last.Failed && t.p.State == pullrequest.Open {
		d.comment.Notices = []string{askAgainNotice}
	}
	d.needed = last.Failed || len(last.Workspaces) > 0
	if last.PreviewID == "" {
		d.comment.Title = "The merge cannot be made"
		d.comment.Problem = last.Problem
		d.status.Description = d.comment.Title
		return nil
	}
	shown, err := t.describe(tx, last.PreviewID, true)
	if err != nil {
		return err
	}
	if shown == nil {
		d.comment.Title = "The preview is no longer kept"
		d.status = forge.Status{}
		return nil
	}
	d.comment.Preview = shown
	d.comment.PageURL = t.pageURL("-", "previews", shown.ID)
	d.status.URL = d.comment.PageURL
	d.status.Description = previewreport.Headline(*shown)
	if shown.State == preview.Canceled {
		// Nothing has failed, and nothing has been shown to work.
		d.status.State = forge.Pending
	}
	active, err := tx.ActivePullRequests(t.doc.ID)
	if err != nil {
		return fmt.Errorf("list the other pull requests: %w", err)
	}
	d.comment.Overlaps = overlapsOf(t.p, slices.DeleteFunc(active, func(p *pullrequest.PullRequest) bool {
		return !t.owns(p)
	}))
	return nil
}
