package usecase

import (
	"context"
	"time"
)

// StopWaiting ends every long poll at once, including those that begin later.
func (env *Env) StopWaiting() { env.close() }

const (
	// LongPoll is how long a long poll waits, which is well within what proxies allow.
	LongPoll = 20 * time.Second
	// PollEvery is how often a waiter looks again, to find commits whose notification was lost.
	PollEvery = time.Second
)

// Await calls try at once, and again after each commit on the topic, until it is done or the time is up.
func (env *Env) Await(ctx context.Context, topic string, limit time.Duration, try func() (done bool, err error)) error {
	wake, stop := env.Store.Watch(topic)
	defer stop()
	return env.AwaitOn(ctx, wake, limit, try)
}

// AwaitOn is Await for a caller that has its own source of wake-ups.
func (env *Env) AwaitOn(
	ctx context.Context, wake <-chan struct{}, limit time.Duration, try func() (done bool, err error),
) error {
	deadline := time.After(limit)
	for {
		if done, err := try(); done || err != nil || limit <= 0 {
			return err
		}
		select {
		case <-wake:
		case <-time.After(PollEvery):
		case <-deadline:
			return nil
		case <-env.closing.Done():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
