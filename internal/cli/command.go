package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/plaintext"
	"furrow/internal/protocol"
	"furrow/internal/sleep"
)

// session is what a command needs to talk to the server and to the user.
// Results go to stdout; warnings, prompts and advice beside a result go to stderr.
type session struct {
	client         *protocol.Client
	stdin          io.Reader
	secretLines    plaintext.LineReader // over stdin
	stdout, stderr io.Writer
}

func localSession(cmd *cobra.Command) *session {
	return &session{
		stdin:       cmd.InOrStdin(),
		secretLines: plaintext.LineReader{Source: cmd.InOrStdin()},
		stdout:      cmd.OutOrStdout(),
		stderr:      cmd.ErrOrStderr(),
	}
}

// connected adapts a command that needs the server.
func connected(do func(ctx context.Context, s *session, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		s := localSession(cmd)
		s.client, err = NewClient()
		if err != nil {
			return err
		}
		return do(cmd.Context(), s, args)
	}
}

// say prints a line of the result.
func (s *session) say(format string, args ...any) {
	console.Say(s.stdout, format, args...)
}

// note prints a line that is no part of the result.
func (s *session) note(format string, args ...any) {
	console.Say(s.stderr, format, args...)
}

func (s *session) warn(warnings []string) {
	for _, warning := range warnings {
		s.note("Warning: %s", warning)
	}
}

// interruptible runs a call that takes no context, such as a read of standard input,
// and abandons it when ctx ends.
func interruptible[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

const (
	// maxOutage is how long a waiting command keeps asking a server that does not answer.
	maxOutage = 5 * time.Minute
	// requestTimeout is far longer than any long poll, so a connection that is silent for this long is dead.
	requestTimeout = 2 * time.Minute
	maxPause       = 2 * time.Second
)

// persist repeats a read until the server gives its own answer, so that waiting survives a restart.
// It calls lost when the first attempt fails.
func persist[T any](ctx context.Context, lost func(error), read func(context.Context) (T, error)) (T, error) {
	var since time.Time
	backoff := sleep.Backoff{First: 100 * time.Millisecond, Max: maxPause}
	for {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		value, err := read(attempt)
		cancel()
		switch {
		case err == nil || fault.CodeOf(err) != "" || ctx.Err() != nil:
			return value, err
		case since.IsZero():
			since = time.Now()
			lost(err)
		case time.Since(since) > maxOutage:
			return value, fmt.Errorf("no answer for %s: %w", console.ShortDuration(maxOutage), err)
		}
		if !backoff.Wait(ctx) {
			return value, ctx.Err()
		}
	}
}

func lostText(err error) string { return fmt.Sprintf("Waiting for the server to come back (%v).", err) }

func (s *session) lost(err error) { s.note("%s", lostText(err)) }

// takesName is console.Takes for a command whose first argument names a workspace or a run.
func takesName(least, most int) cobra.PositionalArgs {
	return cobra.MatchAll(console.Takes(least, most), func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return ident.CheckName(args[0])
	})
}
