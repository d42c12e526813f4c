package control

import "furrow/internal/server/store"

// ErrCommitUnknown means that a use case's change may or may not have been made.
var ErrCommitUnknown = store.ErrCommitUnknown
