package previewreport

import (
	"fmt"
	"strings"

	"furrow/internal/console"
	"furrow/internal/core/run"
)

// fold writes a plan, folded beneath its workspaces' names and its counts.
func (w *writer) fold(p *plan) {
	if w.full() {
		return
	}
	who := names(p.names, mostNamed, func(name string) string { return codeTag(clip(name, maxName)) })
	each := console.TextIf(len(p.names) > 1, ", in each")
	w.block(fmt.Sprintf("<details><summary>%s: %s%s</summary>", who, p.countWords(), each))
	if len(p.names) > mostNamed {
		w.block("The same plan for " + names(p.names, w.items, name) + ".")
	}
	shown, more := first(w, p.changes, w.changes)
	var lines []string
	for _, change := range shown {
		lines = append(lines, w.changeLines(change)...)
		// Each line takes a byte at least, so there is no need to go on.
		if len(lines) > w.limit {
			break
		}
	}
	if more > 0 {
		lines = append(lines, "# … "+console.CountOf(more, "more change"))
	}
	versions, _ := first(w, p.versions, w.items)
	for _, version := range versions {
		lines = append(lines, "! version "+w.line(version.String()))
	}
	w.block(codeBlock("diff", lines))
	w.block("</details>")
}

// A forge colors a line of a diff by its first character.
var (
	actionMargins = map[run.Action]string{run.Create: "+", run.Delete: "-", run.Replace: "-", run.Update: "!"}
	opMargins     = map[run.Op]string{run.Added: "+", run.Removed: "-", run.Changed: "!"}
)

func (w *writer) changeLines(c run.Change) []string {
	lines := []string{fmt.Sprintf("%1s %s %s", actionMargins[c.Action], c.Action.Words(), w.line(c.Address))}
	if warning := c.Warning(); warning != "" {
		lines = append(lines, "#   Warning: "+warning)
	}
	most := w.diffLines
	if c.Action == run.Create {
		most = w.creationLines
	}
	shown, more := first(w, c.Lines(), most)
	if most == 0 {
		return lines
	}
	for _, note := range c.Notes() {
		lines = append(lines, "#   "+w.line(note))
	}
	for _, line := range shown {
		margin, indent := opMargins[line.Op], strings.Repeat("  ", line.Indent()+2)
		line.Op, line.Depth = run.Kept, 0
		lines = append(lines, fmt.Sprintf("%1s %s%s", margin, indent, w.line(strings.TrimPrefix(line.String(), "  "))))
	}
	if missing := more + c.OmittedLines; missing > 0 {
		lines = append(lines, "#     … "+console.CountOf(missing, "more line"))
	}
	return lines
}
