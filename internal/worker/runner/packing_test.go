package runner

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"furrow/internal/archive"
	"furrow/internal/core/engine"
	"furrow/internal/protocol"
)

func TestPackingStopsAtItsLimitOrAnInterruption(t *testing.T) {
	b := newBench(t, engine.Tofu, "")
	dir := t.TempDir()
	noise := make([]byte, 64<<10)
	must(rand.Read(noise))
	b.check(os.WriteFile(filepath.Join(dir, "noise"), noise, 0o600))
	whole := must(pack(t.Context(), dir, archive.PackOptions{}, 1<<20))

	_, err := pack(t.Context(), dir, archive.PackOptions{}, len(whole)-1)
	if !errors.Is(err, errPlanTooLarge) {
		t.Errorf("past the limit: got %v", err)
	}
	ctx, interrupt := context.WithCancelCause(t.Context())
	interrupt(errTimeout)
	_, err = pack(ctx, dir, archive.PackOptions{}, 1<<20)
	if !errors.Is(err, errTimeout) {
		t.Errorf("after an interruption: got %v", err)
	}
}

func TestAnInterruptedJobUnpacksNothingMore(t *testing.T) {
	b := newBench(t, engine.Tofu, "locals {}")
	var packed bytes.Buffer
	b.check(archive.PackFiles(&packed, map[string][]byte{"main.tf": nil}))
	b.plan = packed.Bytes()
	j := must(open(b.spool(protocol.JobApply)))
	defer j.log.Close()
	defer j.watchStopRequests(nil)()
	j.interrupt(errTimeout)
	tree := filepath.Join(t.TempDir(), "tree")
	err := j.unpack(protocol.PlanArchive, tree, archive.UnpackOptions{})
	if err == nil || exists(filepath.Join(tree, "main.tf")) {
		t.Errorf("the archive was unpacked (%v)", err)
	}
}
