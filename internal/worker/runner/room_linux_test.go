package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/disk"
	"furrow/internal/protocol"
	"furrow/internal/sleep"
	"furrow/internal/testenv"
	"furrow/internal/worker/spool"
)

// cramped is a bench whose worker has one small disk. Its module makes a, and stops at a gate while it makes b,
// which is large enough for the state to need more blocks.
type cramped struct {
	*bench
	disk *testenv.Disk
	// signs is on another disk.
	signs string
}

func newCramped(t *testing.T, binary engine.Binary) cramped {
	signs := t.TempDir()
	b := newBench(t, binary, fmt.Sprintf(`
		resource "terraform_data" "a" {}
		resource "terraform_data" "b" {
		  input = "${terraform_data.a.id} ${join("", [for i in range(1000) : "only-in-state"])}"
		  provisioner "local-exec" { command = "touch %[1]s/reached; while [ -e %[1]s/reached ]; do sleep 0.02; done" }
		}`, signs))
	c := cramped{b, testenv.SmallDisk(t, 16<<20), signs}
	b.settings.DataDir = c.disk.Dir
	b.settings.WorkRoot = filepath.Join(c.disk.Dir, "work")
	return c
}

func (c cramped) keepStateAt(path string) {
	c.job.Inputs.Backend = backend.Target{
		Type: "local",
		HCL:  fmt.Sprintf("terraform {\n  backend \"local\" {\n    path = %q\n  }\n}\n", path),
	}
}

func (c cramped) applyToGate() (*spool.Spool, func(run.Outcome) outcome) {
	c.do(protocol.JobPlan, run.Succeeded)
	s := c.spool(protocol.JobApply)
	wait := c.start(s)
	c.await(filepath.Join(c.signs, "reached"))
	return s, wait
}

func (c cramped) openGate() { c.check(os.Remove(filepath.Join(c.signs, "reached"))) }

func (c cramped) until(what string, done func() bool) {
	c.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("waited in vain until %s", what)
		}
	}
}

// keepFull takes all room as it is freed, until stop is called. It returns once it has taken the apply's ballast.
func (c cramped) keepFull() (stop func()) {
	c.until("the ballast is taken", func() bool {
		files, _ := filepath.Glob("/proc/self/fd/*")
		held := slices.ContainsFunc(files, func(fd string) bool {
			name, _ := os.Readlink(fd)
			return strings.Contains(name, ".ballast-")
		})
		c.disk.Fill()
		return !held
	})
	ctx, cancel := context.WithCancel(c.Context())
	var filling sync.WaitGroup
	filling.Go(func() {
		for sleep.For(ctx, 5*time.Millisecond) {
			c.disk.Fill()
		}
	})
	return func() {
		cancel()
		filling.Wait()
	}
}

func TestAnApplyOnADiskThatFills(t *testing.T) {
	if !testenv.OwnMounts(t) {
		return
	}
	for _, binary := range []engine.Binary{engine.Tofu, engine.Terraform} {
		t.Run("filled once, with "+string(binary), func(t *testing.T) {
			c := newCramped(t, binary)
			_, wait := c.applyToGate()
			c.disk.Fill()
			c.until("ballast is given back", func() bool { return disk.Require(c.disk.Dir, 256<<10) == nil })
			c.openGate()
			wait(run.Succeeded)
			c.stateHolds("terraform_data.a", "terraform_data.b")
		})
		t.Run("kept full, with "+string(binary), func(t *testing.T) {
			c := newCramped(t, binary)
			_, wait := c.applyToGate()
			stop := c.keepFull()
			c.openGate()
			o := wait(run.Failed)
			stop()
			c.contains(o.Message, "disk was full", c.disk.Dir, "nothing is lost")
			c.contains(o.log, "left out of the log", "disk was full")
			if strings.Contains(o.log+o.Message, "only-in-state") {
				t.Error("the state is in the log")
			}
			c.stateHolds("terraform_data.a", "terraform_data.b")
			c.disk.Free(16 << 20)
			if c.do(protocol.JobPlan, run.Succeeded).Plan.HasChanges {
				t.Error("the next plan would make something again")
			}
		})
	}
	t.Run("with its own backend on that disk", func(t *testing.T) {
		c := newCramped(t, engine.Tofu)
		c.keepStateAt(filepath.Join(c.disk.Dir, "own.tfstate"))
		_, wait := c.applyToGate()
		defer c.keepFull()()
		c.openGate()
		o := wait(run.Lost)
		c.contains(o.Message, "disk was full", "furrow recover")
		c.state = o.artifact(protocol.ErroredState)
		c.stateHolds("terraform_data.a", "terraform_data.b")
	})
	t.Run("killed meanwhile", func(t *testing.T) {
		c := newCramped(t, engine.Tofu)
		s, wait := c.applyToGate()
		defer c.keepFull()()
		c.check(s.RequestStop(spool.StopRequest{Orders: protocol.Orders{Kill: true}}))
		c.contains(wait(run.Lost).Message, "disk was full")
	})
	t.Run("with no room to start", func(t *testing.T) {
		c := newCramped(t, engine.Tofu)
		c.do(protocol.JobPlan, run.Succeeded)
		c.disk.Fill()
		c.disk.Free(2 << 20)
		o := c.do(protocol.JobApply, run.Failed)
		c.contains(o.Message, "nothing was changed", "disk is too full")
		if o.Terminal || o.spool.Started() || exists(filepath.Join(c.signs, "reached")) {
			t.Errorf("terminal: %v; marked: %v; or it began", o.Terminal, o.spool.Started())
		}
	})
}

func TestALostPullIsNeverAnEmptyState(t *testing.T) {
	if !testenv.OwnMounts(t) {
		return
	}
	c := newCramped(t, engine.Terraform)
	own := filepath.Join(c.signs, "own.tfstate")
	c.check(os.WriteFile(
		own,
		[]byte(
			`{"version":4,"terraform_version":"1.5.0","serial":1,"lineage":"l","outputs":{"o":{"value":1,"type":"number"}}}`,
		),
		0o600,
	))
	c.keepStateAt(own)
	j := must(open(c.spool(protocol.JobPlan)))
	j.progress.Began = time.Now()
	defer j.watchStopRequests(nil)()
	c.check(newPlanJob(j).preparePlan())
	// With each block more, the pull gets one step further.
	for blocks := range int64(8) {
		c.disk.Fill()
		c.disk.Free(blocks * int64(os.Getpagesize()))
		found, err := j.pull(j.ctx, j.inRoot(fmt.Sprint("pull-", blocks), "state", "pull"))
		if err != nil {
			continue
		}
		if found.Lineage != "l" {
			t.Fatalf("with %d blocks free, the pull gave %q", blocks, found.raw)
		}
		return
	}
	t.Error("no pull worked")
}
