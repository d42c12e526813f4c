package documents

import (
	"context"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/states"
	"furrow/internal/server/store"
)

// Delete deletes a document. A workspace is destroyed first, unless the request says only to forget it.
func (s *Service) Delete(
	ctx context.Context, c access.Caller, orgName string, kind protocol.Kind, name string, req protocol.DeleteRequest,
) (resp protocol.DeleteResponse, err error) {
	if req.DespiteUse && kind != protocol.KindSecret {
		return resp, fault.New(fault.Invalid, "despiteUse is for Secrets; remove it")
	}
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		b, err := NewBatch(s.Env, tx, c, orgName)
		if err != nil {
			return err
		}
		how := removal{orphan: req.Orphan, despiteRestore: req.DespiteRestore, despiteUse: req.DespiteUse, by: c.Name}
		if kind == protocol.KindWorkspace {
			err = b.deleteWorkspace(authz.Ref{Org: orgName, Name: name}, how)
		} else {
			err = b.deleteDocument(kind, name, how)
		}
		if err != nil {
			return err
		}
		if err := b.Settle(); err != nil {
			return err
		}
		b.warnOfWaits(kind)
		resp = protocol.DeleteResponse{Warnings: b.Warnings, Gone: !slices.ContainsFunc(b.touched,
			func(ws *workspace.Workspace) bool {
				return !ws.Removed
			})}
		return nil
	})
	return resp, err
}

// warnOfWaits tells whoever deletes what will not go by itself.
func (b *Batch) warnOfWaits(kind protocol.Kind) {
	for _, ws := range b.touched {
		if ws.Removed || ws.Deletion == nil {
			continue
		}
		inTurn := kind == protocol.KindStack && ws.Status.Reason == workspace.ReasonWaitingForDependents
		switch {
		case reconcile.DeleteWaits(ws.Status) && !inTurn:
			b.warn("workspace %s is not destroyed yet. %s", ws.Name, strings.ReplaceAll(ws.Status.Message, "\n", " "))
		case ws.Spec.Approval == workspace.ApproveManual && !ws.NothingToDestroy():
			b.warn("the plan that destroys %s will wait for `furrow approve %[1]s`; %s calls the delete off",
				ws.Name, ws.CancelDeleteCommand())
		}
	}
}

// removal says how workspaces are to go.
type removal struct {
	orphan, gated  bool
	despiteRestore bool
	despiteUse     bool
	by             string
}

func (how removal) String() string {
	if how.orphan {
		return "orphaned: nothing is destroyed"
	}
	if how.despiteUse {
		return "whether or not it is in use"
	}
	return ""
}

func (b *Batch) deleteWorkspace(ref authz.Ref, how removal) error {
	ws, err := ref.FindFor(b.Tx, b.caller, access.Admin, b.Tx.Workspace)
	if err != nil {
		return err
	}
	if err := b.Env.RecordAudit(b.Tx, b.caller, ws.Scope(), "workspace.delete", ws.Name, how.String()); err != nil {
		return err
	}
	if err := ownedByStackError(ws); err != nil && !how.orphan {
		return err
	}
	return b.remove(ws.ID, how)
}

// ownedByStackError refuses to destroy, by itself, a workspace that its stack would bring back.
func ownedByStackError(ws *workspace.Workspace) error {
	if ws.Stack == "" || ws.Deletion != nil {
		return nil
	}
	return fault.New(fault.Conflict, "workspace %s belongs to stack %s; drop it from the stack, or delete the stack",
		ws.Name, ws.Stack)
}

// arm accepts the workspace's delete, unless a guard refuses it.
func (b *Batch) arm(ws *workspace.Workspace, gated bool) error {
	if err := ws.DeleteError(); err != nil {
		return err
	}
	// A prune that was accepted is repeated by every later apply, and must not make those fail.
	if ws.Deletion == nil || !gated {
		if err := b.protectedError(ws); err != nil {
			return err
		}
	}
	if err := ws.Delete(gated, b.Now); err != nil {
		return err
	}
	return b.Touch(ws)
}

