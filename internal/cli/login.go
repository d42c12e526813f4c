package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
)

type loginOptions struct {
	user, organization string
	withToken          bool
}

func loginCommand() *cobra.Command {
	var opts loginOptions
	cmd := &cobra.Command{
		Use:   "login [URL]",
		Short: "Get a token from a server, and save it for later commands",
		Long: `Get a token by approving in a browser, and save it. Later commands use it while FURROW_URL
and FURROW_TOKEN are not set. The default URL is FURROW_URL, or that of the last login.

With no browser on this machine, give a password with --user, or a token from the Settings
page with --with-token. Either is read from standard input.`,
		Example: `  furrow login furrow.example.com
  furrow login http://127.0.0.1:8080 --user ada
  furrow login furrow.example.com --with-token < token.txt`,
		Args: console.Takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return localSession(cmd).logIn(cmd.Context(), args, opts)
		},
	}
	cmd.Flags().StringVar(&opts.user, "user", "", "log in as this user, with a password")
	cmd.Flags().BoolVar(&opts.withToken, "with-token", false, "save a token that you already have")
	cmd.Flags().StringVar(&opts.organization, "organization", "",
		"the organization for later commands (default: the last one, or default, or your first)")
	cmd.MarkFlagsMutuallyExclusive("user", "with-token")
	return cmd
}

// loginURL returns the server that `furrow login` or `furrow logout` is about.
func loginURL(saved credentials, args []string) (string, error) {
	address := cmp.Or(strings.Join(args, ""), os.Getenv("FURROW_URL"), saved.Current)
	if address == "" {
		return "", fault.New(fault.Invalid, "no login is saved; name the server, as in `furrow login furrow.example.com`")
	}
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	address, ok := ServerURL(address)
	if !ok {
		return "", fault.New(fault.Invalid, "the server's URL must look like https://HOST[:PORT]")
	}
	return address, nil
}

func (s *session) logIn(ctx context.Context, args []string, opts loginOptions) error {
	saved, err := loadCredentials()
	if err != nil {
		return err
	}
	address, err := loginURL(saved, args)
	if err != nil {
		return err
	}
	if travelsInClear(address) {
		s.warn([]string{"this server does not use HTTPS, so secrets will cross the network in clear"})
	}
	s.client = &protocol.Client{URL: address}
	login := savedLogin{Given: opts.withToken}
	login.Token, err = s.obtainToken(ctx, opts)
	if err != nil {
		return err
	}
	s.client.Token = login.Token
	who, err := s.client.SignIn(ctx)
	if err == nil {
		login.Organization, err = chooseOrganization(who, opts.organization, saved.Servers[address].Organization)
	}
	if err == nil {
		err = s.keepLogin(ctx, address, login)
	}
	if err != nil {
		s.dropLogin(ctx, address, login)
		return err
	}
	s.say("Logged in to %s as %s%s. The token is in %s.",
		address, who.User, console.TextIf(login.Organization != "", ", in the organization "+login.Organization), saved.path)
	if other, _ := ServerURL(os.Getenv("FURROW_URL")); os.Getenv("FURROW_TOKEN") != "" || other != "" && other != address {
		s.warn([]string{"this shell's FURROW_URL and FURROW_TOKEN come first; unset them to use the login"})
	}
	return nil
}

// chooseOrganization returns the organization that was asked for, or else the likeliest of those that the user can see.
func chooseOrganization(who protocol.SignIn, asked, earlier string) (string, error) {
	if asked != "" && !slices.Contains(who.Organizations, asked) {
		return "", fault.New(fault.NotFound, "%s is in no organization %q; they are in %q",
			who.User, asked, who.Organizations)
	}
	for _, name := range append([]string{asked, earlier, protocol.DefaultOrganization}, who.Organizations...) {
		if slices.Contains(who.Organizations, name) {
			return name, nil
		}
	}
	return "", nil
}

func (s *session) obtainToken(ctx context.Context, opts loginOptions) (string, error) {
	// Make sure that the address is a Furrow server's before asking for a password or a token.
	service, err := s.client.LoginService(ctx)
	switch {
	case err != nil:
		return "", err
	case service == nil:
		return "", fault.New(fault.Conflict, "%s offers no login; upgrade the server, or set FURROW_URL and FURROW_TOKEN",
			s.client.URL)
	case opts.withToken:
		token, err := s.readSecret(ctx, "Token")
		return strings.TrimSpace(token), err
	case opts.user == "":
		return s.logInWithBrowser(ctx, service)
	}
	password, err := s.readSecret(ctx, "Password")
	if err != nil {
		return "", err
	}
	token, err := s.client.LogIn(ctx, opts.user, password)
	return token.AccessToken, err
}

// keepLogin saves a login, and revokes the one that it replaces.
func (s *session) keepLogin(ctx context.Context, address string, login savedLogin) error {
	// The file may have changed while the user was in the browser.
	saved, err := loadCredentials()
	if err != nil {
		return err
	}
	earlier := saved.Servers[address]
	saved.Current = address
	saved.Servers[address] = login
	if err := saved.save(); err != nil {
		return err
	}
	if earlier.Token != login.Token {
		s.dropLogin(ctx, address, earlier)
	}
	return nil
}

// dropLogin revokes the token of a login that is no longer saved, unless the user supplied that token.
func (s *session) dropLogin(ctx context.Context, address string, login savedLogin) {
	if login.Token == "" || login.Given {
		return
	}
	if err := (&protocol.Client{URL: address, Token: login.Token}).LogOut(ctx); err != nil {
		s.note("Warning: a token that is no longer needed was not revoked (%v); revoke it in Settings.", err)
	}
}

func travelsInClear(address string) bool {
	u, _ := url.Parse(address) // serverURL has accepted it.
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "http" && u.Hostname() != "localhost" && !ip.IsLoopback()
}

func logoutCommand() *cobra.Command {
	var keep bool
	cmd := &cobra.Command{
		Use:   "logout [URL]",
		Short: "Revoke the token that `furrow login` saved, and forget it",
		Example: `  furrow logout
  furrow logout old.example.com --keep-token`,
		Args: console.Takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return localSession(cmd).logOut(cmd.Context(), args, keep)
		},
	}
	cmd.Flags().BoolVar(&keep, "keep-token", false, "only forget the token, without asking the server to revoke it")
	return cmd
}

func (s *session) logOut(ctx context.Context, args []string, keep bool) error {
	saved, err := loadCredentials()
	if err != nil {
		return err
	}
	address, err := loginURL(saved, args)
	if err != nil {
		return err
	}
	login, ok := saved.Servers[address]
	if !ok {
		return fault.New(fault.NotFound, "no login to %s is saved", address)
	}
	if !keep {
		if err := (&protocol.Client{URL: address, Token: login.Token}).LogOut(ctx); err != nil {
			return fmt.Errorf("%w; the token is still valid and saved, so try again, or forget it with --keep-token", err)
		}
	}
	delete(saved.Servers, address)
	if saved.Current == address {
		saved.Current = ""
	}
	if err := saved.save(); err != nil {
		return err
	}
	if keep {
		s.say("Logged out of %s. The token was not revoked.", address)
	} else {
		s.say("Logged out of %s, and revoked the token.", address)
	}
	return nil
}
