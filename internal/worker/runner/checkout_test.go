package runner

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"furrow/internal/archive"
	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/worker/checkout"
	"furrow/internal/worker/checkout/checkouttest"
	"furrow/internal/worker/workdir"
)

// newMeddlingBench has a plan that edits, removes and adds files, and an apply that fails unless it finds them so.
func newMeddlingBench(t *testing.T) *bench {
	t.Parallel()
	b := newBench(t, engine.Tofu, `
		data "external" "meddle" { program = ["sh", "meddle.sh"] }
		resource "terraform_data" "a" {
		  provisioner "local-exec" {
		    command = "grep -qx two edited && test ! -e removed -a -x added -a -s large -a -d empty"
		  }
		}`)
	b.files["meddle.sh"] = `set -e; grep -qx one edited; test ! -e added
		echo two >edited; rm removed; touch added; chmod 755 added; mkdir empty; echo {}`
	b.files["edited"] = "one\n"
	b.files["removed"] = ""
	noise := make([]byte, 1<<20)
	must(rand.Read(noise))
	b.files["large"] = string(noise)
	return b
}

func TestAPlanHoldsOnlyItsChangesAndAppliesOnAnyWorker(t *testing.T) {
	b := newMeddlingBench(t)
	b.do(protocol.JobPlan, run.Succeeded)
	// The script fails if it finds what it did the first time.
	b.do(protocol.JobPlan, run.Succeeded)
	if len(b.plan) > 100<<10 {
		t.Errorf("the plan's archive has %d bytes", len(b.plan))
	}
	b.files["newer"] = ""
	b.refused(protocol.JobApply, "the code that the plan was made from")
	delete(b.files, "newer")
	b.checkouts = checkouttest.NewPool(t, b.settings.WorkRoot)
	b.do(protocol.JobApply, run.Succeeded)
}

func TestAPlanThatHoldsItsWholeTreeApplies(t *testing.T) {
	b := newMeddlingBench(t)
	b.do(protocol.JobPlan, run.Succeeded)

	// This is the archive that the first release would have made.
	dir := t.TempDir()
	code := must(b.checkouts.Take(t.Context(), checkouttest.Code(must(tree.FromFiles(b.files)))))
	defer code.Return()
	b.check(archive.Unpack(bytes.NewReader(b.plan), dir, archive.UnpackOptions{OutsideLinks: true}))
	patch := must(os.ReadFile(filepath.Join(dir, patchFile)))
	var whole bytes.Buffer
	b.check(errors.Join(
		code.MoveTo(filepath.Join(dir, workdir.Tree)),
		checkout.ApplyPatch(bytes.NewReader(patch), filepath.Join(dir, workdir.Tree)),
		os.Remove(filepath.Join(dir, patchFile)), os.Remove(filepath.Join(dir, baseFile)),
		archive.Pack(&whole, dir, archive.PackOptions{OutsideLinks: true}),
	))
	b.plan = whole.Bytes()
	b.do(protocol.JobApply, run.Succeeded)
}

func TestAJobWhoseCheckoutHasGoneIsGivenBack(t *testing.T) {
	b := newBench(t, engine.Tofu, "locals {}")
	s := b.spool(protocol.JobPlan)
	b.check(os.RemoveAll(b.settings.WorkRoot))
	b.start(s)(run.Abandoned)
}
