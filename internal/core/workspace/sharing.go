package workspace

import (
	"fmt"
	"slices"
	"strconv"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
)

// Audience is a group of workspaces whose runs may read a state.
type Audience string

// The audiences. With none, only the workspaces that are listed may.
const (
	WholeProject      Audience = "project"
	WholeOrganization Audience = "organization"
)

// MaxConsumers is how many workspaces a state can be shared with one by one.
const MaxConsumers = 500

// Sharing says whose runs may read a workspace's state with terraform_remote_state.
type Sharing struct {
	With       Audience `json:"with,omitempty" doc:"project or organization: every workspace in it."`
	Workspaces []string `json:"workspaces,omitempty" doc:"Or else these workspaces, by name."`
}

// Validate returns everything wrong with s.
func (s Sharing) Validate() (problems fault.Problems) {
	problems.Check(fault.OneOf(s.With, WholeProject, WholeOrganization), "with")
	if s.With != "" && len(s.Workspaces) > 0 {
		problems.Add("give with or workspaces, not both", "workspaces")
	}
	if len(s.Workspaces) > MaxConsumers {
		problems.Add(
			fmt.Sprintf("the limit is %d workspaces; share with the project or the organization", MaxConsumers),
			"workspaces",
		)
	}
	for i, name := range s.Workspaces {
		problems.Check(ident.CheckName(name), "workspaces", strconv.Itoa(i))
	}
	return problems
}

// Audience returns the group that the workspace shares its state with, if any. The spec wins over the settings.
func (w *Workspace) Audience() Audience {
	if declared := w.Spec.ShareState; declared != nil {
		return declared.With
	}
	return w.Settings.Audience
}

// SharesWith reports whether the runs of a workspace may read this one's state.
func (w *Workspace) SharesWith(consumer *Workspace) bool {
	switch audience := w.Audience(); {
	case consumer.OrgID != w.OrgID:
		return false
	case consumer.ID == w.ID || audience == WholeOrganization:
		return true
	case audience == WholeProject:
		return consumer.ProjectID == w.ProjectID
	case w.Spec.ShareState != nil:
		return slices.Contains(w.Spec.ShareState.Workspaces, consumer.Name)
	}
	return slices.Contains(w.Settings.ConsumerIDs, consumer.ID)
}

// Share sets the audience, and the workspaces that may read the state while there is none.
func (w *Workspace) Share(audience Audience, consumerIDs []string) error {
	consumerIDs = slices.Compact(slices.Sorted(slices.Values(consumerIDs)))
	switch {
	case w.Spec.ShareState != nil && (audience != w.Audience() || !slices.Equal(consumerIDs, w.Settings.ConsumerIDs)):
		return w.SharingIsDeclared()
	case w.Spec.ShareState != nil:
		return nil
	case len(consumerIDs) > MaxConsumers:
		return fault.New(fault.Invalid,
			"a state can be shared with at most %d workspaces one by one; share it with the project or the organization",
			MaxConsumers)
	}
	w.Settings.Audience = audience
	w.Settings.ConsumerIDs = consumerIDs
	return nil
}

// SharingIsDeclared returns a refusal to change the sharing if the spec sets it, or else nil.
func (w *Workspace) SharingIsDeclared() error {
	if w.Spec.ShareState == nil {
		return nil
	}
	return fault.New(fault.Invalid,
		"spec.shareState in the document of workspace %s says who may read its state; "+
			"change it there, and run `furrow apply`",
		w.Name)
}
