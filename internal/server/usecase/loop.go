package usecase

import (
	"context"
	"time"

	"furrow/internal/sleep"
)

// Loop repeats a step after the pause that it asks for, or sooner on a commit to the topic.
func (env *Env) Loop(ctx context.Context, topic string, step func(context.Context) (time.Duration, error)) {
	wake, stop := env.Store.Watch(topic)
	defer stop()
	for ctx.Err() == nil {
		wait, err := step(ctx)
		if err != nil && ctx.Err() == nil {
			env.Log.Error("background work failed", "work", topic, "error", err)
			sleep.For(ctx, PollEvery)
		}
		select {
		case <-wake:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
