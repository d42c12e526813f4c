package replay

import (
	"cmp"
	"context"
	"slices"

	"furrow/internal/worker/trace"
)

// parallelism is the engines' default.
const parallelism = 10

// inOrder sends calls in parallel, but none before those that had finished when it was recorded.
// It stops at the first Miss, and returns once no call is under way.
func inOrder(ctx context.Context, calls []trace.Call, send func(context.Context, trace.Call) *Miss) *Miss {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	waiting := make([]int, len(calls))
	for i := range waiting {
		waiting[i] = i
	}
	slices.SortStableFunc(waiting, func(a, b int) int { return cmp.Compare(calls[a].After, calls[b].After) })

	type outcome struct {
		call int
		miss *Miss
	}
	outcomes := make(chan outcome, parallelism)
	done := make([]bool, len(calls))
	var first *Miss
	// All of calls[:settled] are done. The next is always ready, since no call waits for a later one.
	for settled, running := 0, 0; ; running-- {
		for ; first == nil && running < parallelism && len(waiting) > 0 && calls[waiting[0]].After <= settled; running++ {
			i := waiting[0]
			waiting = waiting[1:]
			go func() { outcomes <- outcome{i, send(ctx, calls[i])} }()
		}
		if running == 0 {
			return first
		}
		o := <-outcomes
		if o.miss != nil && first == nil {
			first = o.miss
			cancel()
		}
		for done[o.call] = true; settled < len(calls) && done[settled]; {
			settled++
		}
	}
}
