package previewreport

import (
	"fmt"
	"strings"

	"furrow/internal/console"
	"furrow/internal/core/shortlist"
	"furrow/internal/protocol"
)

// mostSharing is how many of the workspaces that share a remark are named beside it.
const mostSharing = 10

// Text returns a preview for a terminal: each plan, and then a summary that begins with deletes and replacements.
func Text(p protocol.Preview, pageURL string) string {
	var b strings.Builder
	workspaces := ByUrgency(p.Workspaces)
	for _, plan := range distinctPlans(workspaces) {
		printPlan(&b, plan)
	}
	if b.Len() > 0 {
		b.WriteString("\n" + strings.Repeat("─", 60) + "\n")
	}
	var losses, rows [][]string
	for _, loss := range Losses(workspaces) {
		losses = append(losses, []string{loss.Action.Words(), loss.Workspace, loss.Address})
	}
	console.PrintSection(&b, "Deletes and replacements", losses)
	for _, ws := range workspaces {
		why := strings.Join(Reasons(ws.Outcome), "; ")
		rows = append(rows, []string{ws.Name, ResultWords(p.State, ws.Outcome), ws.Counts.Short(), why})
	}
	console.PrintSection(&b, "Workspaces", rows)
	for _, s := range sections(workspaces) {
		fmt.Fprintf(&b, "\n%s:\n", s.title)
		for _, r := range s.remarks {
			printIndented(&b, console.OneLine(shortlist.Join(r.names, mostSharing))+": "+r.text)
		}
	}
	if len(p.Warnings) > 0 {
		b.WriteString("\nWarnings:\n")
	}
	for _, warning := range p.Warnings {
		printIndented(&b, warning)
	}
	fmt.Fprintf(&b, "\n%s\n", console.JoinSet("\n", Headline(p)+".", p.Message, pageURL))
	return strings.TrimLeft(console.Printable(b.String()), "\n")
}

func printPlan(b *strings.Builder, p *plan) {
	names := console.OneLine(strings.Join(p.names, ", "))
	fmt.Fprintf(b, "\nPlan for %s%s: %s.\n", console.TextIf(len(p.names) > 1, "each of "), names, p.countWords())
	for _, change := range p.changes {
		change.Address = console.OneLine(change.Address)
		for line := range strings.Lines(change.Text()) {
			b.WriteString("  " + line)
		}
	}
	for _, version := range p.versions {
		fmt.Fprintf(b, "  version  %s\n", console.OneLine(version.String()))
	}
}

// printIndented prints an item of a list. Its further lines are set in, so that none can pass for another item.
func printIndented(b *strings.Builder, text string) {
	b.WriteString("  " + strings.ReplaceAll(text, "\n", "\n      ") + "\n")
}
