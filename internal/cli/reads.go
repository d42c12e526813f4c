package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"furrow/internal/console"
	"furrow/internal/core/run"
	"furrow/internal/core/shortlist"
	"furrow/internal/protocol"
)

// maxReadsShown is how many entries of each kind a workspace's description lists.
const maxReadsShown = 20

// printCause lists the files whose change has led to a run.
func printCause(w io.Writer, runID string, cause *run.Cause) {
	if cause == nil {
		return
	}
	var rows [][]string
	for _, file := range cause.Files {
		rows = append(rows, []string{string(file.Change), file.Path})
	}
	if cause.Unlisted() > 0 {
		rows = append(rows, []string{"", fmt.Sprintf("%s, of %d in all", shortlist.More(cause.Unlisted()), cause.Total)})
	}
	console.PrintSection(w, "Files that caused "+console.OneLine(runID), rows)
}

// printReads lists the files whose change starts a run, by why they count.
func printReads(w io.Writer, reads *protocol.Reads) {
	if reads == nil {
		return
	}
	var rows [][]string
	if reads.Everything != "" {
		rows = append(rows, []string{"Every file counts, because " + reads.Everything + "."})
	}
	for _, group := range []struct {
		why     string
		entries []string
	}{{"plan", reads.Plans}, {"apply", reads.Applies}, {"spec.paths", reads.Paths}} {
		for _, entry := range filesFirst(group.entries)[:min(len(group.entries), maxReadsShown)] {
			rows = append(rows, []string{group.why, entry})
		}
		if more := len(group.entries) - maxReadsShown; more > 0 {
			rows = append(rows, []string{group.why, shortlist.More(more) + "; -o yaml lists all"})
		}
	}
	console.PrintSection(w, "Reads", rows)
}

// filesFirst keeps the patterns, which are much the same for every module, from crowding the files out of a short list.
func filesFirst(entries []string) []string {
	var files, patterns []string
	for _, entry := range entries {
		if strings.Contains(entry, "*") || strings.HasSuffix(entry, "(when added or removed)") {
			patterns = append(patterns, entry)
		} else {
			files = append(files, entry)
		}
	}
	return slices.Concat(files, patterns)
}
