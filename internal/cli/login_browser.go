package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"time"

	"golang.org/x/oauth2"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/signin"
)

// maxLoginWait is how long `furrow login` waits for the browser.
const maxLoginWait = 10 * time.Minute

// logInWithBrowser asks the user to approve the login in a browser, which then delivers a code to a local port.
func (s *session) logInWithBrowser(ctx context.Context, service *signin.Service) (string, error) {
	authz, err := url.Parse(s.client.URL)
	if err == nil {
		authz, err = authz.Parse(service.Authz)
	}
	// Accept only a web address, because it is about to be handed to another program.
	if err != nil || authz.Scheme != "http" && authz.Scheme != "https" {
		return "", fault.New(fault.Invalid, "%s does not name a web page to log in at", s.client.URL)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("listen for the browser's answer: %w", err)
	}
	state, answers := ident.NewSecret("state"), make(chan url.Values, 1)
	callback := &http.Server{Handler: loginCallback(state, answers), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = callback.Serve(listener) }() // It ends with the shutdown.
	defer func() {
		// Wait just long enough for the browser to get its page. Its idle connections would delay a full shutdown.
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 250*time.Millisecond)
		defer cancel()
		_ = callback.Shutdown(closing)
	}()

	proof := signin.Redemption{
		Client:      signin.FurrowCLI,
		RedirectURI: "http://" + listener.Addr().String() + "/login",
		Verifier:    oauth2.GenerateVerifier(),
	}
	config := oauth2.Config{
		ClientID:    string(proof.Client),
		RedirectURL: proof.RedirectURI,
		Endpoint:    oauth2.Endpoint{AuthURL: authz.String()},
	}
	page := config.AuthCodeURL(state, oauth2.S256ChallengeOption(proof.Verifier))
	s.note("Approve the login in a browser on this machine:\n\n  %s\n\n"+
		"With no browser here, press Ctrl-C and use --user or --with-token.", page)
	openBrowser(page)
	select {
	case answer := <-answers:
		if answer.Get("code") == "" {
			return "", fault.New(fault.Forbidden, "the login was refused in the browser")
		}
		token, err := s.client.RedeemCode(ctx, answer.Get("code"), proof)
		return token.AccessToken, err
	case <-time.After(maxLoginWait):
		return "", fault.New(fault.Conflict, "nobody approved the login within %s; run it again",
			console.ShortDuration(maxLoginWait))
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// loginCallback handles the browser's redirect. It passes on the first answer whose OAuth state parameter matches.
func loginCallback(state string, answers chan<- url.Values) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the login that furrow is waiting for.", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintln(w, "You can close this tab, and go back to the terminal.")
		select {
		case answers <- r.URL.Query():
		default:
		}
	}
}

// openBrowser tries to open the page. A failure is ignored, because the address has been printed too.
func openBrowser(page string) {
	program, args := os.Getenv("BROWSER"), []string{page}
	switch {
	case program != "":
	case runtime.GOOS == "darwin":
		program = "open"
	case runtime.GOOS == "windows":
		// `cmd /c start` would take an & in the address for the end of a command.
		program = "rundll32"
		args = []string{"url.dll,FileProtocolHandler", page}
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		program = "xdg-open"
	default:
		return
	}
	if cmd := exec.Command(program, args...); cmd.Start() == nil {
		go func() { _ = cmd.Wait() }()
	}
}
