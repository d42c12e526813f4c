package run

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/source"
)

// Inputs is a run's snapshot of everything but state that decides its result. It holds secrets.
type Inputs struct {
	// Archive is the digest of the configuration, a tar.gz.
	Archive string `json:"archive"`
	// Subdir is the root module's directory within the archive.
	Subdir string `json:"subdir,omitempty"`
	// Revision is the commit or object version that the archive was made from.
	Revision string `json:"revision,omitempty"`
	// Commit describes Revision, if that is a git commit.
	Commit Commit `json:"commit,omitzero"`
	// Identity stands for Archive and Revision in fingerprints, if it is set. Read it with CodeID.
	Identity CodeID `json:"identity,omitzero"`
	// Files are added to the root module's directory, by relative path.
	Files  map[string]string `json:"files,omitempty"`
	Engine engine.Choice     `json:"engine"`
	// Newer is, for a destroy, the workspace's code of today if that is other code. It is only read, for what it protects.
	Newer *Code `json:"newer,omitempty"`
	// Modules are the modules to use, if those of an earlier run are kept. After the plan, they are those that it used.
	Modules Modules `json:"modules,omitzero"`
	// Earlier is what init resolved for the last apply. It is nil once the run has been planned, and so in any run
	// that repeats another.
	Earlier *Resolved `json:"earlier,omitempty"`
	// LockFile, if set, is the dependency lock file to use: that of an earlier run.
	LockFile string                     `json:"lockFile,omitempty"`
	Vars     map[string]json.RawMessage `json:"vars,omitempty"`
	// VarFiles are paths relative to the root module. They are read in order, beneath Vars.
	VarFiles []string `json:"varFiles,omitempty"`
	// TypedDigits has a number reach a string variable as it was typed. It is false in the first release's
	// inputs, so that a check or repair of those goes on reading 1.10 as "1.1".
	TypedDigits bool `json:"typedDigits,omitempty"`
	// OwnVars names the variables that the workspace's document, or a variable stored on it, gives.
	OwnVars []string `json:"ownVars,omitempty"`
	Context Context  `json:"context,omitzero"`
	// TextVars are read as `-var NAME=TEXT` would be, by the type that the module declares.
	TextVars map[string]string `json:"textVars,omitempty"`
	// SecretVars names the variables that hold a Secret or a sensitive output.
	SecretVars []string          `json:"secretVars,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	// HasApplyEnv says that Profiles give the apply credentials of its own, so those in Env may only be able to read.
	HasApplyEnv bool `json:"hasApplyEnv,omitempty"`
	// Providers is HCL to add to the root module.
	Providers string         `json:"providers,omitempty"`
	Backend   backend.Target `json:"backend,omitzero"`
	// GitCredentials open the private modules that init installs. Of several for one repository, the first wins.
	GitCredentials []source.Access `json:"gitCredentials,omitempty"`
	// Secrets are the values to mask wherever the run's logs, plan or outputs are shown.
	Secrets []string `json:"secrets,omitempty"`
	// FormerSecrets are those of earlier applies that the state may still hold, and so a diff may show.
	FormerSecrets []string `json:"formerSecrets,omitempty"`
	// Hostname is what the stock CLI that uploaded the configuration called the server.
	Hostname string `json:"hostname,omitempty"`
	// Preview is set for a preview's run, which must be speculative.
	Preview *Preview `json:"preview,omitempty"`
	// Timeout bounds each phase.
	Timeout time.Duration `json:"timeout"`
}

// VariableNames returns the input variables to which the inputs themselves give a value, sorted.
func (in Inputs) VariableNames() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(in.Vars)), maps.Keys(in.TextVars))
	if in.Preview != nil {
		names = slices.AppendSeq(names, maps.Keys(in.Preview.Vars))
	}
	for name := range in.Env {
		if input, ok := strings.CutPrefix(name, InputPrefix); ok {
			names = append(names, input)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// SameCode reports whether two inputs have the same configuration and variables.
func (in Inputs) SameCode(other Inputs) bool {
	return in.Archive == other.Archive && in.Subdir == other.Subdir && maps.Equal(in.Files, other.Files) &&
		slices.Equal(in.VarFiles, other.VarFiles) && maps.Equal(in.TextVars, other.TextVars) &&
		maps.EqualFunc(in.Vars, other.Vars, slices.Equal)
}

// Fingerprinted returns the two parts of the inputs that a fingerprint covers. A change of either calls for a new run.
// Their JSON is what is hashed, so a field that is added must be left out of the JSON while it is empty.
func (in Inputs) Fingerprinted() (code, credentials Inputs) {
	id := in.CodeID()
	code = Inputs{
		Archive:  id.Archive,
		Subdir:   in.Subdir,
		Revision: id.Revision,
		Identity: CodeID{Serial: id.Serial},
		Files:    in.Files,
		Engine:   in.Engine,
		Vars:     in.Vars,
		TextVars: in.TextVars,
		VarFiles: in.VarFiles,
	}
	return code, Inputs{Env: in.Env, Providers: in.Providers, Backend: in.Backend.Declared()}
}

// ForReplay returns what a replay needs of a check's inputs: enough to start the providers, find the state and mask
// secrets. timeLimit is that of the workspace's checks.
func (in Inputs) ForReplay(timeLimit time.Duration) Inputs {
	return Inputs{
		Archive:  in.Archive,
		Revision: in.Revision,
		Env:      in.Env,
		Context:  in.Context,
		Backend:  in.Backend,
		Secrets:  slices.Concat(in.Secrets, in.FormerSecrets),
		Timeout:  min(in.Timeout, timeLimit),
	}
}

// Code is a root module within an archive, with the files that are added to it.
type Code struct {
	Archive string            `json:"archive"`
	Subdir  string            `json:"subdir,omitempty"`
	Files   map[string]string `json:"files,omitempty"`
}

// Code returns the module of the inputs.
func (in Inputs) Code() Code { return Code{Archive: in.Archive, Subdir: in.Subdir, Files: in.Files} }

// Equal reports whether two codes are the same.
func (c Code) Equal(other Code) bool {
	return c.Archive == other.Archive && c.Subdir == other.Subdir && maps.Equal(c.Files, other.Files)
}
