package replay

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"furrow/internal/worker/limit"
	"furrow/internal/worker/plugin"
	"furrow/internal/worker/sandbox"
	"furrow/internal/worker/spool"
	"furrow/internal/worker/trace"
	"furrow/internal/worker/workdir"
)

// residentLifetime bounds how long a resident provider can keep stale data or credentials in its memory.
const residentLifetime = 30 * time.Minute

// residents are the providers that stay running between replays. Each serves one replay at a time,
// because each replay configures it again.
type residents struct {
	// dir holds a directory for each.
	dir       string
	limit     int64
	lifetime  time.Duration
	policy    *sandbox.Policy
	jobLimits limit.Policy

	mu sync.Mutex
	// idle has the least recently used first.
	idle []*resident
	// memory is the sum of the last measurements, of those in use too.
	memory int64
}

type resident struct {
	key     residentKey
	process *plugin.Process
	// group is the provider and all that it has started.
	group *limit.Group
	// temp holds its scratch space and its working directory.
	temp    string
	scratch *sandbox.Scratch
	ends    time.Time
	expiry  *time.Timer
	memory  int64
}

const emptyDir = "empty"

func newResidents(settings spool.Settings, memory int64) *residents {
	parent := workdir.TempRoot(settings.WorkRoot)
	sum := sha256.Sum256([]byte(settings.DataDir))
	r := &residents{
		dir:      filepath.Join(parent, fmt.Sprintf("furrow-resident-%x", sum[:6])),
		limit:    memory,
		lifetime: residentLifetime,
		policy:   settings.Sandbox,
	}
	r.jobLimits = settings.Limits
	_ = os.RemoveAll(r.dir) // What a killed worker left only takes up room.
	return r
}

// take returns an idle resident with this key, or starts one.
func (r *residents) take(ctx context.Context, key residentKey, p trace.Provider, env []string) (*resident, error) {
	for found := r.takeIdle(key); found != nil; found = r.takeIdle(key) {
		select {
		case <-found.process.Exited():
		default:
			// Nothing that it wrote for one workspace is left for the next.
			if found.scratch.Reset() == nil {
				return found, nil
			}
		}
		r.end(found)
	}
	if _, err := workdir.PrivateDir(filepath.Dir(r.dir)); err != nil {
		return nil, err
	}
	dir, err := workdir.PrivateDir(r.dir)
	if err != nil {
		return nil, err
	}
	made := &resident{key: key, group: r.jobLimits.NewGroup(), ends: time.Now().Add(r.lifetime)}
	made.temp, err = os.MkdirTemp(dir, "")
	if err != nil {
		return nil, err
	}
	made.scratch = r.policy.Scratch(made.temp, true)
	empty := filepath.Join(made.temp, emptyDir)
	if err = os.Mkdir(empty, 0o700); err == nil {
		made.process, err = startProvider(ctx, p, plugin.Spec{
			Dir: empty, Env: append(env, "TMPDIR="+made.temp), Sandbox: made.scratch.Box(), Group: made.group,
		})
	}
	if err != nil {
		made.group.End(0)
		_ = os.RemoveAll(made.temp) // close tries again.
		return nil, err
	}
	return made, nil
}

// takeIdle prefers the most recently used, so that those left over from a burst of replays go first.
func (r *residents) takeIdle(key residentKey) *resident {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, found := range slices.Backward(r.idle) {
		if found.key == key {
			r.idle = slices.Delete(r.idle, i, i+1)
			found.expiry.Stop()
			return found
		}
	}
	return nil
}

// give takes a resident back, and ends as many as the limit on memory demands.
func (r *residents) give(given *resident, keep bool) {
	memory, err := residentSetSize(given.process.Pid)
	written, dirErr := os.ReadDir(filepath.Join(given.temp, emptyDir))
	left := time.Until(given.ends)
	if !keep || err != nil || dirErr != nil || len(written) > 0 || left <= 0 || memory > r.limit {
		r.end(given)
		return
	}
	r.mu.Lock()
	r.memory += memory - given.memory
	given.memory = memory
	given.expiry = time.AfterFunc(left, r.trim)
	r.idle = append(r.idle, given)
	r.mu.Unlock()
	r.trim()
}

// trim ends the idle residents that are too old, and then the least recently used while memory is over the limit.
func (r *residents) trim() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, unwanted := range []func(*resident) bool{
		func(idle *resident) bool { return !time.Now().Before(idle.ends) },
		func(*resident) bool { return r.memory > r.limit },
	} {
		r.idle = slices.DeleteFunc(r.idle, func(idle *resident) bool {
			if !unwanted(idle) {
				return false
			}
			r.memory -= idle.memory
			idle.kill()
			return true
		})
	}
}

// end ends a resident that is not idle.
func (r *residents) end(taken *resident) {
	taken.kill()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.memory -= taken.memory
}

func (r *resident) kill() {
	if r.expiry != nil {
		r.expiry.Stop()
	}
	r.process.Kill()
	r.group.End(0)
	_ = os.RemoveAll(r.temp) // close tries again.
}

func (r *residents) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, idle := range r.idle {
		idle.kill()
	}
	r.idle = nil
	r.memory = 0
	_ = os.RemoveAll(r.dir) // The next worker tries again.
}

// residentSetSize returns the bytes of memory that a process holds. On Linux that leaves out the pages
// of its binary, hundreds of megabytes which all its copies share and the kernel can drop.
func residentSetSize(pid int) (int64, error) {
	if pages, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid)); err == nil {
		var total, resident, shared int64
		if _, err := fmt.Sscan(string(pages), &total, &resident, &shared); err != nil {
			return 0, fmt.Errorf("parse the statm of process %d: %w", pid, err)
		}
		return (resident - shared) * int64(os.Getpagesize()), nil
	}
	output, err := exec.Command("/bin/ps", "-o", "rss=", "-p", strconv.Itoa(pid)).Output()
	if err != nil {
		return 0, fmt.Errorf("ask ps for the size of process %d: %w", pid, err)
	}
	var kibibytes int64
	if _, err := fmt.Sscan(string(output), &kibibytes); err != nil {
		return 0, fmt.Errorf("parse the output of ps: %w", err)
	}
	return kibibytes << 10, nil
}
