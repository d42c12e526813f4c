//go:build unix

package demo

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// demoDestroyLimit bounds the wait for a destroy that keeps being retried.
const demoDestroyLimit = 5 * time.Minute

// cleanUp destroys, stops the children and removes the directory. It keeps the directory only
// if that holds the state of resources which still exist.
func (d *demo) cleanUp(ctx context.Context) error {
	keep := false
	switch {
	case d.client == nil:
	case d.server.gone():
		keep = true
	default:
		d.say("\nDestroying everything. Press Ctrl-C again to stop waiting.")
		waiting, cancel := untilInterruptedAgain(ctx)
		keep = !d.destroy(waiting) && d.holdsResources(ctx)
		cancel()
	}
	d.server.stop()
	d.service.stop()
	if keep {
		return fault.New(fault.Conflict,
			"not everything was destroyed, so the state was kept; to go on, run `furrow server --data %s`",
			console.ShellWord(d.path("data")))
	}
	if err := removeTree(d.dir); err != nil {
		return err
	}
	if d.client != nil {
		d.say("Stopped the server and removed %s.", d.dir)
	}
	return nil
}

// untilInterruptedAgain returns a context that a later Ctrl-C ends. One Ctrl-C can arrive twice,
// from the terminal and from a parent that passes it on, so those of the first second do not count.
func untilInterruptedAgain(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(time.Second, func() {
		again, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		<-again.Done()
		cancel()
	})
	return ctx, func() {
		timer.Stop()
		cancel()
	}
}

// destroy deletes every stack and workspace, those that the user has added included,
// and reports whether all are gone.
func (d *demo) destroy(ctx context.Context) bool {
	check := func(err error) {
		if _, said := errors.AsType[console.ExitStatus](err); err != nil && !said && ctx.Err() == nil {
			d.note("Warning: %v", err)
		}
	}
	// A Repository would declare its workspaces again.
	repositories, err := protocol.List[protocol.Repository](ctx, d.client, protocol.KindRepository, nil)
	check(err)
	for _, repository := range repositories {
		_, err := d.client.Delete(ctx, protocol.KindRepository, repository.Metadata.Name, protocol.DeleteRequest{})
		check(err)
	}
	workspaces, err := protocol.List[protocol.Workspace](ctx, d.client, protocol.KindWorkspace, nil)
	if err != nil {
		check(err)
		return false
	}
	var names []string
	stacks := map[string]bool{}
	for _, ws := range workspaces {
		name, stack := ws.Metadata.Name, ws.Metadata.Stack
		names = append(names, name)
		if ws.Status != nil && ws.Status.Paused {
			_, err := d.client.Act(ctx, name, protocol.Resume)
			check(err)
		}
		if stack == "" {
			_, err := d.client.Delete(ctx, protocol.KindWorkspace, name, protocol.DeleteRequest{})
			check(err)
		} else if !stacks[stack] {
			stacks[stack] = true
			_, err := d.client.Delete(ctx, protocol.KindStack, stack, protocol.DeleteRequest{})
			check(err)
		}
	}
	err = d.driver().AwaitGone(ctx, names, demoDestroyLimit)
	check(err)
	return err == nil
}

// holdsResources reports whether the server may know of resources that would outlive the demo.
func (d *demo) holdsResources(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	workspaces, err := protocol.List[protocol.Workspace](ctx, d.client, protocol.KindWorkspace, nil)
	for _, ws := range workspaces {
		if ws.Status == nil || slices.Contains(d.stacks, ws.Metadata.Stack) {
			continue
		}
		if ws.Status.State.Resources > 0 || ws.Status.Busy || ws.Status.Phase == workspace.Held {
			return true
		}
	}
	return err != nil
}

// removeTree also removes directories that were made read-only, as a provider cache's are.
func removeTree(dir string) error {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
