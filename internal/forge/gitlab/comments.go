package gitlab

import (
	"context"
	"strings"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"furrow/internal/forge"
	"furrow/internal/forge/rest"
)

// CommentLimit is half of GitLab's limit in characters, which leaves room for disarm to lengthen every line.
func (c *Client) CommentLimit() int { return 500_000 }

func looksLikeCommand(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " \r"), "/") }

// disarm indents the lines that GitLab could run as quick actions, such as /merge, with Furrow's rights.
func disarm(body string) string {
	var text strings.Builder
	for line := range strings.Lines(body) {
		if looksLikeCommand(line) {
			text.WriteByte(' ')
		}
		text.WriteString(line)
	}
	return text.String()
}

// restore undoes disarm, so that a comment reads as it was given.
func restore(body string) string {
	var text strings.Builder
	for line := range strings.Lines(body) {
		if looksLikeCommand(line) {
			line = strings.TrimPrefix(line, " ")
		}
		text.WriteString(line)
	}
	return text.String()
}

func comment(note *gl.Note, own bool) forge.Comment {
	converted := forge.Comment{
		ID:        note.ID,
		Author:    forge.User{ID: note.Author.ID, Login: note.Author.Username},
		Own:       own,
		Body:      note.Body,
		CreatedAt: timeOf(note.CreatedAt),
	}
	if own {
		converted.Body = restore(note.Body)
	}
	return converted
}

// Comments implements forge.Forge.
func (c *Client) Comments(ctx context.Context, number int) ([]forge.Comment, error) {
	self, err := c.self.Get(func() (int64, error) {
		account, err := one(c.api.Users.CurrentUser(gl.WithContext(ctx)))
		if err != nil {
			return 0, err
		}
		if account.ID == 0 {
			return 0, rest.Malformed()
		}
		return account.ID, nil
	})
	if err != nil {
		return nil, err
	}
	notes, err := all(func(page gl.ListOptions) ([]*gl.Note, *gl.Response, error) {
		options := &gl.ListMergeRequestNotesOptions{ListOptions: page, OrderBy: new("created_at"), Sort: new("asc")}
		return c.api.Notes.ListMergeRequestNotes(c.project, int64(number), options, gl.WithContext(ctx))
	})
	var comments []forge.Comment
	for _, note := range notes {
		// GitLab writes system notes in people's names, and they quote what others wrote.
		if !note.System {
			comments = append(comments, comment(note, note.Author.ID == self))
		}
	}
	return comments, err
}

// CreateComment implements forge.Forge.
func (c *Client) CreateComment(ctx context.Context, number int, body string) (forge.Comment, error) {
	options := &gl.CreateMergeRequestNoteOptions{Body: new(disarm(body))}
	note, err := one(c.api.Notes.CreateMergeRequestNote(c.project, int64(number), options, gl.WithContext(ctx)))
	if err != nil {
		return forge.Comment{}, err
	}
	return comment(note, true), nil
}

// EditComment implements forge.Forge.
func (c *Client) EditComment(ctx context.Context, number int, id int64, body string) error {
	options := &gl.UpdateMergeRequestNoteOptions{Body: new(disarm(body))}
	_, err := one(c.api.Notes.UpdateMergeRequestNote(c.project, int64(number), id, options, gl.WithContext(ctx)))
	return err
}
