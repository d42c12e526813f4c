package written

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"furrow/internal/testenv"
)

var must = testenv.Must

// moduleWith returns the root module in dir, of a tree whose files hold their own names.
func moduleWith(t testing.TB, dir string, names ...string) Module {
	tree, err := os.OpenRoot(t.TempDir())
	must(t, err)
	t.Cleanup(func() { tree.Close() })
	must(t, tree.MkdirAll(dir, 0o755))
	for _, name := range names {
		must(t, tree.MkdirAll(path.Dir(name), 0o755))
		must(t, tree.WriteFile(name, []byte(name), 0o644))
	}
	return Module{Tree: tree, Dir: dir}
}

func namesOf(files []File) string {
	var names []string
	for _, f := range files {
		if !f.info.IsDir() {
			names = append(names, f.Name)
		}
	}
	return strings.Join(names, " ")
}

func packed(t testing.TB, m Module, added ...string) *bytes.Buffer {
	found, err := m.Find(added, func(string) bool { return false })
	must(t, err)
	var archive bytes.Buffer
	_, err = m.Pack(&archive, found)
	must(t, err)
	return &archive
}

func TestTheEnginesFilesAreNeverKept(t *testing.T) {
	m := moduleWith(t, ".",
		"a.tf", "a.tf.json", "a.tofu", "b/a.auto.tfvars", "a.tfvars.json", "errored.tfstate", "terraform.tfstate.backup",
		"terraform.tfstate.d/x", ".terraform.lock.hcl", ".terraform/providers/p", "b/.terraform/x", "b/kept.tftpl",
		".terraform/modules/modules.json", ".terraform/modules/m/.git/config", ".terraform/modules/m/own.py",
		".terraform/modules/m/builds/a.zip", ".terraform/modules/m/b.tf",
	)
	found, err := m.Find([]string{"."}, func(name string) bool { return name == ".terraform/modules/m/own.py" })
	must(t, err)
	if got, want := namesOf(found), ".terraform/modules/m/builds/a.zip b/kept.tftpl"; got != want {
		t.Fatalf("found %q, want %q", got, want)
	}
}

func TestFilesComeBackWithModeAndTimeBesideAMovedModule(t *testing.T) {
	from := moduleWith(t, "envs/app", "envs/keys/id")
	built := time.Unix(1700000000, 123456789)
	must(t, from.Tree.Chmod("envs/keys/id", 0o400))
	must(t, from.Tree.Chtimes("envs/keys/id", built, built))
	must(t, from.Tree.Symlink("/usr/bin/python3", "envs/app/python"))
	must(t, from.Tree.Mkdir("envs/app/empty", 0o700))

	to := moduleWith(t, "app")
	must(t, to.Restore(packed(t, from, "envs/keys", "envs/app/python", "envs/app/empty"), nil))
	key, err := to.Tree.Stat("keys/id")
	must(t, err)
	target, err := to.Tree.Readlink("app/python")
	must(t, err)
	empty, err := to.Tree.Stat("app/empty")
	must(t, err)
	if key.Mode() != 0o400 || !key.ModTime().Equal(built) || target != "/usr/bin/python3" ||
		empty.Mode() != fs.ModeDir|0o700 {
		t.Fatalf("got %v at %v, a link to %s, and %v", key.Mode(), key.ModTime(), target, empty.Mode())
	}
}

func TestRestoreYieldsToTheTreeAndStaysInsideIt(t *testing.T) {
	const modules = "app/.terraform/modules/"
	from := moduleWith(t, "app", "above", "app/same", "app/file/below", "app/link/below",
		modules+"kept/zip", modules+"gone/zip", modules+"replaced/zip")
	to := moduleWith(t, ".", "same", "file", "real/own", ".terraform/modules/kept/own", ".terraform/modules/replaced/own")
	must(t, to.Tree.Symlink("real", "link"))
	must(t, to.Restore(packed(t, from, "."), []string{".terraform/modules/replaced"}))

	found, err := to.Find([]string{"."}, func(name string) bool { return path.Base(name) == "own" })
	must(t, err)
	same, err := to.Tree.ReadFile("same")
	must(t, err)
	if got, want := namesOf(found), ".terraform/modules/kept/zip file link same"; got != want || string(same) != "same" {
		t.Fatalf("found %q and %q, want %q", got, same, want)
	}
}

func TestAKeyAndTheNewestBuildOutlastTheLimits(t *testing.T) {
	m := moduleWith(t, ".", "key", "node_modules/a/deep/file")
	for age, name := range []string{"new.zip", "old.zip"} {
		must(t, m.Tree.WriteFile(name, make([]byte, 3*smallFile-age), 0o644))
		must(t, m.Tree.Chtimes(name, time.Time{}, time.Now().Add(-time.Duration(age)*time.Hour)))
	}
	must(t, m.Tree.Chtimes("key", time.Time{}, time.Unix(1, 0)))
	found, err := m.Find([]string{"key", "new.zip", "node_modules", "old.zip"}, func(string) bool { return false })
	must(t, err)
	kept, left := Choose(found, Limits{Bytes: 4 * smallFile, Entries: 5})
	if namesOf(kept) != "key new.zip" || namesOf(left) != "node_modules/a/deep/file old.zip" {
		t.Fatalf("kept %q, and left %q", namesOf(kept), namesOf(left))
	}
}
