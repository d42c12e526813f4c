package preview

import (
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/preview"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
)

// admit gives the preview its items: the suspects whose inputs differ from today's, and all that depend on those.
func (s *Service) admit(tx *store.Tx, p *preview.Preview, found *findings) error {
	// The transaction may be run again, so the findings keep their own items.
	items := map[*candidate]*preview.Item{}
	var reached []*candidate
	for _, c := range found.candidates {
		items[c] = new(c.item)
		if err := s.judge(tx, c, items[c]); err != nil {
			return fmt.Errorf("compare workspace %s with today's: %w", c.item.Name, err)
		}
		if items[c].Direct || c.item.Effect == preview.Renamed {
			reached = append(reached, c)
		}
	}
	for i := 0; i < len(reached); i++ {
		for _, reader := range reached[i].readers {
			if !slices.Contains(reached, reader) {
				reached = append(reached, reader)
			}
		}
		if len(reached) > preview.MaxWorkspaces {
			return tooMany(preview.MaxWorkspaces)
		}
	}
	slices.SortFunc(reached, func(a, b *candidate) int { return strings.Compare(a.item.Name, b.item.Name) })
	for _, c := range reached {
		p.Items = append(p.Items, items[c])
		if err := s.keep(tx, p, items[c], c.proposal); err != nil {
			return err
		}
	}
	link(p, reached)
	return useArchives(tx, p)
}

// link has each item wait for its upstreams. What specs name goes first, so that any circle is broken at a state.
func link(p *preview.Preview, candidates []*candidate) {
	for _, c := range candidates {
		spec := c.proposal.Workspace().Spec
		for _, name := range spec.Upstreams() {
			route := preview.ByOrder
			if len(spec.OutputsUsed(name)) > 0 {
				route = preview.ByOutputs
			}
			if upstream := p.Item(name); upstream != nil {
				p.Link(p.Item(c.item.Name), upstream, route)
			}
		}
	}
	for _, c := range candidates {
		for _, name := range c.statesRead {
			if upstream := p.Item(name); upstream != nil {
				p.Link(p.Item(c.item.Name), upstream, preview.ByState)
			}
		}
	}
}

// keep stores a proposal. A new workspace gets a stand-in, which is removed from the start, so that no list has it.
func (s *Service) keep(tx *store.Tx, p *preview.Preview, it *preview.Item, proposal *preview.Proposal) error {
	ws := proposal.Workspace()
	if pinned := ws.State.Pinned; pinned != nil {
		it.AddPlace(pinned.Claim())
	}
	p.Keep(proposal.Code.Archive)
	if proposal.Destroy != nil {
		p.Keep(proposal.Destroy.Archives()...)
	}
	if err := blob.Proposal(p.ID, ws.ID).Put(tx, proposal); err != nil {
		return fmt.Errorf("save the proposal of %s: %w", ws.Name, err)
	}
	if it.Effect != preview.New {
		return nil
	}
	if err := lifecycle.AddStandIn(tx, ws); err != nil {
		return err
	}
	return tx.AddPreviewPart(p.ID, store.PreviewStandIn, ws.ID)
}

// judge finds out whether the change itself alters a candidate's inputs.
func (s *Service) judge(tx *store.Tx, c *candidate, it *preview.Item) error {
	proposal := c.proposal
	ws := proposal.Workspace()
	if ws.Spec.Module != "" && c.suspect {
		// The rehearsal's copy was rolled back.
		if _, err := trees.KeepFiles(tx, ws.OrgID, map[string][]byte{"main.tf": []byte(ws.Spec.Module)}); err != nil {
			return fmt.Errorf("store the inline module: %w", err)
		}
	}
	if it.Effect == preview.New {
		it.Direct = ws.Spec.Declared()
		return nil
	}
	today, err := tx.Workspace(ws.ID)
	if err != nil {
		return fmt.Errorf("read the workspace: %w", err)
	}
	it.Scope = today.Scope()
	if isNotRun(ws) {
		it.Direct = ws.Deletion != nil && today.Deletion == nil
		return nil
	}
	before, blocked, err := s.inputsOf(tx, today)
	if err != nil {
		return err
	}
	proposal.BlockedToday = blocked != ""
	// A dependent's code is named too, since that decides whether it keeps its modules.
	code, err := lifecycle.CompareCode(s.Env, tx, today, ws.Spec.Paths, &before, &proposal.Code)
	if err != nil || !c.suspect {
		return err
	}
	it.Why.Files = code.Cause
	after, blocker := proposal.Inputs(nil)
	if !code.Same || today.Deletion != nil || blocker != nil && blocker.Message != blocked {
		it.Direct = true
		return nil
	}
	after.UseCodeOf(before)
	had, err := lifecycle.Fingerprint(s.Env, before)
	if err != nil {
		return err
	}
	has, err := lifecycle.Fingerprint(s.Env, after)
	// An edit also starts a run of inputs that have not been reached yet, as the end of policy observe does.
	it.Direct = has != had || ws.Generation != today.Generation && !hasReached(ws, has)
	return err
}

// inputsOf returns what a run of the workspace would be given today, and the message of whatever keeps it from running.
func (s *Service) inputsOf(tx *store.Tx, ws *workspace.Workspace) (in run.Inputs, blocked string, err error) {
	loaded, err := inputs.Load(tx, ws)
	if err != nil {
		return in, "", err
	}
	in, blocker := loaded.Sources.Inputs()
	if blocker != nil {
		blocked = blocker.Message
	}
	_, _, err = inputs.FindCode(s.Env, tx, loaded.Sources, loaded.PoolID, &in)
	return in, blocked, err
}

// hasReached reports whether the inputs with the fingerprint have been applied or, under observe, planned.
func hasReached(ws *workspace.Workspace, fingerprint string) bool {
	if last := ws.LastAttempt; ws.Spec.Policy == workspace.Observe {
		return last != nil && last.Ending == workspace.EndedWell && last.Fingerprint == fingerprint
	}
	return ws.Applied != nil && !ws.Dirty && ws.Applied.Fingerprint == fingerprint
}
