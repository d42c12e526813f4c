package discover

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/source"
	"furrow/internal/manifest/node"
)

// origin is a checkout, and the address by which documents name its code. That address is always of the whole
// checkout, so that a root can read any file in it.
type origin struct {
	// top is the checkout's absolute path, and within the directory that was asked for.
	top, within string
	address     source.Address
	notes       []Note
}

// locate prefers the git remote, which is the only address that is right wherever the documents are saved or read.
func locate(ctx context.Context, options Options) (*origin, error) {
	dir, err := realPath(options.Dir)
	if err != nil {
		return nil, fault.New(fault.Invalid, "%s %v", options.Dir, err)
	}
	info, err := os.Stat(dir)
	if err != nil || !info.IsDir() {
		return nil, fault.New(fault.Invalid, "%s is not a directory; name the checkout that holds the modules", options.Dir)
	}
	o := &origin{top: dir, within: "."}
	// A directory that only happens to lie below a repository is not part of it.
	tracked := git(ctx, dir, "ls-files") != ""
	if tracked {
		o.top = cmp.Or(filepath.FromSlash(git(ctx, dir, "rev-parse", "--show-toplevel")), dir)
		o.within = relativePath(o.top, dir)
	}
	o.address = source.Address{Kind: source.Local, URL: filepath.ToSlash(o.top)}
	switch {
	case options.RelativeTo != "":
		err = o.makeRelative(options.RelativeTo)
	case tracked:
		o.useRemote(ctx, options.Ref)
	}
	if options.Ref != "" && o.address.Kind != source.Git {
		return nil, fault.New(fault.Invalid, "--ref is for git sources, which need a git remote and no --relative-to")
	}
	return o, err
}

func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	if err != nil {
		return "", node.Unreadable(err)
	}
	return absolute, nil
}

// relativePath returns the slash-separated way from one path to another. Both are absolute, or both relative.
func relativePath(from, to string) string {
	way, err := filepath.Rel(filepath.FromSlash(from), filepath.FromSlash(to))
	if err != nil {
		// They are on different drives.
		return filepath.ToSlash(to)
	}
	return filepath.ToSlash(way)
}

func (o *origin) makeRelative(dir string) error {
	from, err := realPath(dir)
	if err != nil {
		return fault.New(fault.Invalid, "--relative-to %s cannot be found; make the directory first", dir)
	}
	way := relativePath(from, o.top)
	if way != "." && !strings.HasPrefix(way+"/", "../") {
		way = "./" + way
	}
	o.address.URL = way
	return nil
}

// git returns what a git command prints. No git, no repository and no such setting all give "".
func git(ctx context.Context, dir string, args ...string) string {
	cmd := exec.CommandContext(ctx, "git", append([]string{"--no-optional-locks"}, args...)...)
	cmd.Dir = dir
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(string(out), "\n")
}

func (o *origin) useRemote(ctx context.Context, ref string) {
	ask := func(args ...string) string { return git(ctx, o.top, args...) }
	remotes := strings.Fields(ask("remote"))
	remote := "origin"
	if len(remotes) == 1 {
		remote = remotes[0]
	}
	given := ask("config", "--get", "remote."+remote+".url")
	if given == "" {
		return
	}
	address, err := source.Parse("git::" + remoteURL(given, o.top))
	if err != nil {
		// The URL is not repeated, because it may hold a password.
		o.notes = append(o.notes, notef(".git/config", "The URL of the remote %s cannot be a source: it %v.", remote, err))
		return
	}
	// A person is often on a branch of their own, which is gone once it has been merged.
	head := ask("symbolic-ref", "--short", "refs/remotes/"+remote+"/HEAD")
	address.Ref = cmp.Or(ref, strings.TrimPrefix(head, remote+"/"))
	for _, usual := range []string{"main", "master"} {
		if address.Ref == "" && ask("rev-parse", "--verify", "refs/remotes/"+remote+"/"+usual) != "" {
			address.Ref = usual
		}
	}
	address.Ref = cmp.Or(address.Ref, ask("branch", "--show-current"))
	o.address = address

	code := []string{"--", "*.tf", "*.tofu", "*.tf.json", "*.tfvars", "*.tfvars.json"}
	changed := ask(append([]string{"diff", "--name-only", "-z", "refs/remotes/" + remote + "/" + address.Ref}, code...)...)
	untracked := ask(append([]string{"ls-files", "--others", "-z", "--exclude=.terraform"}, code...)...)
	for name := range strings.SplitSeq(changed+untracked, "\x00") {
		if name != "" && holds(o.within, name) && !strings.Contains("/"+name, "/.") {
			o.notes = append(o.notes, notef(name,
				"Runs will not see this file as it is here, since they take their code from %s of %s. "+
					"Push it, or give its values as stored variables.", address.Ref, remote))
		}
	}
}

// remoteURL returns a remote's URL without its credentials, and a remote on this machine as a file URL.
func remoteURL(given, top string) string {
	if !strings.Contains(given, ":") || filepath.IsAbs(given) {
		if !filepath.IsAbs(given) {
			given = filepath.Join(top, given)
		}
		return (&url.URL{Scheme: "file", Path: filepath.ToSlash(given)}).String()
	}
	u, err := url.Parse(given)
	if err != nil || u.User == nil {
		return given
	}
	user := u.User.Username()
	u.User = nil
	// Over https, a user's name is often a token.
	if u.Scheme == "ssh" {
		u.User = url.User(user)
	}
	return u.String()
}

func (o *origin) source(dir string) string {
	address := o.address
	if dir != "." {
		address.Subdir = dir
	}
	return address.String()
}

func (o *origin) describe() string {
	switch {
	case o.address.Kind == source.Git:
		return fmt.Sprintf("Sources name %s, so the documents may be saved anywhere. "+
			"If that repository is private, apply a Repository with its credentials first.", o.source("."))
	case filepath.IsAbs(o.address.URL):
		return fmt.Sprintf("Sources name %s, since it has no git remote. For documents that will be committed, "+
			"or followed by a Repository, give their directory as --relative-to.", o.top)
	}
	return "Sources are relative paths, so save the documents in the directory that --relative-to names."
}
