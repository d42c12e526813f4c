package previewreport

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"furrow/internal/console"
	"furrow/internal/core/preview"
	"furrow/internal/core/run"
	"furrow/internal/core/shortlist"
	"furrow/internal/protocol"
)

// detail says how much a comment shows of each thing.
type detail struct {
	// creationLines and diffLines are the lines of one creation's diff, and of any other change's.
	creationLines, diffLines int
	// changes is the changes in one fold, and folds the number of those.
	changes, folds int
	// items is the length of a list, and of an error in lines. rows is the length of a table.
	items, rows int
	// width is the characters of one line of a diff or a message.
	width int
}

const all = math.MaxInt

// ladder is the order in which detail gives way: the values of new resources, then other diffs, then the lists of
// addresses, and last the lines that say what happens to each workspace.
var ladder = []detail{
	{all, all, all, all, all, all, all},
	{100, 500, all, all, 200, all, 2000},
	{20, 200, all, all, 100, all, 1000},
	{0, 200, all, all, 100, all, 1000},
	{0, 40, all, all, 50, all, 500},
	{0, 10, all, all, 50, all, 500},
	{0, 10, 100, all, 50, all, 500},
	{0, 0, 100, all, 50, all, 500},
	{0, 0, 20, all, 50, all, 500},
	{0, 0, 20, 20, 20, all, 300},
	{0, 0, 0, 0, 20, all, 300},
	{0, 0, 0, 0, 20, 300, 300},
	{0, 0, 0, 0, 20, 100, 300},
	{0, 0, 0, 0, 10, 30, 200},
	{0, 0, 0, 0, 3, 10, 120},
	{0, 0, 0, 0, 1, 3, 120},
}

// maxName is the most characters that are shown of a name, a path or an address, outside a diff.
const maxName = 200

// Markdown returns a pull request's comment, in at most limit bytes. The same Comment always gives the same text.
func Markdown(c Comment, limit int) string {
	content := contentOf(c)
	for _, d := range ladder {
		w := &writer{content: content, detail: d, limit: limit}
		w.comment()
		if !w.full() {
			return w.out.String()
		}
	}
	// Whole blocks are left out, since one that is cut could leave a user's text outside its code.
	w := &writer{content: content, detail: ladder[len(ladder)-1], limit: limit}
	for _, block := range []string{c.Marker, w.title(), link("See the preview", c.PageURL)} {
		if w.out.Len()+len(block)+len("\n\n") <= limit {
			w.block(block)
		}
	}
	return w.out.String()
}

// content is what a comment has to say, at any level of detail.
type content struct {
	Comment
	preview    protocol.Preview
	workspaces []protocol.PreviewWorkspace
	losses     []Loss
	sections   []section
	plans      []*plan
}

func contentOf(c Comment) *content {
	if c.Preview == nil {
		return &content{Comment: c}
	}
	workspaces := ByUrgency(c.Preview.Workspaces)
	return &content{
		Comment: c, preview: *c.Preview, workspaces: workspaces,
		losses: Losses(workspaces), sections: sections(workspaces), plans: distinctPlans(workspaces),
	}
}

// writer writes a comment at one level of detail.
type writer struct {
	*content
	detail
	limit int
	out   strings.Builder
	// shortened says that something has been left out.
	shortened bool
}

func (w *writer) full() bool { return w.out.Len() > w.limit }

// block writes a paragraph, a list, a table or a fence.
func (w *writer) block(lines ...string) {
	text := strings.Join(lines, "\n")
	if text == "" {
		return
	}
	if w.out.Len() > 0 {
		w.out.WriteString("\n\n")
	}
	w.out.WriteString(text)
}

// first returns at most so many items, and how many are left out.
func first[T any](w *writer, items []T, most int) (shown []T, more int) {
	shown = items[:min(len(items), most)]
	w.shortened = w.shortened || len(shown) < len(items)
	return shown, len(items) - len(shown)
}

func (w *writer) line(text string) string {
	line := clip(text, w.width)
	w.shortened = w.shortened || line != oneLine(text)
	return line
}

func name(text string) string { return codeSpan(clip(text, maxName)) }

func names(list []string, most int, quote func(string) string) string {
	var shown []string
	for _, text := range list[:min(len(list), most)] {
		shown = append(shown, quote(text))
	}
	return shortlist.JoinOf(shown, len(list), most)
}

func (w *writer) comment() {
	w.block(w.Marker)
	w.block(w.title())
	for _, notice := range w.Notices {
		w.block("**Note:** " + prose(w.line(notice)))
	}
	w.verbatim(w.Problem)
	w.verbatim(w.preview.Message)
	w.applies()
	list(w, "Deletes and replacements", w.losses, func(loss Loss) string {
		return fmt.Sprintf("**%s** %s in %s", loss.Action.Words(), name(loss.Address), name(loss.Workspace))
	})
	w.workspaceTable()
	list(w, "Other open pull requests affect the same workspaces", w.Overlaps, func(o Overlap) string {
		label := link(fmt.Sprintf("Pull request %d", o.Number), o.URL)
		return label + ": " + names(o.Workspaces, min(w.items, mostSharing), name)
	})
	for _, s := range w.sections {
		w.section(s)
	}
	list(w, "Warnings", w.preview.Warnings, func(warning string) string { return "Warning: " + prose(w.line(warning)) })
	plans, _ := first(w, w.plans, w.folds)
	for _, p := range plans {
		w.fold(p)
	}
	w.footer()
}

