//go:build unix

package daemon

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/cli"
	"furrow/internal/console"
	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/signin"
	"furrow/internal/protocol"
	"furrow/internal/server"
)

// clientSecretVariable holds the OIDC client's secret. It has no flag, since any user can read a process's arguments.
const clientSecretVariable = "FURROW_OIDC_CLIENT_SECRET"

func (f *serverFlags) registerSignIn(cmd *cobra.Command) {
	flags := cmd.Flags()
	console.DurationVar(
		cmd, &f.SessionLife, "session-lifetime", signin.DefaultSessionLife, "how long a browser stays signed in",
	)
	flags.Var(&f.Proxies, "trusted-proxies", "addresses or networks of the proxies whose X-Forwarded-For names the client")
	flags.StringVar(&f.SSO.Issuer, "oidc-issuer", "", "issuer URL of the OpenID Connect provider for single sign-on")
	flags.StringVar(&f.SSO.ClientID, "oidc-client-id", "", "Furrow's client ID at that provider")
	flags.StringVar(
		&f.clientSecretFile, "oidc-client-secret-file", "",
		"file with the client's secret; or give the secret itself as "+clientSecretVariable,
	)
	flags.StringSliceVar(&f.SSO.Scopes, "oidc-scopes", nil,
		"scopes to ask for (default: profile, email, and groups if the provider has it)")
	flags.StringVar(&f.SSO.NameClaim, "oidc-name-claim", "",
		"claim that a new user is named after (default: preferred_username, or else email)")
	flags.StringVar(&f.SSO.GroupsClaim, "oidc-groups-claim", "", "claim that lists a user's groups (default: groups)")
	flags.StringSliceVar(&f.SSO.AllowedGroups, "oidc-allowed-groups", nil,
		"groups whose members alone may sign in (default: anyone whom the provider lets through)")
}

func (f *serverFlags) validateSignIn() error {
	if f.SessionLife < time.Minute {
		return fault.New(fault.Invalid, "--session-lifetime must be at least 1m")
	}
	f.SSO.ClientSecret = os.Getenv(clientSecretVariable)
	if f.clientSecretFile == "" {
		return nil
	}
	if f.SSO.ClientSecret != "" {
		return fault.New(fault.Invalid, "give either --oidc-client-secret-file or %s, not both", clientSecretVariable)
	}
	secret, err := console.ReadText(f.clientSecretFile)
	// The value is not repeated: it may be the secret itself, given by mistake.
	f.SSO.ClientSecret = strings.TrimSpace(secret)
	if err != nil || f.SSO.ClientSecret == "" {
		return fault.New(fault.Invalid,
			"--oidc-client-secret-file must name a file that can be read, and that holds the secret")
	}
	return nil
}

// mayPrintLink reports whether a sign-in link is safe to print, because a person will read it and no log will keep it.
// That is so if the output is a terminal, or if the server is a trial that only this machine can reach.
func (f *serverFlags) mayPrintLink(out io.Writer, listener net.Listener) bool {
	_, watched := console.TerminalOf(out)
	trial := listener.Addr().(*net.TCPAddr).IP.IsLoopback() && f.ExternalURL == "" && os.Getenv("JOURNAL_STREAM") == ""
	return watched || trial
}

// browserGreeting tells the operator how to open the UI.
func browserGreeting(ctx context.Context, srv *server.Server, address, token string, withLink bool) string {
	if withLink {
		var link protocol.SignInLink
		admin, err := srv.Tokens.Authenticate(ctx, token)
		if err == nil {
			link, err = srv.SignIn.CreateSignInLink(ctx, admin, protocol.LinkRequest{})
		}
		// Without a link the server is still of use, and `furrow link` says what is wrong.
		if err == nil {
			return cli.LinkGreeting(address, link)
		}
	}
	return "In that shell, `furrow link` prints a link that signs a browser in.\n"
}

func regainAdminCommand() *cobra.Command {
	var storage server.Storage
	var external string
	cmd := &cobra.Command{
		Use:   "regain-admin",
		Short: "Get back in as admin, with the server's data directory",
		Long: `Get back in as the user admin, whether or not the server is running. This enables that
user, removes its password and ends its sessions. It writes a new token to DIR/env, and
prints a link that signs a browser in. Other tokens go on working. The audit log records it.`,
		Example: `  furrow regain-admin --data /var/lib/furrow
  FURROW_DATABASE=postgres://furrow@db/furrow furrow regain-admin --data /var/lib/furrow`,
		Args: console.Takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			storage.DataDir, err = filepath.Abs(storage.DataDir)
			if err != nil {
				return fmt.Errorf("locate the data directory: %w", err)
			}
			env := envFile{dir: storage.DataDir}
			known, _ := env.read() // It may be what was lost.
			address, ok := cli.ServerURL(cmp.Or(
				external, os.Getenv("FURROW_EXTERNAL_URL"), known.URL, "http://"+cli.DefaultAddress,
			))
			if !ok {
				return fault.New(fault.Invalid, "--external-url must look like https://HOST[:PORT]")
			}
			operator := strconv.Itoa(os.Getuid())
			if account, err := user.Current(); err == nil {
				operator = account.Username
			}
			token, link, err := storage.RegainAdmin(cmd.Context(), operator)
			if err == nil {
				err = env.write(address, token)
			}
			if err == nil {
				console.Say(cmd.OutOrStdout(),
					"The user %s has a new token, and no password. To use the token from a shell:\n\n  . %s\n\n%s",
					access.AdminName, console.ShellWord(env.path()), cli.LinkGreeting(address, link))
			}
			return err
		},
	}
	storageFlags(cmd, &storage, defaultDataDir)
	cmd.Flags().StringVar(
		&external, "external-url", "",
		"the server's URL; also FURROW_EXTERNAL_URL (default: that in DIR/env, or else http://"+cli.DefaultAddress+")",
	)
	return cmd
}
