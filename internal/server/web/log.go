package web

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/session"
	"furrow/internal/terraform/enginelog"
)

const (
	// logLines is how many of a log's lines a page shows, and maxLogLine how many bytes of each.
	logLines   = 500
	maxLogLine = 2000
)

// logView is the last lines of a log, or some earlier ones.
type logView struct {
	Phase       run.Phase
	Lines       []logLine
	Start, Size int64
	Closed      bool
	// runURL is the address of the run.
	runURL string
}

// logLine is what one line of a log reads as. An engine's JSON may read as several.
type logLine struct {
	Offset int64
	Tone   tone
	Text   string
	// Clipped counts the bytes that are left out.
	Clipped int
}

func (l logView) textURL() string { return l.runURL + pathOf("text", string(l.Phase)) }

func (l logView) earlierURL() string {
	return withQuery(l.runURL+pathOf("logs", string(l.Phase)), "before", strconv.FormatInt(l.Start, 10))
}

func (l logView) title() string { return plainly(string(l.Phase)) + " log" }

func (ui *UI) readLog(r *http.Request, phase run.Phase, before int64) (logView, error) {
	id := r.PathValue("run")
	excerpt, err := ui.service.Runs.LogExcerpt(r.Context(), session.Caller(r.Context()), id, phase, before, logLines)
	log := logView{
		Phase:  phase,
		Start:  excerpt.Start,
		Size:   excerpt.Size,
		Closed: excerpt.Closed,
		runURL: placeOf(r).url("runs", id),
	}
	offset := excerpt.Start
	for line := range bytes.Lines(excerpt.Data) {
		// The rest of an event is on its way, and half of one cannot be read.
		unfinished := !excerpt.Closed && line[0] == '{' && line[len(line)-1] != '\n'
		if text := enginelog.Text(line); text != "" && !unfinished {
			log.Lines = append(log.Lines, newLogLine(offset, strings.TrimSuffix(text, "\n")))
		}
		offset += int64(len(line))
	}
	return log, err
}

// terminalCodes are what a provisioner may print although the engine prints no colours.
var terminalCodes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]`)
})

func newLogLine(offset int64, text string) logLine {
	line := logLine{Offset: offset, Clipped: max(len(text)-maxLogLine, 0)}
	line.Text = terminalCodes().ReplaceAllString(strings.ToValidUTF8(clip(text, maxLogLine), "\uFFFD"), "")
	word, _, _ := strings.Cut(strings.TrimSpace(line.Text), " ")
	switch word {
	case "+":
		line.Tone = toneGood
	case "-", "Error:":
		line.Tone = toneBad
	case "~", "Warning:":
		line.Tone = toneWarn
	case "-/+", "+/-":
		line.Tone = toneHeld
	}
	return line
}

// logPhase checks the run and the phase in the address.
func (ui *UI) logPhase(r *http.Request) (run.Phase, error) {
	phase := run.Phase(r.PathValue("phase"))
	_, err := ui.findRun(r)
	if err != nil {
		return phase, err
	}
	return phase, fault.OneOf(phase, run.PlanPhase, run.ApplyPhase)
}

func (ui *UI) earlierLog(r *http.Request) (page, error) {
	phase, err := ui.logPhase(r)
	if err != nil {
		return page{}, err
	}
	before, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("before"), "0"), 10, 63)
	if err != nil {
		return page{}, fault.New(fault.Invalid, "before must be an offset in the log, in bytes")
	}
	log, err := ui.readLog(r, phase, int64(before))
	return page{
		Title:   log.title(),
		Section: sectionFleet,
		Org:     r.PathValue("org"),
		Body:    earlierLogPage(placeOf(r), r.PathValue("run"), log),
	}, err
}

// logFile sends the whole of a log as text, a part at a time.
func (ui *UI) logFile(w http.ResponseWriter, r *http.Request) error {
	phase, err := ui.logPhase(r)
	if err != nil {
		return err
	}
	id := r.PathValue("run")
	attach(w, id+"-"+string(phase)+".log")
	lines := bufio.NewReader(&logReader{read: func(offset int64) (protocol.Log, error) {
		return ui.service.Runs.RunLog(r.Context(), session.Caller(r.Context()), id, phase, offset, false)
	}})
	for {
		line, err := lines.ReadBytes('\n')
		if len(line) > 0 {
			_, _ = io.WriteString(w, enginelog.Text(line)) // A client that has gone ends the context.
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			// If the answer simply ended here, the client would take the file for the whole log.
			panic(http.ErrAbortHandler)
		}
	}
}

// logReader reads a log as far as it has been written.
type logReader struct {
	read   func(offset int64) (protocol.Log, error)
	offset int64
	part   []byte
}

func (l *logReader) Read(p []byte) (int, error) {
	if len(l.part) == 0 {
		log, err := l.read(l.offset)
		if err != nil || len(log.Data) == 0 {
			if err != nil {
				return 0, err
			}
			return 0, io.EOF
		}
		l.part = log.Data
		l.offset = l.offset + int64(len(log.Data))
	}
	n := copy(p, l.part)
	l.part = l.part[n:]
	return n, nil
}
