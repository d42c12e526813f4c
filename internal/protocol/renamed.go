package protocol

import "cmp"

// PresentName returns the name of the job's workspace, as the commands in a message must have it.
func (j RunJob) PresentName() string { return cmp.Or(j.RenamedTo, j.WorkspaceName) }
