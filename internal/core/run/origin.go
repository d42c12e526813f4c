package run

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
	// FromPreview plans a workspace as a proposed change would leave it.
	FromPreview Origin = "preview"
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
	ByPreview    = Trigger(FromPreview)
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

// Unplanned reports whether the run has only an apply phase, which applies no configuration to the workspace.
func (r *Run) Unplanned() bool { return r.Operation == OpMigrate || r.Operation == OpTest }
