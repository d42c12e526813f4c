//go:build unix

package daemon

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"furrow/internal/sleep"
)

// paceCollector spends memory to save CPU while the server is busy, and gives it back when work has stopped.
// Go alone would collect a small heap many times a second, and then keep its garbage for minutes.
func paceCollector(ctx context.Context) {
	// This counts as heap, but is never touched, and so takes no memory.
	defer runtime.KeepAlive(make([]byte, 32<<20))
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
