package worker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/worker/spool"
)

const (
	relayInterval = 25 * time.Millisecond
	// Each piece of a log costs the server a commit, so a log that no CLI is following is sent less often.
	unwatchedLogInterval = 500 * time.Millisecond
)

// relay carries one spool to the server.
type relay struct {
	*job
	ctx context.Context
	s   *spool.Spool

	logSent    int64
	logRefusal error

	stateSeen fs.FileInfo
	stateSent [sha256.Size]byte
	// stateRefusal is the server's answer to the newest state. A later state may yet be taken.
	stateRefusal error
}

// relay sends what the runner produces as it appears, then the result. The spool is removed only
// when the server has answered for all of it.
func (j *job) relay(s *spool.Spool, exit func() string) {
	over := make(chan struct{})
	ctx, cancel := j.delivery(over)
	defer cancel()
	var result *run.Result
	go func() {
		defer close(over)
		result = j.await(ctx, s, exit)
	}()

	r := &relay{job: j, ctx: ctx, s: s}
	var following sync.WaitGroup
	if s.Writes() {
		// State must not wait behind a long log.
		following.Go(func() { r.follow(over, relayInterval, r.pollState) })
	}
	interval := unwatchedLogInterval
	if s.Watched() {
		interval = relayInterval
	}
	r.follow(over, interval, r.sendLog)
	following.Wait()

	err := ctx.Err()
	if err == nil && result == nil {
		err = errors.New("it has no result")
	}
	if err == nil {
		err = r.deliver(*result)
	}
	if err != nil {
		j.log.Warn("leaving a job for the next worker that uses this data directory", "spool", s.Dir, "reason", err)
		return
	}
	j.removeSpool(s)
}

func (r *relay) follow(over <-chan struct{}, interval time.Duration, send func() error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = send() // deliver sends once more, and deals with what still fails.
		case <-over:
			return
		case <-r.ctx.Done():
			return
		}
	}
}

// sendLog sends all that is new in the log. A refusal is remembered, not returned.
func (r *relay) sendLog() error {
	for r.logRefusal == nil {
		chunk, err := readFrom(r.s.LogPath(), r.logSent, protocol.MaxLogChunk)
		if len(chunk) == 0 {
			return err
		}
		err = r.worker.retry(r.ctx, "send a log", callTimeout, func(ctx context.Context) error {
			return r.lease.AppendLog(ctx, r.logSent, chunk)
		})
		if refused(err) {
			r.logRefusal = err
		} else if err != nil {
			return err
		}
		// A log that trickles is sent in batches, not as fast as the server answers.
		r.logSent += int64(len(chunk))
		if len(chunk) < protocol.MaxLogChunk {
			break
		}
	}
	return nil
}

func readFrom(path string, offset, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.NewSectionReader(f, offset, limit))
	if err != nil {
		return nil, fmt.Errorf("read from offset %d: %w", offset, err)
	}
	return data, nil
}

func (r *relay) pollState() error {
	info, err := os.Stat(r.s.Output(protocol.State))
	if err != nil || spool.Unchanged(r.stateSeen, info) {
		return err
	}
	if err = r.sendState(); err == nil {
		r.stateSeen = info
	}
	return err
}

// sendState sends the newest state, unless it has been sent. A refusal is remembered, not returned.
func (r *relay) sendState() error {
	data, err := os.ReadFile(r.s.Output(protocol.State))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	sum := sha256.Sum256(data)
	if sum == r.stateSent {
		return nil
	}
	if err = r.upload(r.ctx, protocol.State, data); err != nil && !refused(err) {
		return err
	}
	r.stateSent = sum
	r.stateRefusal = err
	return nil
}

func (j *job) upload(ctx context.Context, name protocol.Artifact, data []byte) error {
	return j.worker.retry(ctx, "upload the "+string(name), transferTimeout, func(ctx context.Context) error {
		return j.lease.Upload(ctx, name, data)
	})
}

