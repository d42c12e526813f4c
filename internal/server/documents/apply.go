package documents

import (
	"context"
	"errors"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/inputs"
	"furrow/internal/server/lending"
	"furrow/internal/server/store"
)

// errDryRun rolls back the transaction of a dry run that found nothing wrong.
var errDryRun = errors.New("dry run")

// Apply applies documents, all or none.
func (s *Service) Apply(
	ctx context.Context, c access.Caller, orgName string, req protocol.ApplyRequest,
) (protocol.ApplyResponse, error) {
	if err := req.Check(); err != nil {
		return protocol.ApplyResponse{}, err
	}
	var resp protocol.ApplyResponse
	err := s.Store.Update(ctx, func(tx *store.Tx) error {
		b, err := beginBatch(s.Env, tx, c, orgName)
		if err != nil {
			return err
		}
		a := newApplier(b, newRequest(req))
		if err := a.apply(); err != nil {
			return err
		}
		resp = a.response()
		if req.DryRun {
			return errDryRun
		}
		if req.Watch {
			resp.Watch, err = a.watch()
		}
		return err
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return protocol.ApplyResponse{}, err
	}
	return resp, nil
}

// applier carries out one apply request.
type applier struct {
	*batch
	req       *request
	ownership *ownership
	renamer   *renamer
	pruner    *pruner
	// drafts are the request's workspaces, in its order.
	drafts []*workspaceDraft
	// droppedKeys are the keys that the request takes out of each Secret.
	droppedKeys map[string][]string
}

func newApplier(b *batch, req *request) *applier {
	return &applier{
		batch:       b,
		req:         req,
		ownership:   &ownership{batch: b, req: req},
		renamer:     &renamer{batch: b, req: req, renamed: map[string]string{}},
		pruner:      &pruner{batch: b, req: req, deleter: newDeleter(b)},
		droppedKeys: map[string][]string{},
	}
}

// apply goes through four stages. Each relies on the stage before, so a problem ends the apply with its stage.
func (a *applier) apply() error {
	before, err := a.pruner.readGuards()
	if err != nil {
		return err
	}
	if err := a.renamer.renameAll(); err != nil {
		return err
	}
	if err := a.declare(); err != nil {
		return err
	}
	if err := a.pruner.prune(before); err != nil {
		return err
	}
	return a.finish()
}

// declare stores the request's documents. No workspace is saved until all that the specs name has been authorised.
func (a *applier) declare() error {
	for _, k := range kinds() {
		for _, doc := range a.req.documents {
			if doc.Kind != k.Kind {
				continue
			}
			if err := k.put(a, doc); err != nil {
				return locate(err, documentKey{doc.Kind, doc.Metadata.Name})
			}
		}
	}
	if err := a.authoriseUses(); err != nil {
		return err
	}
	if err := a.problems.Err(); err != nil {
		return err
	}
	return a.saveWorkspaces()
}

// authoriseUses returns an error unless the caller may name all that the drafts newly name.
func (a *applier) authoriseUses() error {
	var declared []*workspace.Workspace
	for _, draft := range a.drafts {
		declared = append(declared, draft.ws)
	}
	lender := lending.New(a.tx, a.caller, a.orgID, declared)
	for _, draft := range a.drafts {
		var had []inputs.Use
		if draft.old != nil {
			had = lending.UsesOf(draft.old.Spec)
		}
		if a.commit != nil {
			had = append(had, lending.OwnURL(*a.commit.Repository.Spec.Repository, draft.ws.Spec)...)
		}
		if err := lender.Authorise(draft.ws, had); err != nil {
			return locate(err, workspaceKey(draft.ws.Name))
		}
	}
	return nil
}

// finish checks what shows only in the outcome as a whole, and then audits and reconciles.
func (a *applier) finish() error {
	if err := a.markTwins(); err != nil {
		return err
	}
	for _, k := range kinds() {
		if err := k.review(a); err != nil {
			return err
		}
	}
	if err := a.warnOfNoReviews(); err != nil {
		return err
	}
	if err := a.checkCycles(); err != nil {
		return err
	}
	if err := a.problems.Err(); err != nil || a.rehearsal != nil {
		return err
	}
	if err := a.auditResults(); err != nil {
		return err
	}
	if err := a.reconcileTouched(); err != nil {
		return err
	}
	return a.problems.Err()
}

func (a *applier) response() protocol.ApplyResponse {
	for i, result := range a.results {
		if result.Kind == protocol.KindWorkspace {
			a.results[i].RenamedFrom = a.renamer.renamed[result.Name]
		}
	}
	return protocol.ApplyResponse{Results: a.results, Warnings: a.warnings}
}

// auditResults records what the apply has changed.
func (a *applier) auditResults() error {
	verbs := map[protocol.Effect]string{
		protocol.Created:    ".create",
		protocol.Configured: ".update",
		protocol.Pruned:     ".delete",
	}
	scopes := map[string]access.Scope{}
	for _, ws := range a.touched {
		scopes[ws.Name] = ws.Scope()
	}
	fieldsByName := map[string][]string{}
	for _, draft := range a.drafts {
		fieldsByName[draft.ws.Name] = draft.changed
	}
	for _, result := range a.results {
		verb, changed := verbs[result.Effect]
		if !changed {
			continue
		}
		scope, detail := a.orgScope(), "by a document"
		if result.Kind == protocol.KindWorkspace {
			scope = scopes[result.Name]
			fields := fieldsByName[result.Name]
			if len(fields) > 0 {
				detail += ": " + strings.Join(fields, ", ")
			}
		}
		if err := a.audit(scope, result.Kind.Noun()+verb, result.Name, detail); err != nil {
			return err
		}
	}
	return nil
}
