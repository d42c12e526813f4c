package gate

import "furrow/internal/core/run"

// leftUpload stops a plan that has changes only because a Repository now gives the workspace the same files.
func (f Snapshot) leftUpload() *run.Gate {
	if !f.Workspace.LeftUpload || !f.Run.Converges() || !f.changes() {
		return nil
	}
	return wait(NowFollowed,
		"A Repository now gives this workspace the files that were uploaded before, and yet the plan has changes. "+
			"The module now sees the whole repository, under another absolute path, with the files that an upload leaves out.",
		"To keep things as they are, make the module independent of that, and merge.")
}

// prunedByCommit stops the destroy of a workspace whose document a commit has removed.
func (f Snapshot) prunedByCommit() *run.Gate {
	deletion := f.Workspace.Deletion
	if deletion == nil || !deletion.Gated || deletion.PrunedBy == "" || f.Run.Operation != run.OpTeardown || !f.changes() {
		return nil
	}
	return wait(PrunedByCommit,
		"A commit of Repository "+deletion.PrunedBy+" no longer declares this workspace.",
		"To keep it, merge its document again, which calls the delete off.")
}
