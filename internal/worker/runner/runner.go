// Package runner does plans, applies and migrations. It reads each job from a spool and leaves
// everything that it produces there, so it needs neither worker nor server to finish.
package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/terraform/enginelog"
	"furrow/internal/terraform/unknown"
	"furrow/internal/worker/checkout"
	"furrow/internal/worker/limit"
	"furrow/internal/worker/ownsecrets"
	"furrow/internal/worker/reads"
	"furrow/internal/worker/release"
	"furrow/internal/worker/runenv"
	"furrow/internal/worker/spool"
	"furrow/internal/worker/workdir"
)

// engineSession is what every kind of job works through: it calls the engine in the job's work directory, masks
// and logs the output, and collects the result. planJob, applyJob, testJob and migrationJob are built on it.
type engineSession struct {
	*protocol.RunJob
	spool *spool.Spool
	mask  *mask.Masker
	log   *jobLog
	// own knows the worker's own secrets. mask has those that there were when the job began.
	own *ownsecrets.Watcher

	// ctx ends, with one of the causes below or a *limit.Exceeded, when the engine is to be interrupted.
	ctx       context.Context
	interrupt context.CancelCauseFunc
	kill      chan struct{}

	// group is all that the job has started, and watch keeps that within the worker's limits.
	group *limit.Group
	watch *limit.Watch

	progress progress
	workLock *os.File
	scratch  *jobScratch
	// movedIn are the checkouts that this process has put in the work directory.
	movedIn []checkout.Borrowed
	engine  release.Engine
	// reads is nil until a plan or an apply has its tree.
	reads *reads.Tracker
	// pulledAfterApply is the state that an apply has left in the user's own backend.
	pulledAfterApply []byte
	// rewrite is nil unless a preview has planned values to give the configuration.
	rewrite *unknown.Rewrite
	// result collects what is reported whatever the outcome.
	result run.Result
}

// progress is what another process must know to finish a job whose runner has died.
type progress struct {
	Began time.Time   `json:"began"`
	Work  workdir.Dir `json:"work,omitempty"`
	Temp  string      `json:"temp,omitempty"`
	// Root is the root module's directory.
	Root string `json:"root,omitempty"`
	// Engine is the one that the job runs.
	Engine release.Engine `json:"engine,omitzero"`
	// LogStart is the size of the log when the apply's engine started.
	LogStart int64 `json:"logStart,omitempty"`
	// Group names the job's processes.
	Group limit.ID `json:"group,omitempty"`
}

const progressFile = "progress.json"

func open(s *spool.Spool) (*engineSession, error) {
	if s.Job.Run == nil {
		return nil, fmt.Errorf("the %s job in %s is not part of a run", s.Job.Kind, s.Dir)
	}
	log, err := openLog(s)
	if err != nil {
		return nil, err
	}
	j := &engineSession{RunJob: s.Job.Run, spool: s, log: log, scratch: &jobScratch{}}
	j.own = ownsecrets.Watch(runenv.Inherited(s.Settings.Environ))
	j.mask = mask.New(j.secrets())
	_ = s.Get(progressFile, &j.progress) // There is none until the job has made something.
	j.engine = j.progress.Engine
	return j, nil
}

func (j *engineSession) saveProgress() error { return j.spool.Put(progressFile, j.progress) }

// markStarted makes durable all that is needed to find the engine's state after a loss of power.
func (j *engineSession) markStarted() error {
	if err := context.Cause(j.ctx); err != nil {
		return err
	}
	info, err := j.log.Stat()
	if err != nil {
		return err
	}
	j.progress.LogStart = info.Size()
	if err := errors.Join(j.saveProgress(), j.workLock.Sync()); err != nil {
		return err
	}
	return j.spool.MarkStarted(progressFile)
}

// do does the job, whatever its kind.
func do(j *engineSession) error {
	switch j.spool.Job.Kind {
	case protocol.JobPlan:
		if j.Query {
			return newPlanJob(j).query()
		}
		if j.Inputs.Preview != nil {
			return (&previewJob{planJob: newPlanJob(j)}).preview()
		}
		return newPlanJob(j).plan()
	case protocol.JobTest:
		return newTestJob(j).testModule()
	case protocol.JobApply:
		if j.Inputs.Preview != nil {
			return errPreviewApplied
		}
		applying := newApplyJob(j)
		return applying.afterApplying(applying.apply())
	case protocol.JobMigrate:
		return (&migrationJob{j}).migrate()
	}
	return fault.New(fault.Invalid, "this worker cannot do a job of kind %q; upgrade it", j.spool.Job.Kind)
}

