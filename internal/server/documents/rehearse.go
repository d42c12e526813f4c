package documents

import (
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/inputs"
	"furrow/internal/server/lending"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Rehearsal is what an apply has stored in a transaction that is going to be rolled back.
type Rehearsal struct {
	protocol.ApplyResponse
	// Touched are the workspaces that it has saved. Their links are not stored.
	Touched []*workspace.Workspace
	// Edits has, by ID, those of the request's workspaces whose inputs it may have changed.
	Edits map[string]Edit
	// Reached has, for each link, the changed documents that reach a workspace by it.
	Reached map[store.Link][]string
}

// Edit is what an apply has done to one workspace's document.
type Edit struct {
	New         bool
	RenamedFrom string
	Fields      []string
}

// Rehearse is Apply or, with a commit, ApplyCommit, for a transaction that is going to be rolled back. It reconciles
// nothing, and takes plan access for an edit that gives a plan nothing which any plan of that workspace lacks.
func Rehearse(
	env *usecase.Env, tx *store.Tx, c access.Caller, orgName string, commit *Commit, req protocol.ApplyRequest,
) (*Rehearsal, error) {
	b, err := beginBatch(env, tx, c, orgName)
	if err != nil {
		return nil, err
	}
	b.rehearsal = &Rehearsal{Edits: map[string]Edit{}, Reached: map[store.Link][]string{}}
	b.commit = commit
	if commit != nil {
		b.declared[keyOf(commit.Repository)] = true
	}
	a := newApplier(b, newRequest(req))
	if err := a.apply(); err != nil {
		return nil, err
	}
	b.rehearsal.ApplyResponse = a.response()
	b.rehearsal.Touched = b.touched
	for _, draft := range a.drafts {
		// saveDraft leaves an upload's workspace fresh unless it is edited or reads a changed file.
		unaffected := len(draft.changed) == 0 && draft.ws.Spec.Upload == nil || !draft.ws.Stale
		if draft.old == nil || !unaffected {
			b.rehearsal.Edits[draft.ws.ID] = Edit{
				New: draft.old == nil, RenamedFrom: a.renamer.renamed[draft.ws.Name], Fields: draft.changed,
			}
		}
	}
	return b.rehearsal, nil
}

// noteReach records whom a changed document reaches, if this is a rehearsal.
func (b *batch) noteReach(doc *store.Document) error {
	if b.rehearsal == nil || doc == nil {
		return nil
	}
	links, err := kindOf(doc.Kind).links(b.tx, doc)
	for _, link := range links {
		b.rehearsal.Reached[link] = append(b.rehearsal.Reached[link], keyOf(doc).String())
	}
	return err
}

// needsOnlyPlan reports whether an edit is rehearsed, and neither names anything new nor changes how a plan is run.
// Lending judges the outputs that it newly names by the caller's own rights.
func (a *applier) needsOnlyPlan(draft *workspaceDraft) bool {
	had := lending.UsesOf(draft.ws.Spec)
	isNew := func(use inputs.Use) bool { return use.Kind != protocol.KindWorkspace && !slices.Contains(had, use) }
	reachesPlan := func(field string) bool {
		return !isCode(field) && !slices.Contains([]string{"approval", "policy", "retry", "sync"}, field)
	}
	return a.rehearsal != nil && !slices.ContainsFunc(lending.UsesOf(draft.want.Spec), isNew) &&
		!slices.ContainsFunc(draft.changed, reachesPlan)
}
