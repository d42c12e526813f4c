package policies

import (
	"fmt"
	"maps"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
)

const askToOverride = "ask an owner of the organization, or a team with the duty override-policies, to make this change"

// CheckEscape refuses a change by which a workspace would avoid a mandatory policy set or run task,
// unless the caller may override policies. A new workspace has nil for before.
func CheckEscape(tx *store.Tx, c access.Caller, before, after *workspace.Workspace) error {
	if MayOverride(c, after) || !mayEscape(before, after) {
		return nil
	}
	rules, err := tx.Rules(after.OrgID)
	if err != nil {
		return fmt.Errorf("read the rules: %w", err)
	}
	now, err := standingOf(tx, after)
	if err != nil {
		return err
	}
	var was *stage.Standing
	if before != nil {
		was, err = standingOf(tx, before)
		if err != nil {
			return err
		}
	}
	rule, escaped := stage.Escaped(was, *now, rules)
	if !escaped {
		return nil
	}
	noun := "policy set"
	if rule.RunTask != nil {
		noun = "run task"
	}
	how := "with these labels and this project"
	if now.Local {
		how = "in local execution mode"
	}
	return fault.New(fault.Forbidden,
		"%s, workspace %s would avoid the mandatory %s %s, and %s may not override policies; %s",
		how, after.Name, noun, rule.Name, c.Name, askToOverride)
}

// mayEscape reports whether a change could take a workspace out of a rule's scope, so that most changes need not read
// the rules. A rename cannot, since scopes follow it.
func mayEscape(before, after *workspace.Workspace) bool {
	if before == nil {
		return after.Local()
	}
	return before.Local() != after.Local() || before.ProjectID != after.ProjectID ||
		!maps.Equal(before.Labels, after.Labels)
}

func standingOf(tx *store.Tx, ws *workspace.Workspace) (*stage.Standing, error) {
	subject, err := inputs.RuleSubject(tx, ws)
	if err != nil {
		return nil, err
	}
	subject.Deleting = false
	return &stage.Standing{Subject: subject, Local: ws.Local()}, nil
}

// checkReattachment refuses to weaken a mandatory task that was imposed on the workspace. It reports whether next is
// voluntary, which lets the workspace's admins weaken it later. For a removal, next is the zero attachment.
func checkReattachment(c access.Caller, ws *workspace.Workspace, old, next stage.Attachment) (bool, error) {
	if MayOverride(c, ws) || c.Can(access.ManageRunTasks, access.Scope{Org: ws.OrgID}) {
		return false, nil
	}
	imposed := old.Enforcement == run.Mandatory && !old.Voluntary
	if imposed && old.Weakens(next) {
		return false, fault.New(fault.Forbidden,
			"this run task is mandatory for workspace %s, and %s may not override it; %s",
			ws.Name, c.Name, askToOverride)
	}
	return !imposed, nil
}

// MayOverride reports whether the caller has the right to override the workspace's policies.
func MayOverride(c access.Caller, ws *workspace.Workspace) bool {
	return c.Can(access.OverridePolicies, access.Scope{Org: ws.OrgID})
}
