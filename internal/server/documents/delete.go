package documents

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/document"
	"furrow/internal/core/fault"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/protection"
	"furrow/internal/server/store"
	"furrow/internal/server/verify"
)

// Delete deletes a document. A workspace is destroyed first, unless the request says only to forget it.
func (s *Service) Delete(
	ctx context.Context, c access.Caller, orgName string, kind protocol.Kind, name string, req protocol.DeleteRequest,
) (resp protocol.DeleteResponse, err error) {
	if req.DespiteUse && !kindOf(kind).writeOnly {
		return resp, fault.New(fault.Invalid, "despiteUse is for Secrets; remove it")
	}
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		b, err := beginBatch(s.Env, tx, c, orgName)
		if err != nil {
			return err
		}
		d := newDeleter(b)
		how := removal{orphan: req.Orphan, despiteRestore: req.DespiteRestore, despiteUse: req.DespiteUse, by: c.Name}
		if err := kindOf(kind).delete(d, documentKey{kind, name}, how); err != nil {
			return err
		}
		if err := d.reconcileTouched(); err != nil {
			return err
		}
		d.warnOfWaits(kind)
		remains := func(ws *workspace.Workspace) bool { return !ws.Removed }
		resp = protocol.DeleteResponse{Warnings: d.warnings, Gone: !slices.ContainsFunc(d.touched, remains)}
		return nil
	})
	return resp, err
}

// deleter deletes documents and workspaces, and calls deletes off.
type deleter struct {
	*batch
	protections *protection.Checker
}

func newDeleter(b *batch) *deleter {
	return &deleter{batch: b, protections: protection.NewChecker(b.env, b.tx)}
}

// warnOfWaits tells the caller about the workspaces whose destroy will not go ahead unaided.
func (d *deleter) warnOfWaits(kind protocol.Kind) {
	for _, ws := range d.touched {
		if ws.Removed || ws.Deletion == nil {
			continue
		}
		inTurn := kind == protocol.KindStack && ws.Status.Reason == workspace.ReasonWaitingForDependents
		switch {
		case reconcile.DeleteWaits(ws.Status) && !inTurn:
			d.warn("workspace %s is not destroyed yet. %s", ws.Name, strings.ReplaceAll(ws.Status.Message, "\n", " "))
		case ws.Spec.Approval.Stops(run.Counts{}) && !ws.NothingToDestroy():
			d.warn("the plan that destroys %s will wait for `furrow approve %[1]s`; %s calls the delete off",
				ws.Name, ws.CancelDeleteCommand())
		}
	}
}

// removal says how workspaces are to go.
type removal struct {
	// orphan forgets a workspace without destroying it.
	orphan bool
	// gated is true for a prune, whose destroy waits for approval under `approval: destructive` too.
	gated          bool
	despiteRestore bool
	despiteUse     bool
	by             string
}

// String is the detail for the audit log.
func (how removal) String() string {
	if how.orphan {
		return "orphaned: nothing is destroyed"
	}
	if how.despiteUse {
		return "whether or not it is in use"
	}
	return ""
}

func (d *deleter) deleteWorkspace(key documentKey, how removal) error {
	ref := authz.Ref{Org: d.orgName, Name: key.name}
	ws, err := ref.FindFor(d.tx, d.caller, access.Admin, d.tx.Workspace)
	if err != nil {
		return err
	}
	if err := d.audit(ws.Scope(), "workspace.delete", ws.Name, how.String()); err != nil {
		return err
	}
	if err := ownedByStackError(ws); err != nil && !how.orphan {
		return err
	}
	return d.removeWorkspace(ws.ID, how)
}

// ownedByStackError refuses to destroy, by itself, a workspace that its stack would bring back.
func ownedByStackError(ws *workspace.Workspace) error {
	if ws.Stack == "" || ws.Deletion != nil {
		return nil
	}
	return fault.New(fault.Conflict, "workspace %s belongs to stack %s; drop it from the stack, or delete the stack",
		ws.Name, ws.Stack)
}

// scheduleDestroy accepts the workspace's delete, unless a guard refuses it.
func (d *deleter) scheduleDestroy(ws *workspace.Workspace, gated bool) error {
	if err := ws.DeleteError(); err != nil {
		return err
	}
	// A prune that was accepted is repeated by every later apply, and must not make those fail.
	if ws.Deletion == nil || !gated {
		if err := d.protections.Check(ws); err != nil {
			return err
		}
	}
	byCommit := ws.Deletion == nil && d.commit != nil
	if err := ws.Delete(gated, d.now); err != nil {
		return err
	}
	if byCommit && !d.commit.Repository.Spec.Repository.UnattendedPrunes {
		ws.Deletion.PrunedBy = d.commit.Repository.Name
	}
	return d.touch(ws)
}

