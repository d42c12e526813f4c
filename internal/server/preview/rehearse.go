package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/preview"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/documents"
	"furrow/internal/server/inputs"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// errRehearsed rolls back a rehearsal that found nothing wrong.
var errRehearsed = errors.New("rehearsed")

// candidate is a workspace that a change may affect.
type candidate struct {
	item     preview.Item
	proposal *preview.Proposal
	// suspect says that the change itself may alter its inputs. Any other candidate only depends on a suspect.
	suspect bool
	// readers are the candidates that take its outputs, by any route.
	readers []*candidate
	// statesRead names the candidates whose state its last plan read.
	statesRead []string
}

// findings are what a rehearsal leaves, once its transaction is gone.
type findings struct {
	// candidates has the suspects first.
	candidates []*candidate
	// unfetched has, by ID, the sources that must be fetched before the candidates mean anything.
	unfetched map[string]*store.Source
	warnings  []string
}

// rehearsal carries out a change in a transaction that is rolled back, and looks at the outcome.
type rehearsal struct {
	findings
	env     *usecase.Env
	tx      *store.Tx
	preview *preview.Preview
	caller  access.Caller
	// applied is empty for a merge that has no documents.
	applied *documents.Rehearsal
	// ref replaces the refs of git sources.
	ref string
	// merge and repo are set for a pull request, and for a checkout.
	merge *Merge
	repo  *store.Document
	// namedBy has, for each upstream's name, the workspaces that the apply has saved and whose spec has that name.
	namedBy map[string][]*workspace.Workspace
	byID    map[string]*candidate
}

func (s *Service) rehearse(ctx context.Context, p *preview.Preview, ch change) (*findings, error) {
	var r *rehearsal
	err := s.Store.Update(ctx, func(tx *store.Tx) error {
		r = &rehearsal{
			findings: findings{unfetched: map[string]*store.Source{}},
			env:      s.Env, tx: tx, preview: p, caller: ch.Caller, merge: ch.Merge, applied: &documents.Rehearsal{},
			namedBy: map[string][]*workspace.Workspace{}, byID: map[string]*candidate{}, ref: ch.Ref,
		}
		if err := r.apply(ch.Apply); err != nil {
			return err
		}
		if err := r.findSuspects(); err != nil {
			return err
		}
		if err := r.findDependents(); err != nil {
			return err
		}
		return errRehearsed
	})
	if !errors.Is(err, errRehearsed) {
		return nil, err
	}
	return &r.findings, nil
}

func (r *rehearsal) apply(req protocol.ApplyRequest) error {
	org, err := r.tx.Organization(r.preview.OrgID)
	if err != nil {
		return fmt.Errorf("read the organization: %w", err)
	}
	if r.merge != nil {
		err = r.applyMerge(org.Name)
	} else {
		r.warnOfRemoteCode(req.Documents)
		r.applied, err = documents.Rehearse(r.env, r.tx, r.caller, org.Name, nil, req)
	}
	if err != nil {
		return err
	}
	r.warnings = append(r.warnings, r.applied.Warnings...)
	if r.edits(protocol.KindPolicySet, protocol.KindRunTask) {
		r.warnings = append(r.warnings, "the change edits a PolicySet or a RunTask; these plans are judged by today's")
	}
	for _, ws := range r.applied.Touched {
		for _, name := range ws.Spec.Upstreams() {
			r.namedBy[name] = append(r.namedBy[name], ws)
		}
	}
	return nil
}

// edits reports whether the change adds, edits or prunes a document of one of the kinds.
func (r *rehearsal) edits(kinds ...protocol.Kind) bool {
	return slices.ContainsFunc(r.applied.Results, func(result protocol.Applied) bool {
		return slices.Contains(kinds, result.Kind) && result.Effect != protocol.Unchanged && result.Effect != protocol.Spared
	})
}

// findSuspects finds the workspaces that are edited or pruned, use an edited document, or may read a changed file.
func (r *rehearsal) findSuspects() error {
	for _, ws := range r.applied.Touched {
		_, edited := r.applied.Edits[ws.ID]
		if edited || ws.Deletion != nil {
			if _, err := r.suspect(ws); err != nil {
				return err
			}
		}
	}
	for link, names := range r.applied.Reached {
		users, err := r.linked(link)
		if err != nil {
			return err
		}
		for _, ws := range users {
			c, err := r.suspect(ws)
			if err != nil {
				return err
			}
			all := slices.Concat(c.item.Why.Documents, names)
			slices.Sort(all)
			c.item.Why.Documents = slices.Compact(all)
		}
	}
	if r.merge == nil {
		return nil
	}
	return r.suspectFollowers()
}

// linked returns the workspaces that have the link, and that a change of their inputs would run.
func (r *rehearsal) linked(link store.Link) ([]*workspace.Workspace, error) {
	found, err := r.tx.Dependents(r.preview.OrgID, link)
	if err != nil {
		return nil, fmt.Errorf("list the dependents: %w", err)
	}
	if usecase.FirstDamage(r.tx, found) != nil {
		// The damage itself would name a workspace that may be hidden from the caller.
		return nil, fault.New(fault.Conflict, "this change reaches a workspace whose record is damaged, so nobody can "+
			"tell what it would do there; a site admin can find and mend that with `furrow doctor --deep`")
	}
	return slices.DeleteFunc(found, isNotRun), nil
}

