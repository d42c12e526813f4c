package protocol

// Reads says which files of a source count as a workspace's code, and why. A change to any other starts no run.
type Reads struct {
	Everything string   `json:"everything,omitempty" doc:"Why every file counts, if that is so."`
	Plans      []string `json:"plans,omitempty" doc:"What its plans read, from the top of the source."`
	Applies    []string `json:"applies,omitempty" doc:"What only its applies have read, as a provisioner does."`
	Paths      []string `json:"paths,omitempty" doc:"The globs of spec.paths, from the root module."`
}