// sendArtifact sends an artifact if the runner made it.
func (r *relay) sendArtifact(name protocol.Artifact) error {
	file, err := os.Open(r.s.Output(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	return r.worker.retry(r.ctx, "upload the "+string(name), transferTimeout, func(ctx context.Context) error {
		return r.lease.UploadFrom(ctx, name, file)
	})
}

// deliver sends all that is left of a job that has ended. After an error, the spool must be kept.
func (r *relay) deliver(result run.Result) error {
	amend := func(outcome run.Outcome, format string, args ...any) {
		message := fmt.Sprintf(format, args...)
		r.log.Error(message)
		if log, err := r.s.OpenLog(); err == nil {
			fmt.Fprintf(log, "\nError: %s\n", message)
			log.Close()
		}
		result.Outcome = outcome
		result.Message = strings.TrimSpace(message + "\n" + result.Message)
		result.Plan = nil
	}
	if err := r.sendState(); err != nil {
		return err
	}
	erroredErr := r.sendArtifact(protocol.ErroredState)
	if erroredErr != nil && !refused(erroredErr) {
		return erroredErr
	}
	if refusal := errors.Join(r.stateRefusal, erroredErr); refusal != nil {
		kept, err := r.worker.keepUnsaved(r.s)
		if err != nil {
			return err
		}
		amend(r.worstOutcome(), "The server refused the new state (%v).%s", refusal, r.whereKept(kept))
	}
	if err := r.sendModules(&result); err != nil {
		return err
	}
	if err := r.sendWrittenFiles(&result); err != nil {
		return err
	}
	for _, name := range []protocol.Artifact{
		protocol.PlanArchive, protocol.PlanJSON, protocol.RenderedPlan, protocol.WholeDiff,
	} {
		// A plan that fails hands over what configuration it has generated.
		if result.Outcome != run.Succeeded && (name != protocol.RenderedPlan || !result.GeneratedConfig) {
			continue
		}
		if err := r.sendArtifact(name); refused(err) {
			amend(run.Failed, "The server refused the %s: %v", name, err)
			result.Terminal = true
		} else if err != nil {
			return err
		}
	}
	if result.Outcome == run.Succeeded && result.Miss == nil {
		// The plan is valid even if its trace is not stored.
		if err := r.sendArtifact(protocol.Trace); refused(err) {
			result.Miss = &run.Miss{Reason: run.ReplayFailed, Detail: fmt.Sprintf("the server refused the trace: %v", err)}
		} else if err != nil {
			return err
		}
	}
	if err := r.sendLog(); err != nil {
		return err
	}
	if r.logRefusal != nil && !unwanted(r.logRefusal) {
		// A refused log fails a plan, which nobody could review. It does not fail an apply, whose changes are made.
		outcome := result.Outcome
		if !r.s.Writes() && outcome == run.Succeeded {
			outcome = run.Failed
			result.Terminal = true
		}
		amend(outcome, "The server refused the rest of the log: %v", r.logRefusal)
	}
	return r.conclude(result)
}

// worstOutcome is the outcome to report if the server has not received the job's state or artifacts.
// Only an apply or a test can be Lost.
func (r *relay) worstOutcome() run.Outcome {
	if (r.Kind == protocol.JobApply || r.Kind == protocol.JobTest) && r.s.Started() {
		return run.Lost
	}
	return run.Failed
}

// conclude reports the result. If the server refuses it, any state is kept on the worker.
func (r *relay) conclude(result run.Result) error {
	refusal := r.finish(r.ctx, result)
	if !refused(refusal) {
		return refusal
	}
	kept, err := r.worker.keepUnsaved(r.s)
	if err != nil {
		return err
	}
	message := fmt.Sprintf("The server refused the job's result (%v).%s", refusal, r.whereKept(kept))
	if unwanted(refusal) && len(kept) == 0 {
		r.log.Info("the job is no longer wanted", "reason", refusal)
		return nil
	}
	r.log.Error(message)
	if err := r.finish(r.ctx, run.Result{
		Outcome: r.worstOutcome(),
		Message: message,
		Engine:  result.Engine,
	}); !refused(err) {
		return err
	}
	return nil
}

// whereKept returns a sentence that names the files which keepUnsaved made, if any.
func (r *relay) whereKept(kept []string) string {
	if len(kept) == 0 {
		return ""
	}
	return fmt.Sprintf(" The state is kept on worker %s as %s; the engine's `state push FILE` restores it.",
		r.worker.Name, strings.Join(kept, " and "))
}

// keepUnsaved copies any state in a spool to where nothing deletes them, and returns the paths.
func (w *worker) keepUnsaved(s *spool.Spool) ([]string, error) {
	dir := filepath.Join(w.settings.DataDir, "unsaved")
	var kept []string
	for _, name := range []protocol.Artifact{protocol.State, protocol.ErroredState} {
		data, err := os.ReadFile(s.Output(name))
		if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
			continue
		}
		if err = errors.Join(err, os.MkdirAll(dir, 0o700), spool.Sync(w.settings.DataDir)); err != nil {
			return nil, err
		}
		// The digest keeps two attempts at one job from overwriting each other.
		sum := sha256.Sum256(data)
		path := filepath.Join(dir, fmt.Sprintf("%s.%s.%x.tfstate", filepath.Base(s.Dir), name, sum[:4]))
		// A hard link needs no room on a full disk, but not every file system has hard links.
		if os.Link(s.Output(name), path) == nil {
			err = spool.Sync(dir)
		} else {
			err = spool.WriteFile(path, data, true)
		}
		if err != nil {
			return nil, err
		}
		kept = append(kept, path)
	}
	return kept, nil
}
