package worker

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/sleep"
	"furrow/internal/worker/checkout"
	"furrow/internal/worker/spool"
)

// flushTime is how long a worker that is shutting down goes on trying to deliver a job that has ended,
// once the server has stopped answering. The spool is then left for the next worker.
const flushTime = 30 * time.Second

// job is one claim of a job.
type job struct {
	protocol.Job
	worker *worker
	lease  protocol.Lease
	log    *slog.Logger

	// wanted ends when the job is first asked to stop.
	wanted context.Context
	cancel context.CancelFunc
	// lent are the checkouts that the job's runner has.
	lent []*checkout.Checkout

	mu    sync.Mutex
	stop  spool.StopRequest
	spool *spool.Spool
	// unwritten says that the stop request could not be written to the spool, as on a full disk.
	unwritten bool
	// answered is when the server last answered a heartbeat.
	answered time.Time
}

func (w *worker) newJob(claimed protocol.Job) *job {
	j := &job{
		Job:    claimed,
		worker: w,
		lease:  w.Client.Lease(&claimed),
		log:    w.Log.With("job", claimed.ID, "kind", claimed.Kind),
	}
	j.wanted, j.cancel = context.WithCancel(w.alive)
	return j
}

// requestStop adds to the job's stop request, and passes it to the runner. A request is never withdrawn.
func (j *job) requestStop(o spool.StopRequest) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stop.Interrupt = j.stop.Interrupt || o.Interrupt
	j.stop.Kill = j.stop.Kill || o.Kill
	j.stop.Shutdown = j.stop.Shutdown || o.Shutdown
	if j.stop == (spool.StopRequest{}) {
		return
	}
	j.cancel()
	if j.spool == nil {
		return
	}
	err := j.spool.RequestStop(j.stop)
	if err != nil && !j.unwritten {
		j.log.Error("cannot pass orders to the runner; trying again", "error", err)
	}
	j.unwritten = err != nil
	if j.unwritten {
		time.AfterFunc(time.Second, func() { j.requestStop(spool.StopRequest{}) })
	}
}

// attach writes the stop request to a spool, now and whenever it changes. Given nil, it stops doing so.
func (j *job) attach(s *spool.Spool) {
	j.mu.Lock()
	j.spool = s
	j.mu.Unlock()
	if s != nil {
		j.requestStop(s.StopRequest())
	}
}

// stopped is the result of a job that was asked to stop before it had a runner.
func (j *job) stopped() run.Result {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.stop.Interrupt || j.stop.Kill {
		return run.Result{Outcome: run.Interrupted, Message: "The job was canceled."}
	}
	return run.Result{Outcome: run.Abandoned, Message: "The worker shut down."}
}

// startHeartbeat renews the lease, and passes on the server's and the worker's stop requests, until stop is called.
func (j *job) startHeartbeat() (stop func()) {
	ctx, cancel := context.WithCancel(j.worker.alive)
	var running sync.WaitGroup
	running.Go(func() { j.heartbeat(ctx) })
	running.Go(func() {
		select {
		case <-j.worker.draining.Done():
		case <-ctx.Done():
		}
		grace := j.worker.Grace
		if j.Kind == protocol.JobPlan || j.Kind == protocol.JobFetch || j.Kind == protocol.JobReplay {
			grace = 0
		}
		if sleep.For(ctx, grace) {
			j.requestStop(spool.StopRequest{Shutdown: true})
		}
	})
	return func() {
		cancel()
		running.Wait()
		j.cancel()
	}
}

func (j *job) heartbeat(ctx context.Context) {
	if j.Kind == protocol.JobReplay {
		// Most replays end long before their lease does, and a request would be a large part of their cost.
		sleep.For(ctx, j.LeaseTime/4)
	}
	var seen protocol.Orders
	for ctx.Err() == nil {
		asked, orders := time.Now(), seen
		// A heartbeat is a long poll of a third of the lease. Timing out at half leaves a sixth for one more try.
		err := j.worker.retry(ctx, "renew a lease", max(j.LeaseTime/2, time.Second), func(ctx context.Context) (err error) {
			orders, err = j.lease.Heartbeat(ctx, seen)
			return err
		})
		if err == nil || refused(err) {
			j.mu.Lock()
			j.answered = time.Now()
			j.mu.Unlock()
		}
		switch {
		case fault.Is(err, fault.LeaseLost), unwanted(err) && j.Kind != protocol.JobApply:
			// An apply goes on if the server has merely forgotten it: stopping halfway helps nobody.
			orders = protocol.Orders{Interrupt: true, Kill: seen.Kill}
		case err != nil:
			orders = seen
		}
		if orders != seen {
			seen = orders
			j.requestStop(spool.StopRequest{Orders: orders})
		} else {
			sleep.For(ctx, min(max(j.LeaseTime/10, firstBackoff), time.Second)-time.Since(asked))
		}
	}
}

