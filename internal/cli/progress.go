package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"furrow/internal/console"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// progressView shows workspaces as they change.
type progressView interface {
	show(rows []protocol.WorkspaceProgress)
	// lost shows that the server does not answer. The next call of show clears the notice.
	lost(err error)
	close()
}

func (s *session) newProgressView() progressView {
	fd, ok := console.TerminalOf(s.stdout)
	if !ok || os.Getenv("TERM") == "dumb" || !enableEscapes(fd) {
		return &changeLog{session: s}
	}
	return newLiveBoard(s.stdout, fd, os.Getenv("NO_COLOR") == "")
}

// runText says how far a workspace's run has got. It leaves out an earlier run's result while the workspace is busy.
func runText(row protocol.WorkspaceProgress) string {
	if row.Run == nil || row.Run.Done && row.Busy {
		return ""
	}
	status := strings.ReplaceAll(string(row.Run.Status), "_", " ")
	return console.JoinSet(
		" ", status, row.Run.Counts.Short(), console.TextIf(row.Run.Trigger == run.ByRepair, "(drift repair)"),
	)
}

// remarkOf returns a workspace's message, unless it only repeats runText.
func remarkOf(row protocol.WorkspaceProgress) string {
	return console.TextIf(row.Reason != workspace.ReasonRunning || runText(row) == "", row.Message)
}

// changeLog prints one line for each change, which suits a file or a CI log.
type changeLog struct {
	*session
	// watching makes the log skip the workspaces' initial states, and print the time before each change.
	watching bool
	last     map[string]string
}

func (l *changeLog) show(rows []protocol.WorkspaceProgress) {
	quiet := l.watching && l.last == nil
	if l.last == nil {
		l.last = map[string]string{}
	}
	width := 0
	for _, row := range rows {
		width = max(width, len(row.Name))
	}
	for _, row := range rows {
		line := fmt.Sprintf(
			"%-*s  %-13s  %s", width, row.Name, row.Phase,
			console.JoinSet(": ", runText(row), console.Clip(remarkOf(row), 2*console.MaxCell)),
		)
		if line != l.last[row.Name] && !quiet {
			l.say("%s%s", console.TextIf(l.watching, time.Now().Format("15:04:05  ")), strings.TrimRight(line, " "))
		}
		l.last[row.Name] = line
	}
}

func (l *changeLog) close() {}

// board lays out one line for each workspace.
type board struct {
	rows   []protocol.WorkspaceProgress
	notice string
	color  bool
	// started and stopped bound the time for which each workspace was seen to be busy.
	started, stopped map[string]time.Time
}

func newBoard(color bool) *board {
	return &board{color: color, started: map[string]time.Time{}, stopped: map[string]time.Time{}}
}

func (b *board) update(rows []protocol.WorkspaceProgress, now time.Time) {
	b.rows = rows
	b.notice = ""
	for _, row := range rows {
		_, started := b.started[row.Name]
		_, stopped := b.stopped[row.Name]
		switch {
		case row.Busy && !started:
			b.started[row.Name] = now
		case row.Busy:
			delete(b.stopped, row.Name)
		case started && !stopped:
			b.stopped[row.Name] = now
		}
	}
}

func (b *board) elapsed(name string, now time.Time) string {
	return console.AgeOf(b.started[name], cmp.Or(b.stopped[name], now))
}

// lines returns at most height lines, none wider than width. When there are too many
// workspaces, those that matter least give way to a count by phase.
func (b *board) lines(width, height int, now time.Time) []string {
	var footer []string
	if b.notice != "" && height > 1 {
		footer = []string{console.Clip(b.notice, width)}
		height = height - 1
	}
	rows := b.rows
	if len(rows) > height {
		rows = slices.Clone(rows)
		slices.SortStableFunc(rows, func(a, b protocol.WorkspaceProgress) int { return interest(a) - interest(b) })
		footer = slices.Insert(footer, 0, console.Clip("  and "+phaseCounts(rows[height-1:]), width))
		rows = rows[:height-1]
	}
	cells := make([][]string, len(rows))
	for i, row := range rows {
		// Padding keeps the columns still while phases come and go.
		cells[i] = []string{
			marker(row, now) + " " + console.Clip(row.Name, max(width/2, 8)), fmt.Sprintf("%-11s", row.Phase),
			runText(row), b.elapsed(row.Name, now), remarkOf(row),
		}
	}
	lines := console.Align(cells)
	for i, line := range lines {
		lines[i] = runewidth.Truncate(line, width, "…")
		if color := phaseColor(rows[i]); b.color && color != "" {
			lines[i] = "\x1b[" + color + "m" + lines[i] + "\x1b[0m"
		}
	}
	return append(lines, footer...)
}

