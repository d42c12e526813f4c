package lfs

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestFind(t *testing.T) {
	text := "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("ab", 32) + "\nsize 12\n"
	tree := fstest.MapFS{}
	for name, content := range map[string]string{
		"a/lambda.zip":  text,
		"b/windows.zip": strings.ReplaceAll(text, "\n", "\r\n"),
		"about.md":      "A pointer looks like this:\n" + text,
		"more.md":       text + "and then prose",
		"m/.git/object": text,
	} {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	if found, err := Find(tree); err != nil || !slices.Equal(found, []string{"a/lambda.zip", "b/windows.zip"}) {
		t.Errorf("found %q, %v", found, err)
	}
}

func TestUnused(t *testing.T) {
	unused := ParseUnused(" /docs/ ,, ./app/logo.png")
	for name, want := range map[string]bool{
		"docs/a/b.mp4": true,
		"app/logo.png": true,
		"docs2/a":      false,
		"app/docs/a":   false,
	} {
		if unused.Covers(name) != want {
			t.Errorf("Covers(%q) is not %v", name, want)
		}
	}
	if ParseUnused("").Covers("a") {
		t.Error("an empty list covers a file")
	}
}
