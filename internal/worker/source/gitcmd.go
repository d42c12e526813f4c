package source

import (
	"context"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"furrow/internal/core/fault"
	"furrow/internal/core/source"
)

// credentialHelper answers from the environment, which unlike arguments is hidden from other users.
const credentialHelper = `!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$SOURCE_USERNAME" ` +
	`"$SOURCE_PASSWORD"; }; f`

// repositoryVariables would point git at another repository, as they do when a hook starts the worker.
var repositoryVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR",
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_PREFIX",
}

// git runs the git program.
type git struct {
	*vcsClient
	// objects is the directory that holds the repository's objects.
	objects string
	// misled is set once the cache's snapshot has promised a file that its commit does not give.
	misled atomic.Bool
}

// prepare sets git up to reach the request's remote.
func (g *git) prepare(ctx context.Context, req Request) error {
	g.confine()
	if err := g.usePassword(req.Credentials); err != nil {
		return err
	}
	// The worker's url.insteadOf may lead to a mirror, by another protocol.
	remote, err := g.run(ctx, "ls-remote", "--get-url", "--", g.url)
	if err != nil {
		return err
	}
	remote = strings.TrimSpace(remote)
	if strings.HasPrefix(remote, "/") {
		remote = "file://" + remote
	}
	if strings.HasPrefix(remote, "file:") && !req.Address.OnWorker() && climbs(g.url) {
		return fault.New(fault.Invalid, `the address has ".." in it, and so leads out of the worker's mirror; remove that`)
	}
	g.lendRepository(req.Sandbox, remote)
	// Submodules and redirects are chosen by the remote, which must not reach local files or drop TLS.
	g.env["GIT_ALLOW_PROTOCOL"] = "https:ssh"
	if scheme, _, _ := strings.Cut(remote, "://"); scheme == "file" || scheme == "http" || scheme == "git" {
		g.env["GIT_ALLOW_PROTOCOL"] += ":" + scheme
	}
	return nil
}

// climbs reports whether an address has a ".." in its path, however that is encoded.
func climbs(address string) bool {
	decoded, err := url.PathUnescape(address)
	parts := strings.FieldsFunc(decoded, func(r rune) bool { return r == '/' || r == ':' })
	return err != nil || slices.Contains(parts, "..")
}

func (g *git) configure(settings ...string) {
	for _, setting := range settings {
		g.options = append(g.options, "-c", setting)
	}
}

// confine stops git from prompting, running hooks, rewriting files or lingering.
// The worker's own git configuration otherwise holds, with its credential helpers and URL rewrites.
func (g *git) confine() {
	for _, name := range repositoryVariables {
		delete(g.env, name)
	}
	maps.Copy(g.env, environment{
		"GIT_CEILING_DIRECTORIES": g.dir,
		"GIT_TERMINAL_PROMPT":     "0",
		"GIT_ASKPASS":             "",
		"SSH_ASKPASS_REQUIRE":     "never",
		"GCM_INTERACTIVE":         "never",
		"LC_ALL":                  "C",
	})
	if bundle := g.env.first("GIT_SSL_CAINFO", "SSL_CERT_FILE"); bundle != "" {
		g.env["GIT_SSL_CAINFO"] = bundle
	}
	g.configure("core.hooksPath="+os.DevNull, "core.fsmonitor=false", "core.autocrlf=false", "core.symlinks=true",
		"gc.auto=0", "maintenance.auto=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=120")
	// Packs are few and quick to measure. They need no sync, since a damaged cache is fetched again.
	g.configure("fetch.unpackLimit=1", "core.fsync=none", "core.sparseCheckout=false", "fetch.writeCommitGraph=false")
	// LFS content is fetched afterwards, in one batch, whether or not the worker's configuration has this filter.
	g.configure("filter.lfs.process=", "filter.lfs.smudge=", "filter.lfs.clean=", "filter.lfs.required=false")
}

func (g *git) usePassword(secret source.Credentials) error {
	l, err := g.webLogin(secret)
	if l == (login{}) {
		return err
	}
	g.env["SOURCE_USERNAME"] = l.username
	g.env["SOURCE_PASSWORD"] = l.password
	// The empty helper clears the worker's own, which would store the password. Naming
	// the host keeps it from submodules and redirects that lead elsewhere.
	helper := "credential." + l.origin + ".helper="
	g.configure(helper, helper+credentialHelper)
	return nil
}