// removeWorkspace schedules the destroy of a workspace, or forgets the workspace at once if it is to be orphaned.
func (d *deleter) removeWorkspace(id string, how removal) error {
	ws, err := d.tx.LockWorkspace(id)
	if err != nil {
		return fmt.Errorf("lock the workspace: %w", err)
	}
	if err := d.require(protocol.KindWorkspace, ws.Name+", to delete it", access.Admin, ws.Scope()); err != nil {
		return err
	}
	if warning := leftInOwnBackend(ws, how.orphan); warning != "" {
		d.warn("%s", warning)
	}
	if !how.orphan {
		return d.scheduleDestroy(ws, how.gated)
	}
	if err := ws.OrphanError(); err != nil && !how.despiteRestore {
		return err
	}
	if err := authz.MayAbandon(d.tx, d.caller, ws); err != nil {
		return err
	}
	if ws.State.Hosted() && !ws.NothingToDestroy() && ws.State.VersionID != "" {
		if err := d.warnOfOrphans(ws); err != nil {
			return err
		}
	}
	return lifecycle.WithLockedWorkspace(d.env, d.tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
		if ws.Hold != nil {
			if err := lifecycle.ReleaseHold(wtx, how.by); err != nil {
				return err
			}
		}
		return wtx.Remove()
	})
}

// warnOfOrphans says where to get the hosted state of the resources that a forgotten workspace leaves behind.
func (d *deleter) warnOfOrphans(ws *workspace.Workspace) error {
	err := verify.StateDamage(d.tx, ws.State.VersionID)
	switch {
	case store.IsDamage(err):
		d.warn("the resources of %s still exist, and their state is damaged; import them into another workspace, "+
			"or give that a copy of the state with `furrow state adopt NAME FILE`", ws.Name)
	case err != nil:
		return fmt.Errorf("read the state: %w", err)
	default:
		d.warn("the resources of %s still exist; get their state with `furrow state pull %[1]s --version %s`",
			ws.Name, ws.State.VersionID)
	}
	return nil
}

// lockAndAudit finds the document that a person deletes, and records the delete.
func (d *deleter) lockAndAudit(key documentKey, how removal) (*store.Document, error) {
	doc, err := authz.DocumentFor(d.tx, d.caller, d.orgID, key.kind, key.name, d.tx.LockDocument)
	if err != nil {
		return nil, err
	}
	return doc, d.audit(d.orgScope(), key.kind.Noun()+".delete", key.name, how.String())
}

func (d *deleter) deleteDocument(key documentKey, how removal) error {
	doc, err := d.lockAndAudit(key, how)
	if err != nil {
		return err
	}
	if err := d.require(key.kind, key.name, authz.OrgRight(key.kind), d.orgScope()); err != nil {
		return err
	}
	if how.orphan {
		return fault.New(fault.Invalid, "only workspaces and stacks can be orphaned")
	}
	if err := d.checkUsers(doc, how); err != nil {
		return err
	}
	return d.removeDocument(doc)
}

func (d *deleter) removeDocument(doc *store.Document) error {
	if err := WakeUsers(d.tx, doc, d.now); err != nil {
		return err
	}
	return d.tx.DeleteDocument(doc.ID)
}

// checkUsers says what a document's delete does to its users. It refuses to delete a Secret that is in use,
// since a Secret cannot be read back.
func (d *deleter) checkUsers(doc *store.Document, how removal) error {
	k := kindOf(doc.Kind)
	users, err := k.users(d.tx, doc, nil)
	if err != nil {
		return err
	}
	key := keyOf(doc)
	if k.Scope == document.Rule && len(users) > 0 {
		d.warn("%s no longer judges the delete of %s, which goes on without it; "+
			"`furrow delete workspace %s --cancel` calls that off",
			key, listUsers(users), users[0].name)
		return nil
	}
	staying := slices.DeleteFunc(users, user.isLeaving)
	if len(staying) == 0 {
		return nil
	}
	if k.writeOnly && !how.despiteUse {
		return fault.New(fault.Conflict,
			"%s is used by %s, and cannot be read back. Stop using it first, or apply it with a new value. "+
				"To delete it all the same, run `furrow delete %[1]s --despite-use`", key, listUsers(staying))
	}
	d.warn("%s is still used, by %s, which cannot go on until it is back", key, listUsers(staying))
	return nil
}

func (d *deleter) deleteStack(key documentKey, how removal) error {
	stack, err := d.lockAndAudit(key, how)
	if err != nil {
		return err
	}
	return d.removeStack(stack, how)
}

// removeStack removes a stack's workspaces. The stack itself goes with the last of them.
func (d *deleter) removeStack(stack *store.Document, how removal) error {
	stack.Deleting = true
	if err := d.tx.SaveDocument(stack); err != nil {
		return fmt.Errorf("save the document: %w", err)
	}
	children, err := d.tx.StackWorkspaces(d.orgID, stack.Name)
	if err != nil {
		return fmt.Errorf("list the stack's workspaces: %w", err)
	}
	if len(children) == 0 {
		if err := d.require(stack.Kind, stack.Name, access.Admin, d.orgScope()); err != nil {
			return err
		}
	}
	for _, child := range children {
		if how.gated {
			d.report(protocol.KindWorkspace, child.Name, protocol.Pruned)
		}
		if err := d.removeWorkspace(child.ID, how); err != nil {
			return err
		}
	}
	return removeStackIfEmpty(d.tx, stack)
}

func removeStackIfEmpty(tx *store.Tx, stack *store.Document) error {
	empty, err := tx.StackIsEmpty(stack.OrgID, stack.Name)
	if err != nil {
		return fmt.Errorf("look for the stack's workspaces: %w", err)
	}
	if !empty {
		return nil
	}
	return tx.DeleteDocument(stack.ID)
}
