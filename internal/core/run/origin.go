package run

import (
	"encoding/json"
	"fmt"
)

// Origin is who started a run.
type Origin string

// The origins. A new one needs nothing but its constant: it is also the Trigger of its plans.
const (
	// FromCLI is a plan or apply of the stock CLI, which follows the run and draws its log.
	FromCLI Origin = "cli"
	// FromAPI is any other request of a person or a program.
	FromAPI Origin = "api"
	// FromRunTrigger follows an apply in another workspace.
	FromRunTrigger Origin = "run-trigger"
	// FromReconciler is Furrow itself.
	FromReconciler Origin = "reconciler"
)

// Operation is what a run does.
type Operation string

// The operations.
const (
	// OpDeploy plans a configuration. The run's Mode says whether the plan may be applied.
	OpDeploy Operation = "deploy"
	// OpTeardown destroys the resources of a workspace that is being deleted.
	OpTeardown Operation = "delete"
	// OpCheck looks for drift, and OpRepair undoes it by applying the last apply's inputs again.
	OpCheck  Operation = "check"
	OpRepair Operation = "repair"
	// OpMigrate moves the state to another backend.
	OpMigrate Operation = "migrate"
	// OpQuery is `terraform query`. It changes nothing, and so runs as a speculative plan does.
	OpQuery Operation = "query"
	// OpTest is `terraform test`. It makes real resources, and so runs as an apply does:
	// once, or its workspace is held.
	OpTest Operation = "test"
)

// Managed reports whether reconciling started the run, and so decides what becomes of it.
func (r *Run) Managed() bool { return r.Origin == FromReconciler }

// Converges reports whether reconciling started the run in order to reach the workspace's spec.
func (r *Run) Converges() bool { return r.Managed() && r.Operation == OpDeploy }

// TearingDown reports whether the run is destroying the resources of a workspace that is being deleted.
func (r *Run) TearingDown() bool { return r.Operation == OpTeardown && r.Status == Applying }

// Trigger is one word for a run's origin and operation, which users, policies and metrics see, and which is stored.
// Rules read the Origin or the Operation.
type Trigger string

// The triggers.
const (
	ByCLI        = Trigger(FromCLI)
	ByAPI        = Trigger(FromAPI)
	ByRunTrigger = Trigger(FromRunTrigger)
	BySpec       = Trigger("spec")
	ByDelete     = Trigger(OpTeardown)
	ByCheck      = Trigger(OpCheck)
	ByRepair     = Trigger(OpRepair)
	ByMigrate    = Trigger(OpMigrate)
	ByQuery      = Trigger(OpQuery)
	ByTest       = Trigger(OpTest)
)

// Trigger names a deploy by its origin, and any other run by its operation.
func (r *Run) Trigger() Trigger {
	switch {
	case r.Converges():
		return BySpec
	case r.Operation == OpDeploy:
		return Trigger(r.Origin)
	}
	return Trigger(r.Operation)
}

// Operation returns what a run with the trigger does.
func (t Trigger) Operation() Operation {
	switch t {
	case ByDelete, ByCheck, ByRepair, ByMigrate, ByQuery, ByTest:
		return Operation(t)
	}
	return OpDeploy
}

// UsualOrigin returns who started a run with the trigger, unless its record names another origin.
func (t Trigger) UsualOrigin() Origin {
	switch t {
	case BySpec, ByDelete, ByCheck, ByRepair:
		return FromReconciler
	case ByMigrate, ByQuery, ByTest:
		return FromAPI
	}
	return Origin(t)
}

// plainRun is a Run without its methods, so that encoding it does not recurse.
type plainRun Run

// storedRun is the stored format of a Run.
type storedRun struct {
	plainRun
	Trigger Trigger `json:"trigger"`
	// UnusualOrigin is set if the trigger implies another.
	UnusualOrigin Origin `json:"origin,omitempty"`
	// InputsHash is the Fingerprint of a managed run, and the UpstreamValuesHash of any other.
	InputsHash string `json:"fingerprint,omitempty"`
}

// MarshalJSON writes the stored format.
func (r Run) MarshalJSON() ([]byte, error) {
	stored := storedRun{plainRun: plainRun(r), Trigger: r.Trigger(), InputsHash: r.UpstreamValuesHash}
	if r.Managed() {
		stored.InputsHash = r.Fingerprint
	}
	if r.Origin != stored.Trigger.UsualOrigin() {
		stored.UnusualOrigin = r.Origin
	}
	data, err := json.Marshal(stored)
	if err != nil {
		return nil, fmt.Errorf("encode run %s: %w", r.ID, err)
	}
	return data, nil
}

// UnmarshalJSON reads the stored format.
func (r *Run) UnmarshalJSON(data []byte) error {
	var stored storedRun
	if err := json.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("decode a run: %w", err)
	}
	*r = Run(stored.plainRun)
	r.Operation = stored.Trigger.Operation()
	r.Origin = stored.Trigger.UsualOrigin()
	if stored.UnusualOrigin != "" {
		r.Origin = stored.UnusualOrigin
	}
	if r.Managed() {
		r.Fingerprint = stored.InputsHash
	} else {
		r.UpstreamValuesHash = stored.InputsHash
	}
	return nil
}