func (w *writer) title() string {
	switch {
	case w.Title != "":
		return "### Furrow: " + prose(w.line(w.Title))
	case w.Preview == nil:
		return "### Furrow"
	}
	return "### Furrow: " + Headline(w.preview)
}

// shortCommit is how many characters of a commit's ID are shown.
const shortCommit = 12

func commit(id string) string { return name(id[:min(len(id), shortCommit)]) }

func (w *writer) footer() {
	var sentences []string
	if w.Head != "" {
		sentences = append(sentences, "For commit "+commit(w.Head)+".")
	}
	if w.shortened {
		sentences = append(sentences, "**This comment has no room for everything.**")
	}
	if w.PageURL != "" {
		sentences = append(sentences, link("See the whole preview", w.PageURL)+".")
	}
	w.block(strings.Join(sentences, " "))
}

// list writes items under a title, or nothing if there are none.
func list[T any](w *writer, title string, items []T, markdown func(T) string) {
	if len(items) == 0 || w.full() {
		return
	}
	shown, more := first(w, items, w.items)
	var lines []string
	for _, item := range shown {
		lines = append(lines, "- "+markdown(item))
	}
	if more > 0 {
		lines = append(lines, "- "+shortlist.More(more))
	}
	w.block("**" + title + "**")
	w.block(lines...)
}

// table writes a row for each item, or nothing if there are none.
func table[T any](w *writer, header []string, items []T, cells func(T) []string) {
	if len(items) == 0 || w.full() {
		return
	}
	row := func(cells []string) string {
		for i, cell := range cells {
			cells[i] = inCell(cell)
		}
		return "| " + strings.Join(cells, " | ") + " |"
	}
	lines := []string{row(header), strings.Repeat("|---", len(header)) + "|"}
	shown, more := first(w, items, w.rows)
	for _, item := range shown {
		lines = append(lines, row(cells(item)))
	}
	if more > 0 {
		last := make([]string, len(header))
		last[0] = shortlist.More(more)
		lines = append(lines, row(last))
	}
	w.block(lines...)
}

func (w *writer) workspaceTable() {
	table(w, []string{"Workspace", "Result", "Why"}, w.workspaces, func(ws protocol.PreviewWorkspace) []string {
		result := ResultWords(w.preview.State, ws.Outcome)
		counts := console.TextIf(ws.Counts != run.Counts{}, codeSpan(ws.Counts.Short()))
		switch ws.Result {
		case preview.Changes:
			result = cmp.Or(counts, result)
		case preview.Failed, preview.Deferred:
			result = console.JoinSet(" ", "**"+result+"**", counts)
		}
		return []string{name(ws.Name), result, strings.Join(reasons(ws.Outcome, name), "; ")}
	})
}

func (w *writer) applies() {
	if w.Merge != "" {
		w.block("**Merged as** " + commit(w.Merge))
	}
	// If rows must go, those that went as previewed go first.
	var surprises, rest []Apply
	for _, a := range w.Applies {
		if a.Match == Matched && a.Message == "" {
			rest = append(rest, a)
		} else {
			surprises = append(surprises, a)
		}
	}
	header := []string{"Workspace", "After the merge", "Matched the preview"}
	table(w, header, slices.Concat(surprises, rest), func(a Apply) []string {
		result := console.JoinSet(": ", link(prose(w.line(a.Result)), a.RunURL), prose(w.line(a.Message)))
		return []string{name(a.Workspace), result, w.matchWords(a)}
	})
	if len(w.Applies) > 0 && len(w.workspaces) > 0 {
		w.block("#### The preview before the merge")
	}
}

func (w *writer) matchWords(a Apply) string {
	switch a.Match {
	case Matched:
		return "yes"
	case Differed:
		return console.JoinSet(": ", "**no**", prose(w.line(strings.Join(a.Differences, " "))))
	}
	return ""
}

func (w *writer) section(s section) {
	who := func(r *remark) string { return names(r.names, min(w.items, mostSharing), name) }
	if !s.verbatim {
		list(w, s.title, s.remarks, func(r *remark) string { return who(r) + ": " + prose(w.line(r.text)) })
		return
	}
	shown, more := first(w, s.remarks, w.items)
	for _, r := range shown {
		w.block("**" + s.title + ":** " + who(r))
		w.verbatim(r.text)
	}
	if more > 0 {
		w.block("**" + s.title + ":** " + console.CountOf(more, "more error"))
	}
}

// verbatim writes a message of several lines in a fence.
func (w *writer) verbatim(message string) {
	if message == "" || w.full() {
		return
	}
	shown, more := first(w, strings.Split(strings.TrimSpace(message), "\n"), w.items)
	var lines []string
	for _, line := range shown {
		lines = append(lines, "│ "+w.line(line))
	}
	if more > 0 {
		lines = append(lines, "│ … "+console.CountOf(more, "more line"))
	}
	w.block(codeBlock("text", lines))
}
