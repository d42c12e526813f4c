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

const (
	// headroom is how much more a small heap may grow between collections than GOGC alone allows.
	headroom = 32 << 20
	// smallestHeap is the minimum heap size that Go's collector assumes when it sets its goal.
	smallestHeap = 4 << 20
)

// paceCollector spends memory to save CPU while the server is busy, and gives it back when work has stopped.
// Go alone would collect a small heap many times a second, and then keep its garbage for minutes.
func paceCollector(ctx context.Context) {
	// The operator's GOGC is the base. It is negative if collection is off.
	base := int(readMetric("/gc/gogc:percent"))
	if base > 0 {
		keepHeadroom(base)
	}
	const every, quiet, worthwhile = 1500 * time.Millisecond, 256 << 10, 4 << 20
	var before, released uint64
	for ; ctx.Err() == nil; sleep.For(ctx, every) {
		now := readMetric("/gc/heap/allocs:bytes")
		if now-before < quiet && now-released > worthwhile {
			// Collect twice, because what a sync.Pool holds, such as compressors' tables, survives the first
			// collection.
			runtime.GC()
			debug.FreeOSMemory()
			released = now
		}
		before = now
	}
}

// keepHeadroom sets the collector's percentage now, and again after every collection. A fixed percentage that suits a
// small heap would let a large heap grow to many times its size.
func keepHeadroom(base int) {
	live := max(readMetric("/gc/heap/live:bytes"), smallestHeap)
	debug.SetGCPercent(base + int(uint64(base)*headroom/live))
	runtime.AddCleanup(new(*int), keepHeadroom, base)
}

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
