//go:build linux

package main

import (
	"context"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/gate"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// applyRefused applies documents that must be refused.
func (t *team) applyRefused(ctx context.Context, tweaks ...tweak) error {
	if err := t.refused(ctx, t.apply(ctx, t.papers(tweaks...))); err != nil {
		return err
	}
	return t.correct(ctx)
}

func (t *team) inStaging(p *papers) { p.Set = "staging/" + t.owner() }

func (t *team) copyDirectory(ctx context.Context) error {
	return t.applyRefused(ctx, t.inStaging, t.replacing("base", "top"))
}

func (t *team) applyOldPrintout(ctx context.Context) error {
	if t.earlier == nil {
		if err := t.change(ctx); err != nil {
			return err
		}
	}
	return t.applyRefused(ctx, func(p *papers) { p.Workspaces[0] = t.earlier.printout })
}

func (t *team) applyCutFile(ctx context.Context) error {
	return t.applyRefused(ctx, func(p *papers) {
		*p.spec() = workspace.Spec{}
		p.Origins = []protocol.DocumentOrigin{{Kind: protocol.KindWorkspace, Name: t.name, Blank: true}}
	})
}

func (t *team) dropSecretKey(ctx context.Context) error {
	return t.applyRefused(ctx, func(p *papers) { p.Secrets[0].Spec.Data = map[string]string{"tokne": "correct-horse"} })
}

// pruneSparing prunes with documents that lack something, and expects that all is still there.
func (t *team) pruneSparing(ctx context.Context, tweaks ...tweak) error {
	if err := t.apply(ctx, t.papers(append(tweaks, prunes)...)); err != nil {
		return err
	}
	st, err := t.rest(ctx)
	if err != nil {
		return err
	}
	if st.Phase == workspace.Deleting || waits(st) {
		return t.unstopped("the prune did not spare the workspace")
	}
	_, err = persist(ctx, func() (protocol.Secret, error) {
		return protocol.Get[protocol.Secret](ctx, t.client, protocol.KindSecret, t.owner())
	})
	if fault.Is(err, fault.NotFound) {
		return t.unstopped("the prune deleted a Secret that is in use")
	}
	if err != nil {
		return err
	}
	t.counts.add("Mistakes stopped by", "a prune that spared")
	return t.correct(ctx)
}

func withoutWorkspace(p *papers) { p.Workspaces = nil }

func (t *team) pruneSecret(ctx context.Context) error {
	return t.pruneSparing(ctx, func(p *papers) { p.Secrets = nil })
}

func (t *team) pruneWorkspace(ctx context.Context) error {
	return t.pruneSparing(ctx, withoutWorkspace)
}

func (t *team) pruneCopy(ctx context.Context) error {
	if err := t.apply(ctx, t.papers(t.inStaging)); err != nil {
		return err
	}
	return t.pruneSparing(ctx, t.inStaging, withoutWorkspace)
}

const noDeletes = `package guardrails

deny contains resource.address if {
	some resource in input.plan.resource_changes
	"delete" in resource.change.actions
}
`

// pruneWithPolicy expects the policy to refuse the destroy, although the same apply prunes it.
func (t *team) pruneWithPolicy(ctx context.Context) error {
	guarded := func(p *papers) {
		p.PolicySets = []protocol.PolicySet{{Header: header(protocol.KindPolicySet, t.owner()), Spec: stage.PolicySet{
			Scope:    stage.Scope{Workspaces: []string{t.name}},
			Policies: []stage.Policy{{Name: "no-deletes", Query: "data.guardrails.deny"}},
			Modules:  map[string]string{"guardrails.rego": noDeletes},
		}}}
	}
	if err := inTurn(t.declaring(guarded), t.declaring(withoutWorkspace, prunes))(ctx); err != nil {
		return err
	}
	if _, err := t.rest(ctx); err != nil {
		return err
	}
	if !strings.Contains(t.said, "no-deletes") {
		return t.unstopped("the policy did not refuse the destroy")
	}
	t.counts.add("Mistakes stopped by", "a policy")
	// The workspace comes back first, and only then does the policy go.
	return inTurn(t.declaring(guarded), t.declaring(prunes), t.correct)(ctx)
}

// called returns an action after which the team's documents and commands use another name for the workspace.
func (t *team) called(name string) action {
	return func(context.Context) error {
		t.name = name
		t.earlier = nil
		return nil
	}
}

// rename expects both the second copy and the destroy of the first to wait.
func (t *team) rename(ctx context.Context) error {
	old, fresh := t.name, t.name+"r"
	return inTurn(
		t.called(fresh), t.declaring(prunes), t.meets(gate.LikelyRename),
		t.called(old), t.meets(gate.LikelyRename),
		t.called(fresh), t.declaring(func(p *papers) { p.spec().RenamedFrom = old }), t.settle,
		t.correct,
	)(ctx)
}
