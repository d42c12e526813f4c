package preview

import (
	"fmt"
	"maps"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/preview"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// given is what a workspace gets from the plans of its upstreams.
type given struct {
	// outputs has, by upstream, those that the spec names and that change.
	outputs map[string]run.PlannedOutputs
	states  []run.PlannedState
	// stateChanges says that a state which the workspace reads gets other outputs.
	stateChanges bool
}

// gather collects what an item gets from its upstreams, and records in the item those that matter to it.
func (st step) gather(it *preview.Item, ws *workspace.Workspace) (g given, err error) {
	g.outputs = map[string]run.PlannedOutputs{}
	it.Why.Upstreams = nil
	for _, link := range it.After {
		upstream := st.preview.Item(link.Name)
		switch link.Route {
		case preview.ByOutputs:
			g.outputs[link.Name], err = st.namedOutputs(upstream, ws.Spec.OutputsUsed(link.Name))
			link.Outputs = slices.Sorted(maps.Keys(g.outputs[link.Name]))
		case preview.ByState:
			if len(upstream.ChangedOutputs) > 0 && !upstream.Doubtful(link.Route) {
				g.stateChanges = true
				link.Outputs, err = st.addState(&g, upstream, ws)
			}
		case preview.ByOrder:
		}
		if err != nil {
			return g, fmt.Errorf("read the planned outputs of %s: %w", link.Name, err)
		}
		if len(link.Outputs) > 0 || upstream.Doubtful(link.Route) || link.Route == preview.ByOrder && !upstream.Unaffected {
			it.Why.Upstreams = append(it.Why.Upstreams, link)
		}
	}
	return g, nil
}

// namedOutputs returns those of an upstream's outputs that have one of the names, and change. Nothing is known of the
// outputs of an upstream that has failed or is deferred.
func (st step) namedOutputs(upstream *preview.Item, names []string) (run.PlannedOutputs, error) {
	outputs := run.PlannedOutputs{}
	if upstream.Doubtful(preview.ByOutputs) {
		proposal, err := st.proposal(upstream)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			outputs[name] = run.UnknownValue(proposal.Workspace().Outputs[name].Sensitive)
		}
		return outputs, nil
	}
	if len(upstream.ChangedOutputs) == 0 || upstream.Effect == preview.Pruned {
		return outputs, nil
	}
	report, err := st.report(upstream)
	for _, name := range names {
		if slices.Contains(upstream.ChangedOutputs, name) {
			outputs[name] = report.Output(name)
		}
	}
	return outputs, err
}

// addState adds an upstream's planned state, as far as the reader's runs may read that state. It returns the names of
// the changed outputs that the reader gets.
func (st step) addState(g *given, upstream *preview.Item, reader *workspace.Workspace) ([]string, error) {
	report, err := st.report(upstream)
	if err != nil {
		return nil, err
	}
	proposal, err := st.proposal(upstream)
	if err != nil {
		return nil, err
	}
	if report.Place != "" {
		// The backend itself decides who may read it.
		g.states = append(g.states, run.PlannedState{Place: report.Place, Outputs: report.Outputs})
	}
	owner, shared := proposal.Workspace(), report.Outputs
	reaches := owner.SharesWith(reader)
	if !reaches {
		grants, err := st.tx.GrantsIn(owner.OrgID)
		if err != nil {
			return nil, fmt.Errorf("read the grants: %w", err)
		}
		reaches = access.OutputsReach(grants, owner.Scope(), reader.Scope())
		shared = maps.Clone(shared)
		maps.DeleteFunc(shared, func(_ string, output run.PlannedValue) bool { return output.Sensitive })
	}
	if reaches {
		byName := run.PlannedState{Workspace: owner.Name, FormerNames: owner.Naming.Former, Outputs: shared}
		g.states = append(g.states, byName)
	}
	if !reaches && report.Place == "" {
		return nil, nil
	}
	return upstream.ChangedOutputs, nil
}
