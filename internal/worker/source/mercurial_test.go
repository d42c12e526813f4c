package source

import (
	"os"
	"path/filepath"
	"testing"

	"furrow/internal/testenv"
)

func TestMercurial(t *testing.T) {
	testenv.Program(t, "hg")
	dir := t.TempDir()
	shell(t, dir, "export HGUSER=t; hg init; echo one >main.tf; hg commit -qAm one; echo two >main.tf; hg commit -qm two")
	wantContent(t, request(t, "hg::file://"+dir+"?rev=0", toolsPath()), "one")

	req := request(t, "hg::"+dir, toolsPath())
	revision, tree := wantContent(t, req, "two")
	if _, err := os.Lstat(filepath.Join(tree, ".hg")); err == nil || len(revision) != 40 {
		t.Errorf("the revision is %q, and looking for .hg gave %v", revision, err)
	}
	req.Known = revision
	wantUnchanged(t, req)
}
