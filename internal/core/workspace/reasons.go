package workspace

// Reason is the cause of a status or a condition in one word. Programs read it, so a value never changes.
// A plan that waits at a gate has the gate's reason, which is not listed here.
type Reason string

// The reasons of a workspace that is ready.
const (
	ReasonApplied        Reason = "Applied"
	ReasonObserved       Reason = "Observed"
	ReasonCLIDriven      Reason = "CLIDriven"
	ReasonLocalExecution Reason = "LocalExecution"
)

// The reasons of one that works or waits.
const (
	ReasonRunning              Reason = "Running"
	ReasonFetching             Reason = "Fetching"
	ReasonNoWorker             Reason = "NoWorker"
	ReasonInputsChanging       Reason = "InputsChanging"
	ReasonPaused               Reason = "Paused"
	ReasonLocked               Reason = "Locked"
	ReasonStateLocked          Reason = "StateLocked"
	ReasonHeld                 Reason = "Held"
	ReasonNeedsApproval        Reason = "NeedsApproval"
	ReasonNeedsOverride        Reason = "NeedsOverride"
	ReasonWaitingForTask       Reason = "WaitingForTask"
	ReasonWaitingForUpstream   Reason = "WaitingForUpstream"
	ReasonWaitingForDependents Reason = "WaitingForDependents"
	ReasonBlockedByDependent   Reason = "BlockedByDependent"
)

// The reasons of one whose inputs cannot be worked out or used.
const (
	ReasonMissingBackend  Reason = "MissingBackend"
	ReasonMissingOutput   Reason = "MissingOutput"
	ReasonMissingPool     Reason = "MissingPool"
	ReasonMissingProfile  Reason = "MissingProfile"
	ReasonMissingSecret   Reason = "MissingSecret"
	ReasonSensitiveOutput Reason = "SensitiveOutput"
	ReasonOutputsRevoked  Reason = "OutputsRevoked"
	ReasonInvalidBackend  Reason = "InvalidBackend"
	ReasonInvalidSecret   Reason = "InvalidSecret"
	ReasonInvalidVariable Reason = "InvalidVariable"
	ReasonNotInterpolable Reason = "NotInterpolable"
	ReasonFetchFailed     Reason = "FetchFailed"
	ReasonPoolRefused     Reason = "PoolRefused"
	ReasonPolicyRefused   Reason = "PolicyRefused"
	ReasonStateMoved      Reason = "StateMoved"
	ReasonStateShared     Reason = "StateShared"
)

// The reasons of one that has failed.
const (
	ReasonPlanFailed        Reason = "PlanFailed"
	ReasonApplyFailed       Reason = "ApplyFailed"
	ReasonScriptFailed      Reason = "ScriptFailed"
	ReasonTransientError    Reason = "TransientError"
	ReasonTerminalError     Reason = "TerminalError"
	ReasonTooManyAttempts   Reason = "TooManyAttempts"
	ReasonDeclined          Reason = "Declined"
	ReasonDenied            Reason = "Denied"
	ReasonDestroyFailed     Reason = "DestroyFailed"
	ReasonDestroyIncomplete Reason = "DestroyIncomplete"
	ReasonDamaged           Reason = "Damaged"
)

// The reasons that come from checks and repairs.
const (
	ReasonNoDrift           Reason = "NoDrift"
	ReasonDrifted           Reason = "Drifted"
	ReasonAssertionFailed   Reason = "AssertionFailed"
	ReasonCheckFailed       Reason = "CheckFailed"
	ReasonCheckOverdue      Reason = "CheckOverdue"
	ReasonNotChecked        Reason = "NotChecked"
	ReasonNotChecking       Reason = "NotChecking"
	ReasonChangedSinceCheck Reason = "ChangedSinceCheck"
	ReasonRepairFailed      Reason = "RepairFailed"
	ReasonRepairStopped     Reason = "RepairStopped"
)
