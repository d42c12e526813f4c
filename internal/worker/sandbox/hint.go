package sandbox

import (
	"bytes"
	"os"
	"regexp"
	"slices"
)

// Hint follows the failure of a confined program that was denied something.
const Hint = "The worker's sandbox may have denied this. FURROW_SANDBOX_ALLOW, on the worker, " +
	"lists more paths that runs may write, " +
	"and FURROW_SANDBOX_READ more that they may read."

// Denied reports whether a program's output reads as if the sandbox had stopped it.
func Denied(output []byte) bool {
	return bytes.Contains(output, []byte("ermission denied")) || bytes.Contains(output, []byte("ead-only file system"))
}

var (
	missing = regexp.MustCompile(`(?i)no such file|no file exists|not found|nonexistent`)
	inTemp  = regexp.MustCompile(`/tmp/[\w./@+-]*\w`)
)

// Denied is like the function, and also knows a file that is missing only because the run's /tmp hides the worker's.
func (b *Box) Denied(output []byte) bool {
	if Denied(output) {
		return true
	}
	if b == nil || !b.scratch.ownTemp() || !bytes.Contains(output, []byte(systemTemp+"/")) {
		return false
	}
	const mostPaths = 10
	hidden := func(path []byte) bool {
		_, err := os.Lstat(string(path))
		return err == nil && !withinAny(string(path), slices.Concat(b.own, b.policy.Write, b.policy.Read, b.policy.Shared))
	}
	return missing.Match(output) && slices.ContainsFunc(inTemp.FindAll(output, mostPaths), hidden)
}

// Hint follows the failure of one of the box's programs that was denied something.
func (b *Box) Hint() string {
	if !b.policy.LacksTemp() {
		return Hint
	}
	return Hint + " " + b.policy.Mounts.Advice()
}
