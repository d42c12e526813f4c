package source

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
)

// inCache returns the paths that match a pattern in each source's part of the request's cache.
func inCache(t *testing.T, req Request, pattern string) []string {
	matches, err := filepath.Glob(filepath.Join(req.Cache.Dir, "*", pattern))
	must(t, err)
	return matches
}

func TestAPushCostsWhatItChanged(t *testing.T) {
	dir, temp := t.TempDir(), t.TempDir()
	shell(t, dir, "git init -q; mkdir big; head -c 1000000 /dev/urandom >big/file; commit one")
	req := request(t, "git::file://"+dir, "TMPDIR="+temp)
	var server fakeServer
	var written []string
	req.Store = func(ctx context.Context, fetched tree.Tree) error {
		written, _ = filepath.Glob(temp + "/*/tree*/[^.]*")
		return server.store(ctx, fetched)
	}
	_, err := Fetch(t.Context(), req)
	must(t, err)
	before, _ := measure(req.Cache.Dir)

	shell(t, dir, `commit two; echo three >main.tf
		GIT_COMMITTER_DATE='1700000000 +0200' git commit -qa --author='Zoë <z@example.com>' \
		-m "$(printf 'Say \033[31m<b>\nthis\n\nbody')"`)
	result, err := Fetch(t.Context(), req)
	must(t, err)
	after, _ := measure(req.Cache.Dir)
	if after-before > 10_000 || len(written) != 1 || !slices.Equal(server.opened, []string{"main.tf"}) {
		t.Errorf("the push downloaded %d bytes, checked out %q and sent %q", after-before, written, server.opened)
	}
	want := run.Commit{Author: "Zoë", Subject: "Say [31m<b> this", Time: time.Unix(1700000000, 0).UTC()}
	if result.Commit != want {
		t.Errorf("the commit is %#v, want %#v", result.Commit, want)
	}
}

func TestADamagedCacheHeals(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `git init -q; echo '*.txt eol=crlf' >.gitattributes; seq 1000 >kept; commit zero`)
	req := request(t, "git::file://"+dir)
	wantContent(t, req, "zero")
	flip := func(file string) error {
		content, _ := os.ReadFile(file)
		for i := 13; i < len(content); i += 7 {
			content[i] ^= 0x55
		}
		must(t, os.Remove(file))
		return os.WriteFile(file, content, 0o600)
	}
	truncate := func(file string) error {
		must(t, os.Chmod(file, 0o600))
		return os.Truncate(file, 40)
	}
	step := 0
	for _, pattern := range []string{"snapshot", "objects/pack/*.pack", "objects/pack/*.idx"} {
		for _, damage := range []func(string) error{os.Remove, flip, truncate} {
			must(t, damage(inCache(t, req, pattern)[0]))
			step++
			text := strconv.Itoa(step)
			shell(t, dir, "printf 'a\\nb' >"+text+".txt; commit "+text)
			_, fetched := wantContent(t, req, text)
			wantFile(t, fetched, text+".txt", "a\r\nb")
		}
	}
	shell(t, dir, "rm -rf .git; git init -q --object-format=sha256; commit anew")
	wantContent(t, req, "anew")
}

func TestTheCacheOffersNoCommitThatTheRemoteHasDropped(t *testing.T) {
	dir := t.TempDir()
	dropped := shell(t, dir, "git init -q; commit one; commit two; git rev-parse --short=10 HEAD")
	req := request(t, "git::file://"+dir+"?ref="+dropped)
	wantContent(t, req, "two")
	shell(t, dir, "git reset -q --hard HEAD~; commit three")
	wantError(t, req, "", "not exactly one commit")
}

func TestCachesAreApartLockedAndBounded(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, "git init -q; head -c 100000 /dev/urandom >big; commit one")
	req := request(t, "git::file://"+dir)
	req.Cache.Size = 290_000
	held := req.Cache.open()
	wantContent(t, req, "one")
	if kept := inCache(t, req, "snapshot"); len(kept) != 0 {
		t.Errorf("a fetch has used a cache that another holds: %q", kept)
	}
	held.close()
	for i, key := range []string{"a", "b", "c"} {
		req.Cache.Key = key
		wantContent(t, req, "one")
		if kept := inCache(t, req, "snapshot"); len(kept) != min(i+1, 2) {
			t.Errorf("after source %s the cache has %q", key, kept)
		}
	}
	if _, err := os.Stat(filepath.Join(req.Cache.Dir, tree.Sum([]byte("a")).String())); err == nil {
		t.Error("the source that was unused for longest is still there")
	}
}

func TestTheMergeOfAPullRequest(t *testing.T) {
	dir := t.TempDir()
	ids := strings.Fields(shell(t, dir, `git init -q; seq 9 >list; echo '* merge=custom' >.gitattributes; commit one
		git checkout -q --detach; sed -i s/1/head/ list; git commit -qam 'Propose'; git update-ref refs/pull/7/head HEAD
		git checkout -q --detach trunk; commit theirs; git update-ref refs/pull/8/head HEAD
		git checkout -q trunk; sed -i s/9/base/ list; commit two; git rev-parse HEAD refs/pull/7/head`))
	ran := filepath.Join(t.TempDir(), "ran")
	req := request(t, "git::file://"+dir+"?ref=trunk",
		"GIT_CONFIG_GLOBAL="+tempFile(t, "[merge \"custom\"]\ndriver = touch "+ran+"\n"))
	revisions := map[string]bool{}
	for _, head := range []string{"refs/pull/7/head", ids[1]} {
		req.Head = head
		result, fetched := fetchToDisk(t, req)
		wantFile(t, fetched, "list", "head\n2\n3\n4\n5\n6\n7\n8\nbase")
		wantFile(t, fetched, "main.tf", "two")
		if result.Merge != (Merge{Base: ids[0], Head: ids[1]}) || result.Commit.Subject != "Propose" {
			t.Errorf("merging %s gives %+v", head, result)
		}
		revisions[result.Revision] = true
	}
	if len(revisions) != 1 {
		t.Errorf("one merge has several revisions: %v", revisions)
	}
	req.Head = "refs/pull/8/head"
	wantError(t, req, fault.Conflict, `conflicts with its base in "main.tf"`)
	req.Head = "--upload-pack=x"
	wantError(t, req, fault.Invalid, "not a branch")
	if _, err := os.Stat(ran); err == nil {
		t.Error("a merge driver ran")
	}

	req.Head = "refs/pull/7/head"
	shell(t, dir, "commit three")
	_, fetched := wantContent(t, req, "three")
	wantFile(t, fetched, "list", "head\n2\n3\n4\n5\n6\n7\n8\nbase")
}
