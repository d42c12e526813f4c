//go:build unix

package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"furrow/internal/cli"
	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server"
	"furrow/internal/terraform/cliconfig"
)

const defaultDataDir = "furrow-data"

type serverFlags struct {
	server.Config
	worker           workerFlags
	metricsListen    string
	listen           string
	tlsCert, tlsKey  string
	maxUpload        string
	drainDelay       time.Duration
	clientSecretFile string
	noEnvFile        bool
	// tls is made by validate, and is nil for plain HTTP.
	tls *tls.Config
}

func serverCommand() *cobra.Command {
	var f serverFlags
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Serve the APIs, keep workspaces converged, and run jobs",
		Long: `Serve the stock CLIs and the furrow command, keep declared workspaces converged, and
run plans and applies on an embedded worker.

` + twinsHelp,
		Example: `  furrow server --data ./data
  FURROW_DATABASE=postgres://furrow@db/furrow furrow server --data /var/lib/furrow \
    --listen :443 --tls-cert cert.pem --tls-key key.pem --external-url https://furrow.example.com`,
		Args:    cobra.NoArgs,
		PreRunE: readFlagVariables,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), cmd.OutOrStdout()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.DataDir, "data", defaultDataDir,
		"directory for the key, the SQLite database, the env file and the embedded worker")
	flags.StringVar(&f.listen, "listen", cli.DefaultAddress, "address to listen on")
	flags.StringVar(&f.Database, "database", "",
		"PostgreSQL URL; give one with a password as FURROW_DATABASE (default: SQLite)")
	flags.StringVar(&f.KeyFile, "key-file", "",
		"file with the encryption key, 64 hex digits (default: DIR/key, made on first start)")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "PEM certificate chain to serve HTTPS with")
	flags.StringVar(&f.tlsKey, "tls-key", "", "PEM private key of --tls-cert")
	flags.StringVar(&f.ExternalURL, "external-url", "", "URL at which clients reach the server, if not that of --listen")
	flags.StringVar(&f.WebhookSecret, "webhook-secret", "",
		"secret of git push webhooks; give it as FURROW_WEBHOOK_SECRET")
	flags.BoolVar(&f.PrivateNotifications, "allow-private-notifications", false,
		"let notifications and run tasks go to loopback, link-local and private addresses")
	console.DurationVar(cmd, &f.PollInterval, "poll-interval", time.Minute,
		"how often each source is asked for a new revision")
	console.DurationVar(cmd, &f.FullPlanInterval, "full-plan-interval", time.Hour,
		"the longest that a workspace's drift checks go without a full plan")
	console.DurationVar(cmd, &f.LeaseTime, "lease-time", 30*time.Second,
		"how long a worker may be silent before its jobs lapse")
	flags.StringVar(&f.maxUpload, "max-upload", "256MiB",
		"size of the largest state or packed configuration that is accepted")
	flags.IntVar(&f.RateLimit, "rate-limit", server.DefaultRateLimit,
		"requests a second for each token, and for each address without one; 0 turns it off")
	flags.BoolVar(&f.noEnvFile, "no-env-file", false,
		"make no admin token and no DIR/env, for a server whose DIR does not last; get in with furrow regain-admin")
	f.registerSignIn(cmd)
	flags.StringVar(&f.metricsListen, "metrics-listen", "", "a second address, on which /metrics needs no token")
	retentionFlags(cmd, &f.Retention)
	console.DurationVar(cmd, &f.drainDelay, "drain-delay", 0,
		"on shutdown, how long to go on serving after /readyz has begun to fail, for a load balancer to notice")
	f.worker.register(cmd, "how many jobs the embedded worker runs at once; 0 turns it off")
	return cmd
}

