package workspace

import (
	"cmp"

	"furrow/internal/core/fault"
)

// Execution says where the stock CLI's plans and applies happen.
type Execution string

// The execution modes. A local workspace keeps state and a lock, and has no runs.
const (
	RemoteExecution Execution = "remote"
	LocalExecution  Execution = "local"
	// AgentExecution is HCP's word for remote execution in a pool. It is never stored.
	AgentExecution Execution = "agent"
)

// Local reports whether plans and applies happen on users' own machines.
func (w *Workspace) Local() bool {
	return cmp.Or(w.Spec.Execution, w.Settings.Execution) == LocalExecution && !w.Spec.Declared()
}

// LocalError returns the refusal of a run in a local workspace, or nil for any other.
func (w *Workspace) LocalError() error {
	if !w.Local() {
		return nil
	}
	return fault.New(fault.Forbidden,
		"workspace %s is in local execution mode, so Furrow runs nothing for it; "+
			"use tofu or terraform on your own machine, or set its execution mode to remote",
		w.Name)
}

// Execution returns the mode as HCP's clients know it.
func (w *Workspace) Execution() Execution {
	switch {
	case w.Local():
		return LocalExecution
	case w.WantedPool() != "":
		return AgentExecution
	}
	return RemoteExecution
}

// SetExecution changes the mode and the pool, unless the spec says otherwise. Either may be empty, to keep it.
func (w *Workspace) SetExecution(mode Execution, poolID string) error {
	mode = cmp.Or(mode, w.Execution())
	if mode == AgentExecution && w.Spec.Pool == "" {
		poolID = cmp.Or(poolID, w.Settings.PoolID)
	}
	switch err := fault.OneOf(mode, RemoteExecution, LocalExecution, AgentExecution); {
	case err != nil:
		return err
	case w.Spec.Pool != "" && (mode != w.Execution() || cmp.Or(poolID, w.PoolID) != w.PoolID):
		return fault.New(fault.Invalid,
			"spec.pool in the document of workspace %s is %s; change it there, and run `furrow apply`", w.Name, w.Spec.Pool)
	case w.Spec.Pool != "":
		return nil
	case (mode == AgentExecution) != (poolID != ""):
		return fault.New(fault.Invalid, "give execution-mode agent and agent-pool-id together, or neither")
	case mode == AgentExecution:
		mode = RemoteExecution
	}
	if w.Spec.Execution != "" && mode != w.Spec.Execution {
		return fault.New(fault.Invalid,
			"spec.execution in the document of workspace %s is %s; change it there, and run `furrow apply`", w.Name,
			w.Spec.Execution)
	}
	if field := w.Spec.needsRuns(); mode == LocalExecution && field != "" {
		return fault.New(fault.Invalid,
			"workspace %s has spec.%s in its document, which local execution would ignore; remove that first", w.Name, field)
	}
	w.Settings.Execution = mode
	w.Settings.PoolID = poolID
	return nil
}

// CheckExecution returns an error if the API has made the workspace local, and its spec now needs runs.
func (w *Workspace) CheckExecution() error {
	if field := w.Spec.needsRuns(); w.Local() && field != "" {
		return fault.New(fault.Invalid,
			"workspace %s is in local execution mode, which would ignore %s; add `execution: remote`, or remove it",
			w.Name, field)
	}
	return nil
}

// needsRuns names a field of the spec that has its effect only in a run on a worker, or returns "".
func (s Spec) needsRuns() string {
	for _, field := range []struct {
		name  string
		given bool
	}{
		{"source", s.Source != ""}, {"module", s.Module != ""}, {"files", len(s.Files) > 0},
		{"vars", len(s.Vars) > 0}, {"varFiles", len(s.VarFiles) > 0}, {"textVars", len(s.TextVars) > 0},
		{"varsFrom", len(s.VarsFrom) > 0},
		{"profiles", len(s.Profiles) > 0}, {"sync", s.Sync.On()},
		{"policy", s.WithDefaults().Policy != FullControl}, {"timeout", s.Timeout != ""}, {"pool", s.Pool != ""},
		// The stock CLI gets the hosted state, whatever place these name.
		{"stateKey", s.StateKey != ""}, {"stateID", s.StateID != ""}, {"backend", s.Backend == ProfileBackend},
	} {
		if field.given {
			return field.name
		}
	}
	return ""
}

func (s Spec) validateExecution(problems *fault.Problems) {
	problems.Check(fault.OneOf(s.Execution, RemoteExecution, LocalExecution), "execution")
	if field := s.needsRuns(); s.Execution == LocalExecution && field != "" {
		problems.Add("local execution would ignore this; remove one of the two", field)
	}
	if s.ShareState != nil {
		problems.Nest(s.ShareState.Validate(), "shareState")
	}
}
