package protocol

// Watch says what a change concerns, so that a client can tell when that change is live.
type Watch struct {
	Users      []string    `json:"users,omitempty" doc:"The declared workspaces that use a Secret or Profile of the change."`
	Downstream []Dependent `json:"downstream,omitempty" doc:"The declared workspaces that its outputs may flow to."`
	Marks      []Mark      `json:"marks,omitempty" doc:"Pass these when asking for progress."`
}

// Dependent is a workspace that a change affects only if its flow comes to differ.
type Dependent struct {
	Name string `json:"name"`
	Flow string `json:"flow,omitempty" doc:"Stands for the outputs that it used before the change."`
}

// Mark stands for what a document said at one time, as far as that decides what is deployed.
type Mark struct {
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	Digest string `json:"digest"`
}