// interest ranks a workspace for when the board cannot show them all. The lowest numbers are shown first.
func interest(row protocol.WorkspaceProgress) int {
	switch {
	case hasFailed(row):
		return 0
	case row.Run != nil && !row.Run.Done:
		return 1
	case row.Phase != workspace.Ready && row.Phase != phaseGone:
		return 2
	}
	return 3
}

func phaseCounts(rows []protocol.WorkspaceProgress) string {
	var phases []workspace.Phase
	counts := map[workspace.Phase]int{}
	for _, row := range rows {
		counts[row.Phase]++
		if counts[row.Phase] == 1 {
			phases = append(phases, row.Phase)
		}
	}
	parts := make([]string, len(phases))
	for i, phase := range phases {
		parts[i] = fmt.Sprintf("%d %s", counts[phase], phase)
	}
	return fmt.Sprintf("%d more: %s", len(rows), strings.Join(parts, ", "))
}

const redrawEvery = 100 * time.Millisecond

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

func marker(row protocol.WorkspaceProgress, now time.Time) string {
	switch {
	case row.Busy:
		return string(spinner[now.UnixNano()/int64(redrawEvery)%int64(len(spinner))])
	case hasFailed(row) || row.SourceError != "":
		return "✗"
	case row.Phase == workspace.Ready || row.Phase == phaseGone:
		return "✓"
	}
	return "!"
}

func phaseColor(row protocol.WorkspaceProgress) string {
	const red, green, yellow = "31", "32", "33"
	switch {
	case hasFailed(row) || row.SourceError != "":
		return red
	case row.Busy:
		return ""
	case row.Phase == workspace.Ready || row.Phase == phaseGone:
		return green
	}
	return yellow
}

// liveBoard redraws a board in place on a terminal.
type liveBoard struct {
	w    io.Writer
	fd   int
	stop chan struct{}
	wg   sync.WaitGroup

	mu    sync.Mutex
	board *board
	drawn []string
}

func newLiveBoard(w io.Writer, fd int, color bool) *liveBoard {
	l := &liveBoard{w: w, fd: fd, stop: make(chan struct{}), board: newBoard(color)}
	fmt.Fprintln(w)
	l.wg.Go(func() {
		ticker := time.NewTicker(redrawEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				l.draw()
			case <-l.stop:
				return
			}
		}
	})
	return l
}

func (l *liveBoard) show(rows []protocol.WorkspaceProgress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.board.update(rows, time.Now())
}

func (l *liveBoard) lost(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.board.notice = lostText(err)
}

func (l *liveBoard) close() {
	close(l.stop)
	l.wg.Wait()
	l.draw()
}

func (l *liveBoard) draw() {
	l.mu.Lock()
	defer l.mu.Unlock()
	width, height, err := term.GetSize(l.fd)
	if err != nil || width < 2 || height < 2 {
		width = 80
		height = 24
	}
	// The cursor cannot go back to a line that has wrapped or scrolled away, so the last
	// column and the last row stay free.
	lines := l.board.lines(width-1, height-1, time.Now())
	if slices.Equal(lines, l.drawn) {
		return
	}
	const eraseLine, eraseBelow = "\x1b[K", "\x1b[J"
	var frame strings.Builder
	frame.WriteString("\r")
	if len(l.drawn) > 0 {
		fmt.Fprintf(&frame, "\x1b[%dA", len(l.drawn))
	}
	for _, line := range lines {
		frame.WriteString(line + eraseLine + "\n")
	}
	fmt.Fprint(l.w, frame.String()+eraseBelow)
	l.drawn = lines
}
