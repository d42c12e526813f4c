// Package lifecycle locks a workspace, decides what it does next, and commits the result. It is the only writer of
// workspaces and runs.
//
// A use case calls Change, and gets a WorkspaceTx. It changes the workspace and its runs in memory, and begins a run
// with StartRun. Each transition records what the database must do about it (see run.Unsaved). When the use case
// returns, the workspace is reconciled, and WorkspaceTx.save carries out all that was recorded.
package lifecycle
