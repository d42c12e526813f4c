package protocol

// Watch lists what a change affects, so that a client can tell when the change has been applied everywhere.
type Watch struct {
	Users      []string    `json:"users,omitempty" doc:"The declared workspaces that use a Secret or Profile of the change."`
	Downstream []Dependent `json:"downstream,omitempty" doc:"The declared workspaces that its outputs may flow to."`
	Marks      []Mark      `json:"marks,omitempty" doc:"Pass these when asking for progress."`
}

// Dependent is a downstream workspace. A change affects it only if the upstream outputs that it uses get new values.
type Dependent struct {
	Name string `json:"name"`
	Flow string `json:"flow,omitempty" doc:"Stands for the outputs that it used before the change."`
}

// Mark identifies a version of a document by a digest of the fields that decide what is deployed.
type Mark struct {
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	Digest string `json:"digest"`
}
