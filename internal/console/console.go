// Package console holds what all of furrow's commands share: arguments and flags, text that is safe for a terminal,
// output formats and exit statuses.
package console

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

// ExitStatus is an error that only sets the exit status. The command has already printed the reason.
type ExitStatus int

// The statuses besides success.
const (
	ExitFailed ExitStatus = 1
	// ExitAttention means that nothing failed, but something waits for a person or has drifted.
	ExitAttention   ExitStatus = 2
	ExitInterrupted ExitStatus = 130
)

func (s ExitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// TerminalOf returns the descriptor of stream, if it is a terminal.
func TerminalOf[S any](stream S) (int, bool) {
	file, ok := any(stream).(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// Say prints one line, with nothing in it that a terminal would obey.
func Say(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, Printable(fmt.Sprintf(format, args...)))
}
