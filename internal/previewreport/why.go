package previewreport

import (
	"cmp"

	"furrow/internal/console"
	"furrow/internal/core/preview"
	"furrow/internal/core/shortlist"
)

// mostNamed is how many files, fields or outputs a reason names.
const mostNamed = 3

// Reasons says why a workspace is affected, with a phrase for each cause.
func Reasons(ws preview.Outcome) []string { return reasons(ws, console.OneLine) }

// reasons passes every name through quote.
func reasons(ws preview.Outcome, quote func(string) string) []string {
	list := func(names []string, total int) string {
		var quoted []string
		for _, name := range names[:min(len(names), mostNamed)] {
			quoted = append(quoted, quote(name))
		}
		return shortlist.JoinOf(quoted, total, mostNamed)
	}
	var phrases []string
	switch ws.Effect {
	case preview.New:
		phrases = append(phrases, "new")
	case preview.Renamed:
		phrases = append(phrases, "renamed from "+quote(ws.RenamedFrom))
	case preview.Pruned:
		phrases = append(phrases, "no longer declared")
	}
	why := ws.Why
	if len(why.Fields) > 0 {
		phrases = append(phrases, "edit of "+list(why.Fields, len(why.Fields)))
	}
	if why.Files != nil && len(why.Files.Files) > 0 {
		var paths []string
		for _, file := range why.Files.Files {
			paths = append(paths, file.Path)
		}
		phrases = append(phrases, "change to "+list(paths, why.Files.Total))
	}
	if len(why.Documents) > 0 {
		phrases = append(phrases, "uses "+list(why.Documents, len(why.Documents)))
	}
	for _, up := range why.Upstreams[:min(len(why.Upstreams), mostNamed)] {
		phrases = append(phrases, upstreamReason(up.Route, quote(up.Name), list(up.Outputs, len(up.Outputs))))
	}
	if more := len(why.Upstreams) - mostNamed; more > 0 {
		phrases = append(phrases, "after "+console.CountOf(more, "other"))
	}
	if len(phrases) == 0 {
		return []string{"its inputs change"}
	}
	return phrases
}

func upstreamReason(route preview.Route, name, outputs string) string {
	switch route {
	case preview.ByOutputs:
		return "takes " + cmp.Or(outputs, "outputs") + " from " + name
	case preview.ByState:
		return "reads " + console.TextIf(outputs != "", outputs+" from ") + "the state of " + name
	}
	return "comes after " + name
}
