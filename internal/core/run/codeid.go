package run

import "maps"

// CodeID names a workspace's code, which is the files that it reads. Copies of a source that differ only in other
// files have one CodeID, made from the first of those copies.
type CodeID struct {
	Archive  string `json:"archive,omitempty"`
	Revision string `json:"revision,omitempty"`
	// Serial tells apart two codes that began with the same copy.
	Serial int `json:"serial,omitempty"`
}

// CodeID returns the name of the code that the inputs hold.
func (in Inputs) CodeID() CodeID {
	if in.Identity == (CodeID{}) {
		return CodeID{Archive: in.Archive, Revision: in.Revision}
	}
	return in.Identity
}

// SameOwnCode reports whether two inputs of one workspace have the same code. Their variables may differ, and so may
// the files of their archives that the workspace does not read.
func (in Inputs) SameOwnCode(other Inputs) bool {
	sameFiles := in.Archive == other.Archive || in.CodeID() == other.CodeID()
	return sameFiles && in.Subdir == other.Subdir && maps.Equal(in.Files, other.Files)
}
