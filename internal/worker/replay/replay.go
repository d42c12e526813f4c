// Package replay sends the calls of a trace to the providers again, with no engine, and says whether
// every answer is the same. It may cost a needless plan; it must never hide drift, so any doubt is a Miss.
package replay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/worker/checkout"
	"furrow/internal/worker/limit"
	"furrow/internal/worker/ownsecrets"
	"furrow/internal/worker/sandbox"
	"furrow/internal/worker/source"
	"furrow/internal/worker/spool"
	"furrow/internal/worker/trace"
	"furrow/internal/worker/workdir"
)

const (
	leasePoll = 25 * time.Millisecond
	maxDetail = 300
)

// Miss is why a replay could not confirm its trace, so that a full plan is needed.
type Miss struct {
	run.Miss
	// Throttled says that a cloud API asked for fewer requests.
	Throttled bool
}

func missf(reason run.MissReason, format string, args ...any) *Miss {
	return &Miss{Miss: run.Miss{Reason: reason, Detail: fmt.Sprintf(format, args...)}}
}

func failed(err error) *Miss { return missf(run.ReplayFailed, "%v", err) }

// Replayer does the replays of one worker, any number at once.
type Replayer struct {
	settings  spool.Settings
	residents *residents
	evict     workdir.Evictor
}

// New returns a Replayer whose resident providers may hold so many bytes of memory together.
// The caller must be the only worker that uses the data directory.
func New(settings spool.Settings, residentMemory int64, evict workdir.Evictor) *Replayer {
	return &Replayer{settings, newResidents(settings, residentMemory), evict}
}

// Close ends the resident providers. No replay may be under way.
func (r *Replayer) Close() { r.residents.close() }

// Code returns a checkout of the code that the trace was made from.
type Code func(context.Context) (*checkout.Checkout, error)

// Replay returns nil if the providers still give the answers in the stored trace.
func (r *Replayer) Replay(ctx context.Context, job *protocol.ReplayJob, stored []byte, code Code) *Miss {
	if limit := job.Inputs.Timeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("the replay did not end within %s", limit))
		defer cancel()
	}
	t, err := trace.Decode(stored)
	if err != nil {
		return failed(err)
	}
	miss, misled := r.attempt(ctx, job, t, code, r.residents.limit > 0)
	if misled {
		miss, _ = r.attempt(ctx, job, t, code, false)
	}
	if miss == nil {
		return nil
	}
	if ctx.Err() != nil {
		return failed(context.Cause(ctx))
	}
	secrets := append(ownsecrets.Find(r.settings.Environ), job.Inputs.Secrets...)
	miss.Detail = fmt.Sprintf("%.*s", maxDetail, mask.New(secrets).Text(miss.Detail))
	return miss
}

// attempt replays once. misled says that its result is worthless, because a resident provider was
// asked about a file that appeared meanwhile in the tree, the home or /tmp.
func (r *Replayer) attempt(
	ctx context.Context, job *protocol.ReplayJob, t *trace.Trace, code Code, useResidents bool,
) (miss *Miss, misled bool) {
	lease, err := r.awaitWorkDir(ctx, job.WorkspaceID)
	if err != nil {
		return failed(err), false
	}
	defer func() {
		if err := lease.Release(); err != nil && miss == nil {
			miss = failed(fmt.Errorf("clean up: %w", err))
		}
	}()
	// Requests hold the path wherever the configuration uses path.cwd or abspath.
	if lease.Work != t.Work {
		return missf(run.ReplayFailed, "the trace was made in %s, and this worker plans in %s", t.Work, lease.Work), false
	}
	s := &session{Replayer: r, job: job, trace: t, tree: lease.Tree(), env: lease.Environ(job.Inputs, job.WorkspaceName)}
	s.scratch = r.settings.Sandbox.Scratch(lease.Temp, true)
	s.box = s.scratch.Box(lease.Work)
	version, err := source.StateVersion(ctx, job.Inputs.Backend, s.env, r.settings.Sandbox)
	if err != nil {
		miss = missf(run.UnversionedState, "%v", err)
		miss.Throttled = throttled(err.Error(), "")
		return miss, false
	}
	if version != t.StateVersion {
		return missf(run.StateChanged, "%s", job.Inputs.Backend), false
	}
	// Providers see the whole tree, as in a plan, since what they read may depend on what the cloud says.
	files, err := code(ctx)
	if err != nil {
		return failed(err), false
	}
	defer files.Return()
	if err := files.MoveTo(s.tree); err != nil {
		return failed(err), false
	}
	defer files.MoveBack(s.tree)
	if err := s.unpack(); err != nil {
		return failed(fmt.Errorf("unpack the trace's files: %w", err)), false
	}
	if err := s.assignHosts(useResidents); err != nil {
		return failed(err), false
	}
	s.group = r.settings.Limits.NewGroup()
	miss = s.sendAll(ctx, lease)
	s.dismissHosts(miss == nil)
	s.group.End(0)
	return miss, s.misled()
}

