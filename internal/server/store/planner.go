package store

import (
	"slices"
	"strings"
)

// preferIndexes sets the planner's switches until the transaction ends. It is for the plans that a connection keeps.
// The queue is nearly empty whenever it is analysed, so they would read all of it, with every row that has died since,
// and so too when it is long. Before PostgreSQL 18, a query that has no index to use would then seem worth compiling.
//
// Every transaction that writes has them, since any may move the queue. One that reads has them only for the queue.
const preferIndexes = `set_config('enable_seqscan', 'off', TRUE), set_config('enable_bitmapscan', 'off', TRUE),
	set_config('jit', 'off', TRUE), set_config('max_parallel_workers_per_gather', '0', TRUE)`

// queueWords are in every query that reads jobs or timers.
var queueWords = []string{" jobs", " job_gates", " outbox", "due_at"}

func readsQueue(query string) bool {
	return slices.ContainsFunc(queueWords, func(word string) bool { return strings.Contains(query, word) })
}
