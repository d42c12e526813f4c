package trees

import (
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
)

// Output is the name of the archive that a run's job has put under an artifact's name.
// Retention keeps the archive while the run is open or its workspace needs it.
func Output(runID string, name protocol.Artifact) store.Value[string] {
	return store.Value[string](blob.Artifact(runID, name))
}
