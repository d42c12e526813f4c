// Package source fetches a workspace's code from a repository, a registry, a web server or a cloud store.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/tree"
	"furrow/internal/worker/limit"
	"furrow/internal/worker/sandbox"
)

// Request says what to fetch, and as whom.
type Request struct {
	Address source.Address
	// Known is the revision that the server already has, if any.
	Known       string
	Credentials source.Credentials
	// Env is the environment to act in, as KEY=VALUE. Later entries win. If it holds
	// no identity for a cloud store, that cloud's SDK looks for the one of this process or machine.
	Env    []string
	Limits archive.Limits
	// Sandbox, if set, confines git, and says which credential files Env may name.
	Sandbox *sandbox.Policy
	// ProcessLimits bound git, and all that it starts.
	ProcessLimits limit.Policy
	// Temp is where git works, and where downloads wait. Default: the TMPDIR of Env.
	Temp string
	// Cache keeps git objects, so that the next fetch costs only what has changed.
	Cache Cache
	// Head, if set, is a ref or a commit of the same git repository, such as refs/pull/7/head. The result is then
	// its merge into the address's ref. A conflict is a fault.Conflict that names the files.
	Head string
	// Store is given the whole repository or archive, whatever the address's subdirectory, unless its revision is the
	// known one. The tree's files can be opened only until it returns.
	Store func(context.Context, tree.Tree) error

	// hops counts the registries and pages that have led to Address.
	hops int
}

// Result is what a source holds now.
type Result struct {
	// Revision is a commit ID, or names the version of an archive.
	Revision string
	// Ref is the full name of the git branch or tag that the address follows, if it follows one.
	Ref string
	// Commit describes Revision, if that is a git commit and not the known one.
	Commit run.Commit
	// Merge has the commits that Revision merges, if the request has a Head.
	Merge Merge
	// Tree is the root of what Store was given. It is zero if Revision is the known one.
	Tree tree.Digest
	// Subdir is the directory in Tree, or a pattern for it, that a registry or a page names as the module.
	// The address's own subdirectory lies below it.
	Subdir string
}

// Fetch returns the source's current revision and, unless that is the known one, stores its content.
//
// A failure that a retry cannot cure is a fault error. Any other, such as a failed download or a
// missing ref, is a plain error. Both kinds are free of secrets, and meant to be shown.
func Fetch(ctx context.Context, req Request) (Result, error) {
	// The address has come over the wire, and Parse is what keeps it safe to hand to git.
	if parsed, err := source.Parse(req.Address.String()); err != nil {
		return Result{}, err
	} else if parsed != req.Address {
		return Result{}, fault.New(fault.Invalid, "the parts of the source address do not agree; apply the workspace again")
	}
	if err := checkHead(req); err != nil {
		return Result{}, err
	}
	env := parseEnv(req.Env)
	req.Temp = cmp.Or(req.Temp, env["TMPDIR"])
	result, err := fetch(ctx, req, env)
	if err == nil {
		return result, nil
	}
	if ctx.Err() != nil {
		return Result{}, fmt.Errorf("fetch %s: %w", req.Address.Origin(), ctx.Err())
	}
	return Result{}, redacted("fetch "+req.Address.Origin().String(), err, req.Credentials, env)
}

// redacted says which step failed, without secrets. The chain is dropped, since its links may hold what the text no
// longer does.
func redacted(step string, err error, secret source.Credentials, env environment) error {
	message := step + ": " + redact(err.Error(), secret, env)
	if code := fault.CodeOf(err); code != "" {
		return fault.New(code, "%s", message)
	}
	return errors.New(message)
}

func fetch(ctx context.Context, req Request, env environment) (Result, error) {
	switch kind := req.Address.Kind; {
	case req.Credentials != (source.Credentials{}) && !kind.TakesSecret():
		return Result{}, fault.New(fault.Invalid,
			"a cloud store takes no credentials from a Secret; remove them, and give the store's in a Profile's environment")
	case req.Credentials.Password != "" && req.Address.Unencrypted():
		return Result{}, fault.New(fault.Invalid, "a password is not sent without encryption; use an https address")
	case kind == source.Git:
		return fetchGit(ctx, req, env)
	case kind == source.Mercurial:
		return fetchMercurial(ctx, req, env)
	}
	store := map[source.Kind]string{source.S3: "s3", source.GCS: "gcs", source.Azure: "azurerm"}[req.Address.Kind]
	if err := vetFiles(req.Sandbox, store, env, nil); err != nil {
		return Result{}, err
	}
	client, err := newClient(env)
	if err != nil {
		return Result{}, err
	}
	defer client.CloseIdleConnections()
	web := webClient{client, req, env}
	req.Address.Checksum, err = web.checksum(ctx)
	if err != nil {
		return Result{}, err
	}
	switch req.Address.Kind {
	case source.HTTPS:
		return fetchWeb(ctx, req, web)
	case source.Registry:
		return fetchRegistry(ctx, req, env, client)
	case source.OCI:
		return fetchOCI(ctx, req, web)
	case source.S3:
		return fetchS3(ctx, req, env, client)
	case source.GCS:
		return fetchGCS(ctx, req, env, client)
	case source.Azure:
		return fetchAzure(ctx, req, env, client)
	}
	return Result{}, fault.New(fault.Invalid, "a worker cannot read a local directory; upload it with `furrow apply`")
}

// store hands the tree of a new revision to the request's Store, unless a run could not be given it.
func (r Request) store(ctx context.Context, found Result, t tree.Tree) (Result, error) {
	if err := archive.CheckTree(t, archive.UnpackOptions{Limits: r.Limits}); err != nil {
		return Result{}, err
	}
	if err := r.Store(ctx, t); err != nil {
		return Result{}, fmt.Errorf("store it: %w", err)
	}
	found.Tree = t.Root
	return found, nil
}

const etagPrefix = "etag:"

// etagRevision keeps the tag exactly as the server gave it, so that it can be sent back.
func etagRevision(etag string) string {
	if etag == "" {
		return ""
	}
	return etagPrefix + etag
}

func knownETag(req Request) (string, bool) { return strings.CutPrefix(req.Known, etagPrefix) }

// withoutURL drops the URL from an HTTP client's error: after a redirect, or with a SAS token, it is signed.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
