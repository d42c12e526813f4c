package workspace

import "time"

// RunTrigger queues a run in a workspace after each apply in its source.
type RunTrigger struct {
	ID                        string
	WorkspaceID, SourceID     string
	WorkspaceName, SourceName string
	CreatedAt                 time.Time
}
