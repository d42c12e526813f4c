package documents

import (
	"fmt"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// batch is one transaction that changes several of an organization's documents and workspaces.
// The types that apply, rename, prune and delete share one batch, and report what they do through it.
type batch struct {
	env     *usecase.Env
	tx      *store.Tx
	caller  access.Caller
	orgID   string
	orgName string
	now     time.Time
	// commit is set if a Repository applies the documents.
	commit *Commit
	// rehearsal is set if the transaction is a preview's, and is going to be rolled back.
	rehearsal *Rehearsal

	results  []protocol.Applied
	warnings []string
	problems fault.Problems
	// declared has the documents that were reported as created, configured or unchanged.
	declared map[documentKey]bool
	// touched are the workspaces to reconcile at the end, and places has the index of each by its ID.
	touched []*workspace.Workspace
	places  map[string]int
}

// documentKey names a document within its organization.
type documentKey struct {
	kind protocol.Kind
	name string
}

func (k documentKey) String() string { return k.kind.Noun() + " " + k.name }

func keyOf(doc *store.Document) documentKey { return documentKey{doc.Kind, doc.Name} }

func workspaceKey(name string) documentKey { return documentKey{protocol.KindWorkspace, name} }

// beginBatch locks the organization, so that its batches run one after the other.
func beginBatch(env *usecase.Env, tx *store.Tx, c access.Caller, orgName string) (*batch, error) {
	org, err := authz.OrgFor(tx, c, access.OrgMember, orgName)
	if err != nil {
		return nil, err
	}
	b := newBatch(env, tx, c, org.ID)
	b.orgName = org.Name
	if err := tx.LockOrganization(org.ID); err != nil {
		return nil, fmt.Errorf("lock the organization: %w", err)
	}
	return b, nil
}

// newBatch returns a batch for a transaction that locks the organization itself.
func newBatch(env *usecase.Env, tx *store.Tx, c access.Caller, orgID string) *batch {
	return &batch{
		env: env, tx: tx, caller: c, orgID: orgID, now: env.Now(),
		results: []protocol.Applied{}, declared: map[documentKey]bool{}, places: map[string]int{},
	}
}

func (b *batch) report(kind protocol.Kind, name string, effect protocol.Effect) {
	b.results = append(b.results, protocol.Applied{Kind: kind, Name: name, Effect: effect})
	if effect != protocol.Pruned && effect != protocol.Spared {
		b.declared[documentKey{kind, name}] = true
	}
}

// refuse notes a problem in a document. The batch goes on, so that the caller learns of all problems at once.
func (b *batch) refuse(kind protocol.Kind, name, message string, path ...string) {
	b.problems = append(b.problems, fault.Problem{Kind: string(kind), Name: name, Path: path, Message: message})
}

func (b *batch) warn(format string, args ...any) {
	b.warnings = append(b.warnings, fmt.Sprintf(format, args...))
}

func (b *batch) audit(scope access.Scope, action, target, detail string) error {
	if err := b.env.RecordAudit(b.tx, b.caller, scope, action, target, detail); err != nil {
		return fmt.Errorf("audit %s: %w", action, err)
	}
	return nil
}

// require returns a refusal that names the document, unless the caller has the right.
func (b *batch) require(kind protocol.Kind, name string, right access.Right, scope access.Scope) error {
	if b.caller.Can(right, scope) {
		return nil
	}
	return fault.New(fault.Forbidden, "%s %s: %v", kind.Noun(), name, b.caller.Lacks(right, scope))
}

func (b *batch) orgScope() access.Scope { return access.Scope{Org: b.orgID} }

// lock reads a workspace in order to change it. A workspace that the batch has changed already is not read again.
func (b *batch) lock(id string) (*workspace.Workspace, error) {
	if i, ok := b.places[id]; ok {
		return b.touched[i], nil
	}
	ws, err := b.tx.LockWorkspace(id)
	if err != nil {
		return nil, fmt.Errorf("lock the workspace: %w", err)
	}
	return ws, nil
}

// lockNamed is lock by name, for a workspace that the caller may read. It returns nil if no workspace has the name.
func (b *batch) lockNamed(name string) (*workspace.Workspace, error) {
	id, err := usecase.Optional(b.tx.WorkspaceID(b.orgID, name))
	if err != nil {
		return nil, fmt.Errorf("find the workspace: %w", err)
	}
	if id == "" {
		return nil, nil
	}
	ws, err := b.lock(id)
	if err != nil {
		return nil, err
	}
	if !b.caller.Can(access.Read, ws.Scope()) {
		return nil, takenByHidden(b.caller, workspaceKey(name))
	}
	return ws, nil
}

// amend changes a workspace that the request may not declare.
func (b *batch) amend(id string, change func(*workspace.Workspace)) error {
	ws, err := b.lock(id)
	if err != nil || ws.Removed {
		return err
	}
	change(ws)
	return b.touch(ws)
}

// touch stores a changed workspace as stale, so that no other workspace in the batch runs on its old outputs.
func (b *batch) touch(ws *workspace.Workspace) error {
	b.enlist(ws)
	return lifecycle.SaveStale(b.tx, ws, b.now)
}

// enlist has the workspace reconciled at the end of the batch.
func (b *batch) enlist(ws *workspace.Workspace) {
	if i, again := b.places[ws.ID]; again {
		b.touched[i] = ws
	} else {
		b.places[ws.ID] = len(b.touched)
		b.touched = append(b.touched, ws)
	}
}

// reconcileTouched reconciles the workspaces that the batch has changed.
func (b *batch) reconcileTouched() error {
	for _, ws := range b.touched {
		if err := lifecycle.CatchUp(b.tx, ws); err != nil {
			return err
		}
		var reconciled *lifecycle.WorkspaceTx
		err := lifecycle.WithLockedWorkspace(b.env, b.tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
			reconciled = wtx
			return nil
		})
		if err != nil {
			return err
		}
		blocker := reconciled.CheckBlocker
		if blocker != nil && blocker.Reason == workspace.ReasonStateShared && ws.Deletion == nil {
			b.refuse(protocol.KindWorkspace, ws.Name, blocker.Message, "spec", "stateKey")
		}
	}
	return nil
}
