package protocol

import "cmp"

// PresentName returns the current name of the job's workspace, for the commands that messages suggest.
func (j RunJob) PresentName() string { return cmp.Or(j.RenamedTo, j.WorkspaceName) }
