package worker

import (
	"context"
	"fmt"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/worker/checkout"
)

// replay checks whether the providers still give a trace's answers.
// It changes nothing, so it needs no runner, no spool and no call of Start.
func (j *job) replay() run.Result {
	result := run.Result{Outcome: run.Succeeded}
	if !j.worker.Gateway {
		result.Miss = &run.Miss{
			Reason: run.GatewayOff,
			Detail: fmt.Sprintf("worker %s runs with --gateway=false", j.worker.Name),
		}
		return result
	}
	stored, err := j.storedTrace()
	if err != nil {
		result.Miss = &run.Miss{Reason: run.ReplayFailed, Detail: fmt.Sprintf("download the trace: %v", err)}
	} else if miss := j.worker.replayer.Replay(j.wanted, j.Replay, stored, j.replayCode); miss != nil {
		result.Miss = &miss.Miss
		result.Throttled = miss.Throttled
	}
	if result.Miss != nil && j.wanted.Err() != nil {
		return j.stopped()
	}
	return result
}

func (j *job) replayCode(ctx context.Context) (*checkout.Checkout, error) {
	return j.takeCheckout(ctx, protocol.Configuration)
}

func (j *job) storedTrace() (stored []byte, err error) {
	if j.Replay.Trace != nil {
		return j.Replay.Trace, nil
	}
	err = j.worker.retry(j.wanted, "download a trace", transferTimeout, func(ctx context.Context) (err error) {
		stored, err = j.lease.Download(ctx, protocol.Trace)
		return err
	})
	return stored, err
}
