package run

import (
	"strings"
	"time"
	"unicode"
)

// The most characters that are kept of a commit's author and subject.
const (
	maxAuthor  = 100
	maxSubject = 200
)

// Commit describes a git commit to people. Its author chose every field, so nothing may be decided by it.
type Commit struct {
	Author  string    `json:"author,omitempty"`
	Subject string    `json:"subject,omitempty"`
	Time    time.Time `json:"time,omitzero" doc:"When it was committed."`
}

// Plain returns the commit with texts of one bounded line each, and without a time that JSON cannot hold.
func (c Commit) Plain() Commit {
	c.Author = plainLine(c.Author, maxAuthor)
	c.Subject = plainLine(c.Subject, maxSubject)
	c.Time = c.Time.UTC()
	if year := c.Time.Year(); year < 1970 || year > 9999 {
		c.Time = time.Time{}
	}
	return c
}

func plainLine(text string, most int) string {
	words := strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	})
	line := []rune(strings.Join(words, " "))
	if len(line) > most {
		return string(line[:most-1]) + "…"
	}
	return string(line)
}

// String returns the subject and the author, for one line of a page or a terminal.
func (c Commit) String() string {
	if c.Author == "" {
		return c.Subject
	}
	return strings.TrimSpace(c.Subject + " (" + c.Author + ")")
}
