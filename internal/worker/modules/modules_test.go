package modules

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/testenv"
)

func TestReadLeavesOutRepositoriesAndFindsTheirCommits(t *testing.T) {
	const source = "git::https://me:password@example.test/m.git"
	commit := strings.Repeat("a", 40)
	root := fstest.MapFS{}
	for name, content := range map[string]string{
		"modules.json": string(Manifest([]run.Module{
			{Key: "a", Source: source + "//a?ref=main", Dir: Dir + "/a/a"},
			{Key: "copy", Source: source + "//b?ref=main", Dir: Dir + "/copy/b"},
			{Key: "own", Source: "./own", Dir: "own"},
		})),
		"a/.git/HEAD": "ref: refs/heads/main\n", "a/.git/refs/heads/main": commit + "\n", "a/.git/config": source,
		"a/a/main.tf": "", "copy/b/main.tf": "", "stale/main.tf": "",
	} {
		root[Dir+"/"+name] = &fstest.MapFile{Data: []byte(content), Mode: 0o644}
	}
	first, err := Read(root, nil)
	testenv.Must(t, err)
	for _, name := range []string{"modules.json", "a/.git", "stale"} {
		if _, err := first.Files.Lookup(name); err == nil {
			t.Errorf("%s is kept", name)
		}
	}
	if first.Modules[1].Commit != commit || !slices.Equal(first.Downloaded, []string{"module.a", "module.copy"}) {
		t.Fatalf("got %+v", first)
	}

	delete(root, Dir+"/a/.git/HEAD")
	again, err := Read(root, first.Modules)
	testenv.Must(t, err)
	if again.Files.Root != first.Files.Root || !slices.Equal(again.Modules, first.Modules) || again.Downloaded != nil {
		t.Fatalf("kept modules read as %+v, not %+v", again, first)
	}
}

func TestVersionChangesNameWhatDiffersAndNoCredentials(t *testing.T) {
	const git = "git::https://me:password@example.test/m.git?ref=main&sshkey=key"
	cases := []struct {
		before, now run.Module
		want        string
	}{
		{run.Module{Version: "1.0.0", Content: "x"}, run.Module{Version: "1.1.0", Content: "x"}, "1.0.0 -> 1.1.0"},
		{
			run.Module{Source: git, Commit: "aaa", Content: "x"}, run.Module{Source: git, Commit: "bbb", Content: "x"},
			"main (aaa) -> main (bbb)",
		},
		{run.Module{Content: "x"}, run.Module{Content: "y"}, "files x -> files y"},
		// The stock CLI uploads a module without its repository.
		{run.Module{Source: git, Commit: "aaa", Content: "x"}, run.Module{Source: git, Content: "x"}, ""},
		{run.Module{Source: "./local"}, run.Module{Version: "1.0.0", Content: "x"}, ""},
	}
	for _, c := range cases {
		c.before.Key, c.now.Key = "a.b", "a.b"
		got := fmt.Sprint(VersionChanges([]run.Module{c.before}, []run.Module{c.now}))
		if want := "[module.a.module.b: " + c.want + "]"; got != want && (c.want != "" || got != "[]") {
			t.Errorf("got %s, want %q", got, c.want)
		}
	}
}

func TestADefaultRegistryFollowsTheEngine(t *testing.T) {
	installed := []run.Module{{Source: "registry.terraform.io/a/b/aws"}, {Source: "example.test/a/b/aws"}}
	got := ForEngine(installed, engine.Terraform, engine.Tofu)
	if got[0].Source != "registry.opentofu.org/a/b/aws" || got[1] != installed[1] {
		t.Fatalf("got %+v", got)
	}
}
