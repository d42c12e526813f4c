package workspace

import "furrow/internal/core/fault"

// Policy says which events may change a workspace's infrastructure.
type Policy string

// The policies, strongest first.
const (
	FullControl Policy = "full-control"
	ApplyOnly   Policy = "apply"
	CreateOnly  Policy = "create-only"
	Observe     Policy = "observe"
)

func (p Policy) canonical() Policy {
	switch p {
	case "create-update-only":
		return ApplyOnly
	case "observe-only":
		return Observe
	}
	return p
}

func (p Policy) validate() error {
	return fault.OneOf(p.canonical(), FullControl, ApplyOnly, CreateOnly, Observe)
}

// strength orders policies. Neither create-only nor observe may change what exists, so they tie.
func (p Policy) strength() int {
	switch p.canonical() {
	case FullControl:
		return 2
	case ApplyOnly:
		return 1
	}
	return 0
}

// Updates reports whether the policy lets applied infrastructure be changed.
func (p Policy) Updates() bool { return p.strength() > 0 }

// Refusal says that the policy forbids an operation, and which policies would allow it.
func (p Policy) Refusal(operation, allowedBy string) string {
	return "Operation " + operation + " not allowed by policy `" + string(p) +
		"`, to allow this operation,\n\nswitch to one of the following policies: `" + allowedBy + "`"
}

// Approval says which plans wait for a person.
type Approval string

// The approval rules.
const (
	ApproveAuto        Approval = "auto"
	ApproveDestructive Approval = "destructive"
	ApproveManual      Approval = "manual"
	// ApproveReviewed is ApproveManual, but for a plan that matches the preview of an approved pull request.
	ApproveReviewed Approval = "reviewed"
)