// sendAll makes the trace's calls within a job's limits. The watch ends before the residents
// are given back, since they may then serve another replay.
func (s *session) sendAll(ctx context.Context, lease *workdir.Lease) *Miss {
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	s.watch = s.group.Watch(interrupt)
	defer s.watch.Stop()
	s.watch.AddDirs(lease.Work, lease.Temp)
	miss := inOrder(ctx, s.trace.Calls, s.send)
	if miss == nil {
		return nil
	}
	if exceeded := s.watch.Check(); exceeded != nil {
		return missf(run.ReplayFailed, "the replay was stopped, because %v", exceeded)
	}
	return miss
}

// awaitWorkDir waits for any plan that is being made in the workspace's directory, as another plan would.
func (r *Replayer) awaitWorkDir(ctx context.Context, workspaceID string) (*workdir.Lease, error) {
	for {
		lease, err := workdir.Acquire(r.settings, workspaceID, r.evict)
		if !errors.Is(err, spool.ErrLocked) {
			return lease, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(leasePoll):
		}
	}
}

// session is one attempt at a replay.
type session struct {
	*Replayer
	job   *protocol.ReplayJob
	trace *trace.Trace
	// env is that of a plan.
	env        []string
	tree, root string
	scratch    *sandbox.Scratch
	box        *sandbox.Box
	// group has the providers that are not resident. watch covers those that are, too.
	group *limit.Group
	watch *limit.Watch
	// hosts holds the process of each instance that makes calls. Instances may share one.
	hosts map[int]*host
}

func (s *session) unpack() error {
	s.root = filepath.Join(s.tree, s.trace.Root)
	if err := checkout.ApplyPatch(bytes.NewReader(s.trace.Patch), s.tree); err != nil {
		return err
	}
	_, err := os.Stat(s.root)
	return err
}

// send makes one call, and judges its answer. It is the only way from a trace to a provider.
func (s *session) send(ctx context.Context, c trace.Call) *Miss {
	kind := trace.KindOf(c.Method)
	if !kind.Replayable() {
		return missf(run.ReplayFailed, "the trace holds a call of %.80q, which is never replayed", c.Method)
	}
	h := s.hosts[c.Instance]
	if kind == trace.ValidateProvider && h.listed {
		return nil // The gateway remembers this answer for a plan too.
	}
	process, err := h.start(ctx)
	if err != nil {
		return failed(err)
	}
	answer, err := process.Invoke(ctx, c.Method, c.Request)
	switch {
	case err != nil:
		// The error is left out, because a provider may quote a value in it.
		return missf(run.ReplayFailed, "the provider did not answer about %s", s.subject(c))
	case sameAnswer(kind, c.Answer, answer):
		return nil
	}
	refused, slowDown := judge(kind, answer)
	if refused {
		return &Miss{
			run.Miss{Reason: run.ReplayFailed, Detail: "the provider reports an error for " + s.subject(c)}, slowDown,
		}
	}
	return missf(run.AnswerDiffers, "%s", s.subject(c))
}
