//go:build unix

package daemon

import (
	"log/slog"
	"net"
	"net/url"
	"strings"

	"github.com/spf13/pflag"

	"furrow/internal/core/fault"
	"furrow/internal/worker/sandbox"
)

// sandboxFlags say how a worker confines its runs.
type sandboxFlags struct {
	off         bool
	allow, read string
	// options is set by decide. It stays nil if runs are not confined.
	options *sandbox.Options
}

func (f *sandboxFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.off, "no-sandbox", false,
		"do not confine runs; any module can then read the worker's tokens, and a server's key and database")
	flags.StringVar(&f.allow, "sandbox-allow", "", "more paths that runs may read and write, separated by ':' or ','")
	flags.StringVar(&f.read, "sandbox-read", "", "more paths that runs may read and execute, separated by ':' or ','")
}

// decide chooses whether runs are confined. trial says that only this machine can reach the server. private are the
// paths that hold this process's secrets.
func (f *sandboxFlags) decide(support sandbox.Support, trial bool, log *slog.Logger, private ...string) error {
	const exposed = "a module can do all that this user can"
	switch {
	case f.off:
		log.Warn("runs are not confined, as --no-sandbox asks: " + exposed)
	case support.Usable():
		paths := func(list string) []string {
			return strings.FieldsFunc(list, func(r rune) bool { return r == ':' || r == ',' })
		}
		f.options = &sandbox.Options{Write: paths(f.allow), Read: paths(f.read), Private: private}
		if gaps := support.Gaps(); len(gaps) > 0 {
			log.Warn("with this kernel's Landlock, a confined run can still "+strings.Join(gaps, ", and "), "abi", int(support))
		}
	case trial:
		log.Warn("runs are not confined, because this system has no Landlock: " + exposed)
	default:
		return fault.New(fault.Invalid,
			"this system has no Landlock, so runs cannot be confined, and %s; "+
				"use Linux 5.19 or later with Landlock on, or give --no-sandbox",
			exposed)
	}
	return nil
}

// isLoopback reports whether a URL's host is a loopback address, which no other machine can reach.
func isLoopback(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}

// decideSandbox chooses how the embedded worker confines its runs.
func (f *serverFlags) decideSandbox() error {
	if f.worker.slots == 0 {
		return nil
	}
	private := []string{f.DataDir, f.KeyFile, f.tlsKey, f.clientSecretFile}
	if u, err := url.Parse(f.Database); err == nil {
		private = append(private, u.Query().Get("passfile"), u.Query().Get("sslkey"))
	}
	trial := isLoopback("//"+f.listen) && (f.ExternalURL == "" || isLoopback(f.ExternalURL))
	return f.worker.sandbox.decide(sandbox.Detect(), trial, f.Log, private...)
}