// validate checks the flags. It runs before anything is written, so that a mistake leaves no files behind.
func (f *serverFlags) validate() error {
	size, err := humanize.ParseBytes(f.maxUpload)
	if err != nil {
		return fault.New(fault.Invalid, "--max-upload %q is not a size; write it like 512MiB", f.maxUpload)
	}
	f.MaxUpload = int64(size)
	f.ExternalURL = strings.TrimSuffix(f.ExternalURL, "/")
	if u, err := url.Parse(f.ExternalURL); f.ExternalURL != "" && (err != nil || u.Host == "" ||
		f.ExternalURL != "https://"+u.Host && f.ExternalURL != "http://"+u.Host) {
		return fault.New(fault.Invalid, "--external-url must look like https://HOST[:PORT], with no path")
	}
	if (f.tlsCert == "") != (f.tlsKey == "") {
		return fault.New(fault.Invalid, "give both --tls-cert and --tls-key, or neither")
	}
	if f.tlsCert != "" {
		pair, err := readKeyPair(f.tlsCert, f.tlsKey)
		if err != nil {
			return fmt.Errorf("read --tls-cert and --tls-key: %w", err)
		}
		f.tls = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	if _, _, err := net.SplitHostPort(f.listen); err != nil {
		return fault.New(fault.Invalid, "--listen %q is not an address; write it like 127.0.0.1:8080, or :8080", f.listen)
	}
	if f.drainDelay < 0 {
		return fault.New(fault.Invalid, "--drain-delay cannot be negative")
	}
	if f.worker.slots < 0 {
		return fault.New(fault.Invalid, "--workers cannot be negative")
	}
	f.Log, err = f.worker.logger()
	if err != nil {
		return err
	}
	f.DataDir, err = filepath.Abs(f.DataDir)
	if err != nil {
		return fmt.Errorf("locate the data directory: %w", err)
	}
	if err := f.validateSignIn(); err != nil {
		return err
	}
	return f.Validate()
}

// open starts listening, and returns the URL at which this machine reaches the server.
func (f *serverFlags) open() (net.Listener, string, error) {
	listener, err := net.Listen("tcp", f.listen)
	if err != nil {
		return nil, "", fmt.Errorf("%w; choose another address with --listen", err)
	}
	bound := listener.Addr().(*net.TCPAddr)
	host, _, _ := net.SplitHostPort(f.listen) // Listen has accepted it.
	if bound.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	address := net.JoinHostPort(host, strconv.Itoa(bound.Port))
	if f.tls != nil {
		return tls.NewListener(listener, f.tls), "https://" + address, nil
	}
	if !bound.IP.IsLoopback() && !strings.HasPrefix(f.ExternalURL, "https://") {
		f.Log.Warn("tokens and state will cross the network in clear; use --tls-cert, or a TLS proxy with --external-url")
	}
	return listener, "http://" + address, nil
}

func (f *serverFlags) run(ctx context.Context, out io.Writer) error {
	if err := f.validate(); err != nil {
		return err
	}
	if err := f.decideSandbox(); err != nil {
		return err
	}
	if err := os.MkdirAll(f.DataDir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(f.DataDir, "server.lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return fmt.Errorf("lock the data directory: %w", err)
	}
	if !locked {
		return fault.New(fault.Conflict, "another server is using %s; stop it, or give this one its own --data", f.DataDir)
	}
	defer lock.Close()
	if f.worker.slots > 0 {
		f.WorkRoot = f.worker.workRoot
	}
	srv, err := server.Open(ctx, f.Config)
	if err != nil {
		return err
	}
	defer srv.Close()
	listener, ownURL, err := f.open()
	if err != nil {
		return err
	}
	defer listener.Close()
	if f.metricsListen != "" {
		scraped, err := net.Listen("tcp", f.metricsListen)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --metrics-listen", err)
		}
		metrics := &http.Server{Handler: srv.Metrics(), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
		defer metrics.Close()
		go func() { _ = metrics.Serve(scraped) }() // It ends only by Close.
	}
	address := cmp.Or(f.ExternalURL, ownURL)
	srv.SetAddress(address, append(cliconfig.Hostnames(address), cliconfig.Hostnames(ownURL)...))
	if f.worker.slots > 0 {
		var stop func()
		f.worker.serverURL, stop, err = engineURL(listener, f.tls != nil, srv.Handler)
		if err != nil {
			return err
		}
		defer stop()
	}
	if err := f.bootstrap(ctx, srv, out, address, listener); err != nil {
		return err
	}
	go paceCollector(ctx)
	return f.serve(ctx, srv, listener)
}

// bootstrap makes what a new database lacks, and tells the operator how to get in.
func (f *serverFlags) bootstrap(
	ctx context.Context, srv *server.Server, out io.Writer, address string, listener net.Listener,
) error {
	if f.noEnvFile {
		err := srv.Tokens.BootstrapWithoutToken(ctx)
		if err == nil {
			fmt.Fprintf(out,
				"Furrow is serving at %s. If nobody can sign in yet, run `furrow regain-admin` with its settings.\n", address)
		}
		return err
	}
	env := envFile{dir: f.DataDir}
	known, _ := env.read() // Without one, a new token is made.
	token, err := srv.Tokens.Bootstrap(ctx, known.Token)
	if err != nil {
		return err
	}
	if err := env.write(address, token); err != nil {
		return err
	}
	greet(
		out, address, env.path(), browserGreeting(ctx, srv, address, token, f.mayPrintLink(out, listener)),
		token != known.Token,
	)
	return nil
}

func greet(out io.Writer, address, envPath, browser string, first bool) {
	fmt.Fprintf(out, "Furrow is serving at %s. To use it from a shell:\n\n  . %s\n\n%s\n",
		address, console.ShellWord(envPath), browser)
	if first {
		fmt.Fprint(out, `The env file holds an admin token. With it, either declare a workspace:

  furrow apply -f workspace.yaml --wait

or add this to a configuration, and run tofu or terraform as usual:

  terraform {
    cloud {
      workspaces { name = "my-workspace" }
    }
  }

`)
	}
}

// serve runs the server until ctx ends, and then stops it in order. First /readyz fails. Then the embedded worker ends,
// since it needs the server to hand in its jobs. Last, long polls are answered and other requests are finished.
func (f *serverFlags) serve(ctx context.Context, srv *server.Server, listener net.Listener) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	web := &http.Server{
		Handler:           srv.Handler,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(f.Log.Handler(), slog.LevelDebug),
	}
	local := newPipeListener()
	for _, l := range []net.Listener{listener, local} {
		go func() { fail(web.Serve(l)) }()
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		srv.Run(background)
	}()

	drained := make(chan struct{})
	context.AfterFunc(ctx, func() {
		srv.Drain()
		time.AfterFunc(f.drainDelay, func() { close(drained) })
	})

	var err error
	if f.worker.slots > 0 {
		client := &protocol.Client{URL: "http://embedded", Token: srv.Tokens.LocalWorkerToken(), HTTP: local.client()}
		err = f.worker.run(ctx, client, filepath.Join(f.DataDir, "worker"), f.Log)
	} else {
		<-ctx.Done()
	}
	if cause := context.Cause(ctx); cause != nil && !errors.Is(cause, context.Canceled) {
		if err == nil {
			err = cause
		}
	}
	fail(nil)
	<-drained
	stop()
	srv.StopWaiting()
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if web.Shutdown(closing) != nil {
		web.Close()
	}
	<-stopped
	return err
}
