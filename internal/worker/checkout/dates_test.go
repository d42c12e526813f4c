package checkout

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestDatingAReusedCheckoutIsNoChange(t *testing.T) {
	r, code := newRig(t, DefaultLimit), monorepo(20, "readme")
	r.job(code, func(Borrowed) {})
	built := time.Now()

	c := must(r.Take(r.Context(), r.code(code)))
	must(0, c.DateFrom(built))
	dir := must(os.MkdirTemp(r.options.WorkRoot, "job"))
	b := Borrowed{Index: filepath.Join(dir, "index"), Dir: filepath.Join(dir, "tree")}
	must(0, c.Lend(b.Index))
	must(0, b.MoveIn())
	must(0, filepath.WalkDir(b.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() != fs.ModeSymlink && must(entry.Info()).ModTime().Before(built) {
			t.Errorf("%s is older than the build", path)
		}
		return err
	}))
	if changes := must(b.Changes()); len(changes) > 0 {
		t.Errorf("the job seems to have changed %v", changes)
	}
	b.MoveOut()
	c.Return()
	r.job(code, func(again Borrowed) { r.holds(again.Dir, code) })
	if len(r.homes()) != 1 {
		t.Errorf("the checkouts are %v", r.homes())
	}
}