func (b *Batch) remove(id string, how removal) error {
	ws, err := b.Tx.LockWorkspace(id)
	if err != nil {
		return err
	}
	if err := b.require(protocol.KindWorkspace, ws.Name+", to delete it", access.Admin, ws.Scope()); err != nil {
		return err
	}
	if warning := states.LeftBehind(ws, how.orphan); warning != "" {
		b.warn("%s", warning)
	}
	if !how.orphan {
		return b.arm(ws, how.gated)
	}
	if err := ws.OrphanError(); err != nil && !how.despiteRestore {
		return err
	}
	if err := authz.MayAbandon(b.Tx, b.caller, ws); err != nil {
		return err
	}
	if ws.State.Hosted() && !ws.NothingToDestroy() && ws.State.VersionID != "" {
		b.warn("the resources of %s still exist; get their state with `furrow state pull %[1]s --version %s`",
			ws.Name, ws.State.VersionID)
	}
	return lifecycle.WithLockedWorkspace(b.Env, b.Tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
		if ws.Hold != nil {
			if err := states.Release(wtx, how.by); err != nil {
				return err
			}
		}
		return wtx.Remove()
	})
}

func (b *Batch) deleteDocument(kind protocol.Kind, name string, how removal) error {
	doc, err := documentFor(b.Tx, b.caller, b.OrgID, kind, name, b.Tx.LockDocument)
	if err == nil && !how.gated { // What is pruned is audited with the rest of its apply.
		err = b.Env.RecordAudit(b.Tx, b.caller, b.orgScope(), kind.Noun()+".delete", name, how.String())
	}
	if err != nil {
		return err
	}
	if kind == protocol.KindStack {
		return b.deleteStack(doc, how)
	}
	if err := b.require(kind, name, rightOver(kind), b.orgScope()); err != nil {
		return err
	}
	if how.orphan {
		return fault.New(fault.Invalid, "only workspaces and stacks can be orphaned")
	}
	if err := b.checkUsers(doc, how); err != nil {
		return err
	}
	if err := b.InvalidateUsers(doc); err != nil {
		return err
	}
	return b.Tx.DeleteDocument(doc.ID)
}

// checkUsers says what a document's delete does to its users. It refuses to delete a Secret that is in use,
// since unlike any other document, that cannot be read back.
func (b *Batch) checkUsers(doc *store.Document, how removal) error {
	users, err := usersOf(b.Tx, doc, nil)
	if err != nil {
		return err
	}
	key := documentKey{doc.Kind, doc.Name}
	isRule := doc.Kind == protocol.KindPolicySet || doc.Kind == protocol.KindRunTask
	if isRule && len(users) > 0 {
		b.warn("%s no longer judges the delete of %s, which goes on without it; "+
			"`furrow delete workspace %s --cancel` calls that off",
			key, listUsers(users), users[0].name)
		return nil
	}
	staying := slices.DeleteFunc(users, user.isLeaving)
	if len(staying) == 0 {
		return nil
	}
	if doc.Kind == protocol.KindSecret && !how.despiteUse {
		return fault.New(
			fault.Conflict,
			"%s is used by %s, and cannot be read back. Stop using it first, or apply it with a new value. "+
				"To delete it all the same, run `furrow delete %[1]s --despite-use`", key,
			listUsers(staying),
		)
	}
	b.warn("%s is still used, by %s, which cannot go on until it is back", key, listUsers(staying))
	return nil
}

func (b *Batch) deleteStack(stack *store.Document, how removal) error {
	stack.Deleting = true
	if err := b.Tx.SaveDocument(stack); err != nil {
		return err
	}
	children, err := b.Tx.StackWorkspaces(b.OrgID, stack.Name)
	if err != nil {
		return err
	}
	if len(children) == 0 {
		if err := b.require(stack.Kind, stack.Name, access.Admin, b.orgScope()); err != nil {
			return err
		}
	}
	for _, child := range children {
		if how.gated {
			b.report(protocol.KindWorkspace, child.Name, protocol.Pruned)
		}
		if err := b.remove(child.ID, how); err != nil {
			return err
		}
	}
	return removeStackIfEmpty(b.Tx, stack)
}

func removeStackIfEmpty(tx *store.Tx, stack *store.Document) error {
	if empty, err := tx.StackIsEmpty(stack.OrgID, stack.Name); !empty || err != nil {
		return err
	}
	return tx.DeleteDocument(stack.ID)
}
