package run

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"furrow/internal/core/shortlist"
)

// The limits on what a run keeps of a policy's or task's words.
const (
	MaxMessages      = 20
	MaxMessageLength = 500
)

// OneLine makes a policy's or task's text fit for a line of a log or a terminal.
func OneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > MaxMessageLength {
		return string(line[:MaxMessageLength-1]) + "…"
	}
	return string(line)
}

// Shorten brings a policy's messages within the limits.
func Shorten(messages []string) (short []string) {
	for i, message := range messages {
		if i == MaxMessages-1 && len(messages) > MaxMessages {
			return append(short, shortlist.More(len(messages)-i))
		}
		short = append(short, OneLine(message))
	}
	return short
}

// Title returns the name as people write it, as in "post-plan".
func (n StageName) Title() string { return strings.ReplaceAll(string(n), "_", "-") }

func describeObjection(what string, status Verdict, messages ...string) string {
	what += " " + string(status)
	if len(messages) == 0 || messages[0] == "" {
		return what
	}
	return what + " (" + messages[0] + ")"
}

// Objections says in a sentence which mandatory policies and tasks did not pass.
func (s *Stage) Objections() string {
	const most = 3
	names := shortlist.Items(s.objections().names, most)
	return "Stopped at " + s.Name.Title() + ": " + strings.Join(names, "; ") + "."
}

// Awaited names the tasks that are still running.
func (s *Stage) Awaited() string {
	var names []string
	for _, t := range s.Tasks {
		if t.Status == StageRunning {
			names = append(names, t.Name)
		}
	}
	if len(names) == 1 {
		return s.Name.Title() + " run task " + names[0]
	}
	return s.Name.Title() + " run tasks " + strings.Join(names, ", ")
}

// Report lists the stage's results, in lines of text.
func (s *Stage) Report() string {
	lines := []string{fmt.Sprintf("Stage %s: %s", s.Name.Title(), strings.ReplaceAll(string(s.Status), "_", " "))}
	add := func(what string, level Enforcement, status Verdict, details ...string) {
		lines = append(lines, fmt.Sprintf("  %s (%s): %s", what, level, status))
		for _, detail := range details {
			if detail != "" {
				lines = append(lines, "    - "+detail)
			}
		}
	}
	s.eachPolicy(func(set *PolicySetResult, p *PolicyResult) {
		add("policy "+set.Name+"/"+p.Name, p.Enforcement, p.Status, p.Messages...)
	})
	for _, t := range s.Tasks {
		details := []string{t.Message, t.URL}
		for _, f := range t.Findings {
			details = append(details, strings.TrimSpace(f.ID+": "+f.Description+" "+f.URL))
		}
		add("run task "+t.Name, t.Enforcement, t.Status, details...)
	}
	if o := s.Override; o != nil {
		lines = append(lines, strings.TrimSuffix("  overridden by "+o.By+": "+o.Comment, ": "))
	}
	return strings.Join(lines, "\n")
}

// HasFindings reports whether any of the stage's policies and tasks, advisory ones too, did not pass.
func (s *Stage) HasFindings() (found bool) {
	s.eachPolicy(func(_ *PolicySetResult, p *PolicyResult) { found = found || p.Status.Bad() })
	return found || slices.ContainsFunc(s.Tasks, func(t TaskResult) bool { return t.Status.Bad() })
}
