// Package worktree reads a user's git checkout as it would be if every edit in it were committed. It asks git only
// questions, and so changes neither the index nor the repository.
package worktree

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// Checkout is the top directory of a working tree.
type Checkout struct{ Dir string }

// Holding returns the checkout that a directory is in.
func Holding(ctx context.Context, dir string) (Checkout, error) {
	top, err := Checkout{Dir: dir}.git(ctx, "rev-parse", "--show-toplevel")
	return Checkout{Dir: strings.TrimSuffix(top, "\n")}, err
}

// Contains reports whether a commit is the one that is checked out, or an ancestor of it.
func (c Checkout) Contains(ctx context.Context, commit string) bool {
	_, err := c.git(ctx, "merge-base", "--is-ancestor", "--end-of-options", commit, "HEAD")
	return err == nil
}

// setting returns a value of git's configuration, in git's own spelling if it is true or false, or "" if it is not set.
func (c Checkout) setting(ctx context.Context, name string) string {
	value, _ := c.git(ctx, "config", "--type=bool-or-str", "--get", name) // git fails for a setting that is not set.
	return strings.TrimSpace(value)
}

func (c Checkout) git(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = c.Dir
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s in %s: %w: %s", args[0], c.Dir, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}
