package run

import (
	"strings"
	"time"

	"furrow/internal/core/fault"
)

// The limits on a run's comments.
const (
	MaxComments     = 100
	MaxCommentBytes = 8 << 10
)

// Comment is what a person has said about a run.
type Comment struct {
	Body string    `json:"body"`
	By   string    `json:"by"`
	At   time.Time `json:"at"`
}

// AddComment adds a comment, which a run takes even after it has ended.
func (r *Run) AddComment(body, by string, now time.Time) error {
	switch {
	case strings.TrimSpace(body) == "":
		return fault.New(fault.Invalid, "a comment needs a body")
	case len(body) > MaxCommentBytes:
		return fault.New(fault.Invalid, "the comment has %d bytes; the limit is %d", len(body), MaxCommentBytes)
	case len(r.Comments) >= MaxComments:
		return fault.New(fault.Invalid, "%s has %d comments, which is the limit", r.ID, MaxComments)
	}
	r.changed()
	r.Comments = append(r.Comments, Comment{Body: body, By: by, At: now.UTC()})
	return nil
}
