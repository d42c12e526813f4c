package protocol

import "furrow/internal/core/applyset"

// DocumentOrigin says how one document of an apply was written.
type DocumentOrigin struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	applyset.Origin
	Blank bool `json:"blank,omitempty" doc:"The document ends before its spec says anything, so it may not empty a stored one."`
}

// Spared is the effect on a document that a prune would have deleted, but for a reason that a warning gives.
const Spared Effect = "spared"
