//go:build unix

package cli

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"furrow/internal/sleep"
)

// releaseWhenIdle gives memory back whenever work has left garbage and then stopped. Go would keep it for minutes.
func releaseWhenIdle(ctx context.Context) {
	const every, quiet, worthwhile = 1500 * time.Millisecond, 256 << 10, 4 << 20
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var before, released uint64
	for ; ctx.Err() == nil; sleep.For(ctx, every) {
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if now-before < quiet && now-released > worthwhile {
			debug.FreeOSMemory()
			released = now
		}
		before = now
	}
}
