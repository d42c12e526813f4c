package views

import (
	"strings"
	"time"

	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// FullDiskLife is how long a worker's report of a full disk counts. The worker repeats it every second.
const FullDiskLife = 4 * time.Second

// FullDisks names the workers of a pool that have no room for a job.
func FullDisks(env *usecase.Env, tx *store.Tx, poolID string) ([]string, error) {
	return tx.FullDisks(poolID, env.Now().Add(-FullDiskLife))
}

// explainFullDisks adds those workers to the message of a workspace that waits for their pool, and reports whether
// there are any.
func explainFullDisks(env *usecase.Env, tx *store.Tx, poolID string, message *string) (bool, error) {
	full, err := FullDisks(env, tx, poolID)
	if len(full) > 0 {
		*message += " The disk of worker " + strings.Join(full, ", ") + " is full, so it takes no jobs until there is room."
	}
	return len(full) > 0, err
}
