package previewreport

import (
	"fmt"
	"strings"

	"furrow/internal/console"
	"furrow/internal/core/preview"
	"furrow/internal/protocol"
)

// section is a titled list of remarks, which the text and the comment both have.
type section struct {
	title   string
	remarks []*remark
	// verbatim says that the remarks are the engine's own words, whose lines matter.
	verbatim bool
}

// sections returns what there is to say beside the plans, the gravest first.
func sections(workspaces []protocol.PreviewWorkspace) []section {
	var all []section
	add := func(title string, verbatim bool, say func(protocol.PreviewWorkspace) []string) {
		if found := remarks(workspaces, say); len(found) > 0 {
			all = append(all, section{title: title, remarks: found, verbatim: verbatim})
		}
	}
	add("Failed", true, messageIf(preview.Failed))
	add("Deferred", false, messageIf(preview.Deferred))
	add("Policies and run tasks", false, verdictRemarks)
	add("Would not be applied at once", false, waitRemarks)
	add("Notes", false, func(ws protocol.PreviewWorkspace) []string {
		explained := ws.Result == preview.Failed || ws.Result == preview.Deferred || ws.Result == preview.Pending
		return append([]string{console.TextIf(!explained, ws.Message)}, ws.Warnings...)
	})
	return all
}

func messageIf(result preview.Result) func(protocol.PreviewWorkspace) []string {
	return func(ws protocol.PreviewWorkspace) []string {
		return []string{console.TextIf(ws.Result == result, strings.TrimSpace(ws.Message))}
	}
}

func verdictRemarks(ws protocol.PreviewWorkspace) (texts []string) {
	objections, passed := verdicts(ws)
	for _, o := range objections {
		verdict := fmt.Sprintf("%s %s %s %s", o.enforcement, o.kind, o.name, o.status)
		texts = append(texts, console.JoinSet(": ", verdict, console.JoinSet("; ", o.messages...)))
	}
	if passed > 0 {
		texts = append(texts, passedWords(passed))
	}
	return texts
}

func waitRemarks(ws protocol.PreviewWorkspace) (texts []string) {
	for _, wait := range ws.Waits {
		texts = append(texts, fmt.Sprintf("%s (%s)", wait.Message, wait.Reason))
	}
	return texts
}
