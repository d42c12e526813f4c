// Package gate decides which plans are more likely a mistake than a wish. Those wait for a person,
// whatever the workspace's approval says.
package gate

import (
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/core/shortlist"
	"furrow/internal/core/workspace"
)

// The reasons for which a plan waits.
const (
	ExistingState     = "ExistingState"
	AdoptedState      = "AdoptedState"
	ResourcesVanished = "ResourcesVanished"
	Restored          = "Restored"
	StateWentBack     = "StateWentBack"
	InputLost         = "InputLost"
	GuardWeakened     = "GuardWeakened"
	Upgraded          = "Upgraded"
	UndoesDrift       = "UndoesDrift"
	PrunedByCommit    = "PrunedByCommit"
	NowFollowed       = "NowFollowed"
)

// Snapshot is everything that the decision depends on.
type Snapshot struct {
	Workspace *workspace.Workspace
	// Sync may come from a profile.
	Sync *workspace.Sync
	// EngineNamed is false if the workspace has its engine only by default.
	EngineNamed bool
	Run         *run.Run
	Plan        run.Plan
	// Now holds the inputs of this plan, and Before the inputs of the last apply.
	Now, Before Inputs
	// Orphan is the deleted workspace of the same name that left resources behind, if there is one.
	Orphan *workspace.Workspace
	// WentBack names the upstreams whose state has returned to an older version.
	WentBack []string
}

// Inputs are a plan's inputs, with the evidence that its worker collected. The first release's workers collected none.
type Inputs struct {
	run.Inputs
	Evidence run.Evidence
}

// Judge returns every reason for which the plan must wait, the gravest first.
func Judge(f Snapshot) []run.Gate {
	var gates []run.Gate
	for _, judge := range []func() *run.Gate{
		f.renamedCopy, f.renamedOriginal, f.ruleEdited, f.prunedByCommit,
		f.existingState, f.engineSwitched, f.resourcesVanished, f.restored, f.stateWentBack, f.upstreamWentBack,
		f.adoptedState,
		f.inputLost, f.guardWeakened, f.leftUpload, f.upgraded, f.modulesUnknown, f.undoesDrift,
	} {
		if gate := judge(); gate != nil {
			gates = append(gates, *gate)
		}
	}
	return gates
}

func wait(reason, message, remedy string) *run.Gate {
	return &run.Gate{Reason: reason, Message: message, Remedy: remedy}
}

// command returns a furrow command that takes the workspace's name, as a message shows it.
func (f Snapshot) command(verb string, rest ...string) string {
	return "`" + strings.Join(append([]string{"furrow", verb, f.Workspace.Name}, rest...), " ") + "`"
}

// changes reports whether the plan does anything. The engine's exit code is not used, because it also counts a data
// source that is read during the apply.
func (f Snapshot) changes() bool { return len(f.Plan.Changes) > 0 }

// few names the first few of some things, and counts the rest.
func few(names []string) string { return shortlist.Join(names, 3) }
