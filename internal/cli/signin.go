package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/plaintext"
	"furrow/internal/protocol"
)

func linkCommand() *cobra.Command {
	var request protocol.LinkRequest
	cmd := &cobra.Command{
		Use:   "link [USER]",
		Short: "Print a link that signs a browser in once",
		Long: `Print a link that signs a browser in once as you, within 15 minutes. A site admin can make
one for another user, which lasts a day and leads to the page where they choose a password.`,
		Example: `  furrow link
  furrow link ada --reset-password`,
		Args: takesName(0, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			request.User = strings.Join(args, "")
			link, err := s.client.CreateSignInLink(ctx, request)
			if err != nil {
				return err
			}
			s.note("This link signs in as %s, once, until %s:", link.User, link.ExpiresAt.Local().Format(time.DateTime))
			s.say("%s", strings.TrimSuffix(s.client.URL, "/")+link.Path)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&request.ResetPassword, "reset-password", false,
		"as a site admin, also remove the user's password and end their sessions")
	return cmd
}

func passwordCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "password [USER]",
		Short: "Change your password, or as a site admin set anyone's",
		Long: `Change your password, or as a site admin set that of USER. Their browsers are signed out;
their tokens go on working.

A terminal is asked. Otherwise standard input holds the new password, after a line with the
current one if you are changing your own and have one.`,
		Example: `  furrow password
  furrow password ada < password.txt`,
		Args: takesName(0, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			change := protocol.PasswordChange{User: strings.Join(args, "")}
			me, err := s.client.SignIn(ctx)
			if err == nil && change.User == "" && me.Method == protocol.ByPassword {
				change.Current, err = s.readSecret(ctx, "Current password")
			}
			if err == nil {
				change.Password, err = s.readNewPassword(ctx)
			}
			if err == nil {
				err = s.client.ChangePassword(ctx, change)
			}
			if err == nil {
				s.say("The password is set.")
			}
			return err
		}),
	}
}

func (s *session) readNewPassword(ctx context.Context) (string, error) {
	password, err := s.readSecret(ctx, "New password")
	if _, typed := console.TerminalOf(s.stdin); err != nil || !typed {
		return password, err
	}
	again, err := s.readSecret(ctx, "New password again")
	if err == nil && again != password {
		err = fault.New(fault.Invalid, "the two passwords differ; nothing was changed")
	}
	return password, err
}

// maxSecretLine is more than any password or token takes, in bytes.
const maxSecretLine = 4096

// readSecret reads one line of standard input, which a terminal does not echo.
func (s *session) readSecret(ctx context.Context, what string) (string, error) {
	data, err := s.readHidden(ctx, what, func() ([]byte, error) { return s.secretLines.ReadLine(maxSecretLine) })
	if err != nil {
		return "", err
	}
	line, err := plaintext.Decode(data)
	line = strings.TrimSuffix(line, "\n")
	switch {
	case len(data) >= maxSecretLine || err != nil:
		return "", fault.New(fault.Invalid, "the %s is too long, or is not UTF-8 text", strings.ToLower(what))
	case line == "":
		return "", fault.New(fault.Invalid, "no %s was given on standard input", strings.ToLower(what))
	}
	return line, nil
}

// readHidden asks a terminal for one line that is not echoed, and reads any other input with piped.
func (s *session) readHidden(ctx context.Context, what string, piped func() ([]byte, error)) ([]byte, error) {
	fd, ok := console.TerminalOf(s.stdin)
	if !ok {
		return interruptible(ctx, piped)
	}
	before, err := term.GetState(fd)
	if err != nil {
		return nil, fmt.Errorf("read the terminal's settings: %w", err)
	}
	// Ctrl-C abandons the read before it can turn the echo back on, so restore the terminal here.
	defer func() {
		_ = term.Restore(fd, before)
		fmt.Fprintln(s.stderr)
	}()
	fmt.Fprintf(s.stderr, "%s (not shown): ", what)
	return interruptible(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
}