// isNotRun reports whether no change of its inputs starts a run of the workspace.
func isNotRun(ws *workspace.Workspace) bool { return !ws.Spec.Declared() || ws.Deletion != nil }

func (r *rehearsal) suspect(ws *workspace.Workspace) (*candidate, error) {
	c, err := r.consider(ws)
	if err == nil {
		c.suspect = true
	}
	return c, err
}

// findDependents adds all that take the outputs of a candidate, at any depth.
func (r *rehearsal) findDependents() error {
	for i := 0; i < len(r.candidates); i++ {
		upstream := r.candidates[i]
		ws := upstream.proposal.Workspace()
		linked, err := r.linked(store.Link{Kind: store.ToWorkspace, Name: ws.Name})
		if err != nil {
			return err
		}
		naming := slices.DeleteFunc(slices.Concat(r.namedBy[ws.Name], linked), isNotRun)
		upstream.proposal.StillUsed = ws.Deletion != nil && slices.ContainsFunc(naming, func(d *workspace.Workspace) bool {
			return slices.Contains(d.Spec.Upstreams(), ws.Name)
		})
		naming = slices.DeleteFunc(naming, func(d *workspace.Workspace) bool { return len(d.Spec.OutputsUsed(ws.Name)) == 0 })
		reading, err := inputs.StateReaders(r.tx, ws)
		if err != nil {
			return fmt.Errorf("list the readers of the state of %s: %w", ws.Name, err)
		}
		for j, dependent := range slices.Concat(naming, slices.DeleteFunc(reading, isNotRun)) {
			c, err := r.consider(dependent)
			if err != nil {
				return err
			}
			upstream.readers = append(upstream.readers, c)
			if j >= len(naming) {
				c.statesRead = append(c.statesRead, ws.Name)
			}
		}
	}
	return nil
}

// consider returns the candidate of a workspace, which it makes if there is none yet.
func (r *rehearsal) consider(ws *workspace.Workspace) (*candidate, error) {
	if c := r.byID[ws.ID]; c != nil {
		return c, nil
	}
	if len(r.candidates) == preview.MaxCompared {
		return nil, tooMany(preview.MaxCompared)
	}
	proposal, err := lifecycle.Propose(r.env, r.tx, ws)
	if err != nil {
		return nil, fmt.Errorf("work out the inputs of %s: %w", ws.Name, err)
	}
	if !isNotRun(ws) {
		if err := r.findCode(proposal); err != nil {
			return nil, fmt.Errorf("find the code of %s: %w", ws.Name, err)
		}
	}
	c := &candidate{item: r.itemOf(ws), proposal: proposal}
	r.byID[ws.ID] = c
	r.candidates = append(r.candidates, c)
	return c, nil
}

func tooMany(limit int) error {
	return fault.New(fault.TooLarge, "this change reaches more than %d workspaces, which is the limit of a preview; "+
		"preview it in parts", limit)
}

func (r *rehearsal) itemOf(ws *workspace.Workspace) preview.Item {
	edit := r.applied.Edits[ws.ID]
	it := preview.Item{Scope: ws.Scope(), Withheld: !r.caller.Can(access.Plan, ws.Scope())}
	it.Outcome = preview.Outcome{Name: ws.Name, RenamedFrom: edit.RenamedFrom, Result: preview.Pending}
	// New files show as files, and a rename as the effect.
	it.Why.Fields = slices.DeleteFunc(slices.Clone(edit.Fields), func(field string) bool {
		return field == "upload" || field == "name" || field == "renamedFrom"
	})
	switch {
	case edit.New:
		it.Effect = preview.New
	case ws.Deletion != nil:
		it.Effect = preview.Pruned
	case edit.RenamedFrom != "":
		it.Effect = preview.Renamed
	case len(it.Why.Fields) > 0:
		it.Effect = preview.Edited
	default:
		it.Effect = preview.Unedited
	}
	for _, name := range slices.Concat([]string{ws.Name}, ws.Naming.Former) {
		it.StateKeys = append(it.StateKeys, run.StateKey{Workspace: name})
	}
	return it
}

// findCode gives a proposal its code. A source that the workspace does not have today must be fetched first.
func (r *rehearsal) findCode(p *preview.Proposal) error {
	ws := p.Workspace()
	p.Code = run.Inputs{Engine: p.Sources.Engine()}
	remote, blocker, err := inputs.FindCode(r.env, r.tx, p.Sources, ws.PoolID, &p.Code)
	if p.Blocker == nil {
		p.Blocker = blocker
	}
	if remote == nil || p.Blocker != nil {
		return err
	}
	if remote.Record.ID != ws.Code.SourceID || remote.Record.Archive == "" {
		proposedCredentials := r.edits(protocol.KindRepository, protocol.KindSecret)
		remote, err = inputs.ForPreviews(r.env, r.tx, remote, proposedCredentials, &p.Code)
		if err != nil {
			return err
		}
		switch src := remote.Record; {
		case !fetchedFor(r.preview, src):
			r.unfetched[src.ID] = src
		case src.Failure != "":
			p.Code = run.Inputs{}
			p.Blocker = &resolve.Blocker{
				Reason: workspace.ReasonFetchFailed, Failed: true,
				Message: "Could not fetch " + remote.Address.String() + ": " + src.Failure,
			}
			return nil
		}
	}
	if r.followsBase(remote.Record) {
		r.useMerge(&p.Code)
	}
	return nil
}