// The reasons for which a job is stopped.
var (
	errCanceled = errors.New("canceled")
	errTimeout  = errors.New("timed out")
	errShutdown = errors.New("shut down")
)

// watchStopRequests sets j.ctx and j.kill, and keeps them up to date until stop is called.
func (j *engineSession) watchStopRequests(signals <-chan os.Signal) (stop func()) {
	ctx, interrupt := context.WithCancelCause(context.Background())
	j.ctx = ctx
	j.interrupt = interrupt
	j.kill = make(chan struct{})
	killed := false
	obey := func() {
		o := j.spool.StopRequest()
		switch {
		case o.Interrupt || o.Kill:
			interrupt(errCanceled)
		case o.Shutdown:
			interrupt(errShutdown)
		case j.Inputs.Timeout > 0 && time.Since(j.progress.Began) > j.Inputs.Timeout:
			interrupt(errTimeout)
		}
		if o.Kill && !killed {
			killed = true
			close(j.kill)
		}
	}
	obey()
	done := make(chan struct{})
	go func() {
		ticker := time.NewTicker(50 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				obey()
			case <-signals:
				interrupt(errShutdown)
			case <-done:
				return
			}
		}
	}()
	return func() { close(done) }
}

// failure is an error that is in the log already, and carries its own verdict.
type failure struct {
	message             string
	terminal, throttled bool
	// errors are all that the engine reported, if it ended in good order.
	errors []enginelog.Diagnostic
}

func (f *failure) Error() string { return f.message }

// loss means that changes may have been made which no saved state records.
type loss struct{ message string }

func (l *loss) Error() string { return l.message }

// conclude turns the way in which a job ended into its result.
func (j *engineSession) conclude(err error) run.Result {
	defer j.log.finish()
	r := j.result
	r.SecretsInState = j.ownSecretsInState()
	exceeded := j.watch.Check()
	if left := j.endProcesses(); left > 0 && err == nil {
		j.say("\nThe %s left programs running. They have been ended with it.", j.spool.Job.Kind)
	}
	r.Reads = j.finishReads(err != nil)
	if err == nil {
		r.Outcome = run.Succeeded
		return r
	}
	r.Outcome = run.Failed
	r.Message = err.Error()
	r.Plan = nil
	r.Deferred = ""
	_, lost := errors.AsType[*loss](err)
	failed, logged := errors.AsType[*failure](err)
	switch cause := context.Cause(j.ctx); {
	case lost && exceeded != nil:
		r.Outcome = run.Lost
		r.Message = j.stoppedBy(exceeded) + " " + r.Message
	case lost:
		r.Outcome = run.Lost
	case errors.Is(cause, errCanceled):
		r.Outcome = run.Interrupted
		r.Message = "The run was canceled."
		logged = true
	case exceeded != nil:
		r.Message = j.stoppedBy(exceeded)
		r.Terminal = true
		logged = false
	case errors.Is(cause, errTimeout):
		r.Message = fmt.Sprintf("The %s was interrupted after its time limit of %s; if it needs longer, raise spec.timeout.",
			j.spool.Job.Kind, j.Inputs.Timeout)
		logged = false
	case errors.Is(cause, errShutdown) && !j.spool.Started():
		r.Outcome = run.Abandoned
		r.Message = "The worker shut down."
		logged = true
	case errors.Is(cause, errShutdown):
		r.Outcome = run.Interrupted
		r.Message = fmt.Sprintf("The %s was interrupted because its worker shut down; start another run to finish it.",
			j.spool.Job.Kind)
		logged = false
	case logged:
		r.Terminal = failed.terminal
		r.Throttled = failed.throttled
	default:
		r.Terminal = fault.CodeOf(err) != ""
	}
	r.Message = j.own.Renewed().Text(j.mask.Text(r.Message))
	for i, address := range r.Suspects {
		r.Suspects[i] = j.mask.Text(address)
	}
	if !logged {
		j.say("\nError: %s", r.Message)
	}
	return r
}

// logLine adds one line, which has been masked, to the job's log.
func (j *engineSession) logLine(masked []byte) { j.log.add(j.own.Renewed().Line(masked)) }

// say adds our own words to the job's log.
func (j *engineSession) say(format string, args ...any) {
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		j.logLine(j.mask.Line([]byte(line)))
	}
}
