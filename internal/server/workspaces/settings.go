package workspaces

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
	"furrow/internal/core/workspace"
	"furrow/internal/server/authz"
	"furrow/internal/server/inputs"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/policies"
	"furrow/internal/server/store"
	"furrow/internal/server/views"
)

// maxDescription bounds, in bytes, each of the texts that describe a workspace.
const maxDescription = 4096

// SettingsChange has the settings of a workspace that are to be set. A nil or empty field changes nothing.
type SettingsChange struct {
	// Binary is the CLI that sent the request, if a CLI did. The first such CLI becomes the workspace's engine.
	Binary           engine.Binary
	Name             *string
	ProjectID        string
	EngineVersion    *string
	WorkingDirectory *string
	Execution        workspace.Execution
	// PoolID goes with workspace.AgentExecution.
	PoolID             string
	AutoApply          *bool
	AutoApplyTriggered *bool
	AllowDestroy       *bool
	StructuredLogs     *bool
	// ShareWithOrganization and ShareWithProject each turn that audience on or off.
	ShareWithOrganization, ShareWithProject *bool
	Description, SourceName, SourceURL      *string
	Tags                                    workspace.TagChange
}

// ErrTwoAudiences refuses to share a state with both its project and its organization. Clients match its words.
var ErrTwoAudiences error = &fault.Error{
	Code:    fault.Invalid,
	Message: "Project remote state cannot be enabled when global remote state sharing is enabled",
}

// applyTo changes all but the project and the tags, and returns the names of the settings that differ.
func (change SettingsChange) applyTo(ws *workspace.Workspace) (changed []string, err error) {
	if change.Name != nil && *change.Name != ws.Name {
		return nil, fault.New(fault.Invalid,
			"a workspace cannot be renamed here; apply a document that has the new name, and the old one in spec.renamedFrom")
	}
	version := ptr.Deref(change.EngineVersion, "")
	if ws.Spec.Declared() && version != "" && version != engine.Latest {
		return nil, fault.New(fault.Invalid,
			"workspace %s is declared, so this version would have no effect; "+
				"set spec.engine.version in its document, and run `furrow apply`",
			ws.Name)
	}
	set, was := &ws.Settings, ws.Settings
	set.Engine.Binary = cmp.Or(set.Engine.Binary, change.Binary)
	set.Engine.Version = ptr.Deref(change.EngineVersion, set.Engine.Version)
	set.WorkingDirectory = ptr.Deref(change.WorkingDirectory, set.WorkingDirectory)
	set.AutoApply = ptr.Deref(change.AutoApply, set.AutoApply)
	set.AutoApplyTriggered = ptr.Deref(change.AutoApplyTriggered, set.AutoApplyTriggered)
	set.NoDestroyPlans = !ptr.Deref(change.AllowDestroy, !set.NoDestroyPlans)
	set.TextLogs = !ptr.Deref(change.StructuredLogs, !set.TextLogs)
	set.Description = ptr.Deref(change.Description, set.Description)
	set.SourceName = ptr.Deref(change.SourceName, set.SourceName)
	set.SourceURL = ptr.Deref(change.SourceURL, set.SourceURL)
	if max(len(ptr.Deref(change.Description, "")), len(set.SourceName), len(set.SourceURL)) > maxDescription {
		return nil, fault.New(fault.Invalid,
			"a workspace's description, source name and source URL are each limited to %d bytes", maxDescription)
	}
	if change.Execution != "" || change.PoolID != "" {
		if err := ws.SetExecution(change.Execution, change.PoolID); err != nil {
			return nil, err
		}
	}
	if err := change.share(ws); err != nil {
		return nil, err
	}
	if err := set.Engine.Validate(); err != nil {
		return nil, err
	}
	if err := workspace.CheckSubdir(set.WorkingDirectory); err != nil {
		return nil, err
	}
	return changedSettings(was, *set), nil
}

// changedSettings names the settings that differ, for the audit log.
func changedSettings(was, set workspace.Settings) (changed []string) {
	note := func(name string, differs bool) {
		if differs {
			changed = append(changed, name)
		}
	}
	note("engine", set.Engine != was.Engine)
	note("working directory", set.WorkingDirectory != was.WorkingDirectory)
	note("execution mode "+string(set.Execution), set.Execution != was.Execution)
	note("pool "+cmp.Or(set.PoolID, "default"), set.PoolID != was.PoolID)
	note("auto-apply", set.AutoApply != was.AutoApply || set.AutoApplyTriggered != was.AutoApplyTriggered)
	note("destroy plans", set.NoDestroyPlans != was.NoDestroyPlans)
	note("structured output", set.TextLogs != was.TextLogs)
	note("state shared with "+cmp.Or(string(set.Audience), "listed workspaces"), set.Audience != was.Audience)
	note("description", set.Description != was.Description || set.SourceName != was.SourceName ||
		set.SourceURL != was.SourceURL)
	return changed
}

func (change SettingsChange) share(ws *workspace.Workspace) error {
	organization := ptr.Deref(change.ShareWithOrganization, ws.Audience() == workspace.WholeOrganization)
	project := ptr.Deref(change.ShareWithProject, ws.Audience() == workspace.WholeProject)
	var audience workspace.Audience
	switch {
	case organization && project:
		return ErrTwoAudiences
	case organization:
		audience = workspace.WholeOrganization
	case project:
		audience = workspace.WholeProject
	}
	return ws.Share(audience, ws.Settings.ConsumerIDs)
}

// UpdateWorkspace changes a workspace's settings.
func (s *Service) UpdateWorkspace(
	ctx context.Context, c access.Caller, ref authz.Ref, settings SettingsChange,
) (views.Workspace, error) {
	return s.changeWorkspace(ctx, c, access.Admin, ref, func(wtx *lifecycle.WorkspaceTx) error {
		before := *wtx.Workspace
		changed, err := settings.applyTo(wtx.Workspace)
		if err != nil {
			return err
		}
		if id := settings.ProjectID; id != "" && id != wtx.Workspace.ProjectID {
			if err := authz.MoveToProject(wtx.Tx, c, wtx.Workspace, id); err != nil {
				return err
			}
			wtx.Workspace.QuietEdits++
			changed = append(changed, "project "+id)
		}
		if err := checkPoolSetting(wtx.Tx, wtx.Workspace, settings); err != nil {
			return err
		}
		if err := retag(wtx, c, settings.Tags); err != nil {
			return err
		}
		if len(changed) == 0 {
			return nil
		}
		if err := policies.CheckEscape(wtx.Tx, c, &before, wtx.Workspace); err != nil {
			return err
		}
		if err := wtx.Audit(c, "workspace.update", "%s", strings.Join(changed, ", ")); err != nil {
			return err
		}
		return wtx.LoadInputs()
	})
}

// checkPoolSetting refuses an agent pool that does not admit the workspace, since its runs would never start.
func checkPoolSetting(tx *store.Tx, ws *workspace.Workspace, change SettingsChange) error {
	if change.PoolID == "" || ws.Spec.Pool != "" {
		return nil
	}
	p, err := inputs.WantedPool(tx, ws)
	if err != nil {
		return fmt.Errorf("find the pool: %w", err)
	}
	if p == nil || !p.Admits(ws.ID, ws.ProjectID) {
		return fault.New(fault.Invalid,
			"the organization has no agent pool %q that admits workspace %s; see `furrow pool list` and `furrow pool allow`",
			change.PoolID, ws.Name)
	}
	return nil
}
