package documents

import (
	"time"

	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/server/inputs"
	"furrow/internal/server/policies"
	"furrow/internal/server/store"
)

// A rule is a PolicySet or a RunTask: a document that judges the runs of the workspaces in its scope.

func preparePolicySet(a *applier, draft *documentDraft) error {
	return prepareRule(a, draft, draft.spec.PolicySet.Scope)
}

func prepareRunTask(a *applier, draft *documentDraft) (err error) {
	task := draft.spec.RunTask
	a.checkURL(draft, task.URL)
	if err := prepareRule(a, draft, task.Scope); err != nil {
		return err
	}
	draft.borrowed, err = policies.BorrowForTask(a.tx, a.caller, a.orgID, draft.name, task, draft.old)
	return err
}

func prepareRule(a *applier, draft *documentDraft, scope stage.Scope) error {
	if err := a.resolveProjects(draft, scope.Projects, "spec", "scope", "projects"); err != nil {
		return err
	}
	if draft.old != nil && draft.old.Spec.Managed != nil {
		const message = "one of this name was made through the HCP API, and may be tied to workspaces there; " +
			"delete it first, or choose another name"
		a.refuse(draft.kind, draft.name, message, "metadata", "name")
	}
	return nil
}

// wakeUnready wakes the workspaces that a rule may have stopped or denied. The others meet the rule in their next run.
func wakeUnready(tx *store.Tx, doc *store.Document, now time.Time) error {
	return tx.WakeUnready(doc.OrgID, now)
}

// ruleUsers returns the workspaces whose destroy the rule is to judge. Any other workspace goes on well without it.
func ruleUsers(tx *store.Tx, doc *store.Document, _ []*workspace.Workspace) ([]user, error) {
	return deletingUsers(tx, doc.OrgID, func(ws *workspace.Workspace) (bool, error) {
		subject, err := inputs.RuleSubject(tx, ws)
		if err != nil {
			return false, err
		}
		return judges(doc.Rule(), subject), nil
	})
}

func judges(rule stage.Rule, subject stage.Subject) bool {
	return len(stage.For(subject, []stage.Rule{rule}).Stages) > 0
}

func runTaskSecretKeys(tx *store.Tx, doc *store.Document) ([]workspace.SecretKey, error) {
	return givenKeys(tx, doc, doc.Spec.RunTask.URLFrom, doc.Spec.RunTask.HMACKey)
}

func renameInPolicySet(renames workspace.Renames, spec store.Spec) store.Spec {
	spec.PolicySet = new(*spec.PolicySet)
	spec.PolicySet.Scope = renameInScope(renames, spec.PolicySet.Scope)
	return spec
}

func renameInRunTask(renames workspace.Renames, spec store.Spec) store.Spec {
	spec.RunTask = new(*spec.RunTask)
	spec.RunTask.Scope = renameInScope(renames, spec.RunTask.Scope)
	return spec
}

func renameInScope(renames workspace.Renames, scope stage.Scope) stage.Scope {
	scope.Workspaces = renames.All(scope.Workspaces)
	scope.Except = renames.All(scope.Except)
	return scope
}