// delivery returns the context for talking to the server about a job. It ends when the worker is
// shutting down, the job's work is over, and the server has been silent for flushTime.
func (j *job) delivery(over <-chan struct{}) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(j.worker.alive)
	go func() {
		defer cancel()
		for _, event := range []<-chan struct{}{j.worker.draining.Done(), over} {
			select {
			case <-event:
			case <-ctx.Done():
			}
		}
		// A server that answers heartbeats but fails the delivery must not hold the worker for ever either.
		for end := time.Now().Add(transferTimeout); sleep.For(ctx, flushTime) && time.Now().Before(end); {
			j.mu.Lock()
			silent := time.Since(j.answered) > max(flushTime, j.LeaseTime/2)
			j.mu.Unlock()
			if silent {
				return
			}
		}
	}()
	return ctx, cancel
}

// begin does a job that has just been claimed.
func (j *job) begin() {
	j.log.Debug("claimed a job")
	if j.Kind == protocol.JobFetch && j.Fetch != nil {
		j.fetch()
		return
	}
	if j.Kind == protocol.JobReplay && j.Replay != nil {
		j.report(j.replay())
		return
	}
	if j.worker.roomForJobs() != nil {
		// The disk has filled while the claim was held. An approved plan should wait for room, and not fail.
		j.report(run.Result{Outcome: run.Abandoned, Message: "The worker's disk is full."})
		return
	}
	s, err := j.makeSpool()
	if err == nil {
		err = j.start(j.wanted)
		if refused(err) {
			j.log.Info("the job is no longer wanted", "reason", err)
			j.returnCode()
			j.removeSpool(s)
			return
		}
	}
	if err == nil {
		var exited <-chan string
		exited, err = j.startRunner(s)
		if err == nil {
			j.relay(s, func() string {
				defer j.returnCode()
				return <-exited
			})
			return
		}
	}
	j.returnCode()
	j.removeSpool(s)
	result := run.Result{Outcome: run.Failed, Message: err.Error(), Terminal: fault.Is(err, fault.TooLarge)}
	if j.wanted.Err() != nil {
		result = j.stopped()
	} else if !fault.Is(err, fault.LeaseLost) {
		j.log.Error("cannot begin a job", "error", err)
	}
	j.report(result)
}

func (j *job) start(ctx context.Context) error {
	return j.worker.retry(ctx, "start a job", callTimeout, j.lease.Start)
}

// report ends a job that has no spool.
func (j *job) report(result run.Result) {
	ctx, cancel := j.delivery(j.worker.draining.Done())
	defer cancel()
	if err := j.finish(ctx, result); err != nil {
		j.log.Info("the result of a job was not taken", "reason", err)
	}
}

func (j *job) finish(ctx context.Context, result run.Result) error {
	return j.worker.retry(ctx, "report a result", transferTimeout, func(ctx context.Context) error {
		return j.lease.Finish(ctx, result)
	})
}

// makeSpool writes the job and its inputs to disk. It returns the spool, if it made one, beside any error.
func (j *job) makeSpool() (*spool.Spool, error) {
	if j.Run == nil || !filepath.IsLocal(j.ID) || filepath.Base(j.ID) != j.ID {
		return nil, fmt.Errorf("this worker cannot do job %q of kind %q; upgrade it", j.ID, j.Kind)
	}
	settings := j.worker.settings
	settings.ServerURL = cmp.Or(j.worker.ServerURL, j.worker.Client.CurrentURL())
	s, err := spool.Create(filepath.Join(j.worker.spoolRoot(), j.ID), j.Job, settings)
	if err != nil {
		return nil, err
	}
	j.attach(s)
	var inputs []protocol.Artifact
	if j.Kind == protocol.JobApply {
		inputs = append(inputs, protocol.PlanArchive)
	}
	if j.Run.HasWrittenFiles {
		inputs = append(inputs, protocol.WrittenFiles)
	}
	if j.Run.HasState && j.Kind != protocol.JobApply {
		inputs = append(inputs, protocol.State)
	}
	for _, name := range inputs {
		if err := j.download(name, s.Input(name)); err != nil {
			return s, err
		}
	}
	return s, j.lendCode(s)
}

func (j *job) removeSpool(s *spool.Spool) {
	j.attach(nil)
	if s == nil {
		return
	}
	if err := s.Remove(); err != nil {
		j.log.Error("cannot remove a spool", "error", err)
	}
}

// adopt takes up a job whose spool an earlier worker left.
func (j *job) adopt(s *spool.Spool) {
	j.attach(s)
	j.relay(s, func() string { return "" })
}
