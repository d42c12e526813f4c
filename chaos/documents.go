//go:build linux

package main

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	coreengine "furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/pool"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// papers are a team's directory of documents: one Secret, one Profile and one Workspace.
type papers struct{ protocol.ApplyRequest }

func (p *papers) spec() *workspace.Spec { return &p.Workspaces[0].Spec }

func (p *papers) env() map[string]string { return p.Profiles[0].Spec.Env }

// tweak makes the papers differ from the team's usual ones.
type tweak func(*papers)

func header(kind protocol.Kind, name string) protocol.Header {
	return protocol.Header{APIVersion: protocol.APIVersion, Kind: kind, Metadata: protocol.Metadata{Name: name}}
}

func quoted(text string) json.RawMessage { return json.RawMessage(strconv.Quote(text)) }

func (t *team) papers(tweaks ...tweak) protocol.ApplyRequest {
	spec := workspace.Spec{
		Project:  t.project(),
		Profiles: []string{t.owner()},
		Engine:   coreengine.Choice{Binary: t.binary},
		Approval: workspace.ApproveAuto,
		// The team asks for each check itself, so that it knows what the ledger held meanwhile.
		Sync: &workspace.Sync{Enabled: new(true), Period: "3650d"},
	}
	profile := workspace.Profile{
		Env:     map[string]string{"PROBE_LEDGER": t.cloud.url, "PROBE_ACCOUNT": "production", "TF_VAR_size": size},
		EnvFrom: map[string]workspace.SecretKey{"PROBE_TOKEN": {Secret: t.owner(), Key: "token"}},
	}
	if t.habit != alone {
		spec.Pool = poolName
	}
	if t.habit == uploads {
		spec.Execution = "remote"
	} else {
		spec.Module = module
		spec.Files = t.design.files()
		spec.Vars = map[string]json.RawMessage{"value": quoted(t.design.value)}
	}
	if t.habit == ownBackend {
		spec.Files["backend.tf"] = backendBlock(t.owner())
		for _, entry := range t.bucket.Env() {
			name, value, _ := strings.Cut(entry, "=")
			profile.Env[name] = value
		}
	}
	p := papers{protocol.ApplyRequest{Set: "production/" + t.owner()}}
	p.Secrets = []protocol.Secret{{
		Header: header(protocol.KindSecret, t.owner()),
		Spec:   workspace.Secret{Data: map[string]string{"token": "correct-horse"}},
	}}
	p.Profiles = []protocol.Profile{{Header: header(protocol.KindProfile, t.owner()), Spec: profile}}
	p.Workspaces = []protocol.Workspace{{Header: header(protocol.KindWorkspace, t.name), Spec: spec}}
	for _, change := range tweaks {
		change(&p)
	}
	return p.ApplyRequest
}

func (t *team) apply(ctx context.Context, req protocol.ApplyRequest) error {
	_, err := persist(ctx, func() (protocol.ApplyResponse, error) { return t.client.Apply(ctx, req) })
	return err
}

// declare applies the team's documents as they stand.
func (t *team) declare(ctx context.Context) error { return t.apply(ctx, t.papers(t.tweaks...)) }

// declareWith makes the documents differ from the usual ones in just these ways, and applies them.
func (t *team) declareWith(ctx context.Context, tweaks ...tweak) error {
	t.tweaks = tweaks
	return t.declare(ctx)
}

// project is the name of the team's project, and of the variable set that it has.
func (t *team) project() string { return "team" + strconv.Itoa(t.number) }

// provide makes the team's project and variable set, unless they exist.
func (t *team) provide(ctx context.Context) error {
	_, err := persist(ctx, func() (protocol.Project, error) {
		return t.client.CreateProject(ctx, protocol.ProjectChange{Name: new(t.project())})
	})
	if err != nil && !fault.Is(err, fault.Conflict) && !fault.Is(err, fault.Invalid) {
		return err
	}
	_, err = persist(ctx, func() (protocol.Pool, error) {
		return t.client.UpdatePool(ctx, pool.DefaultName, protocol.PoolChange{AllWorkspaces: new(true)})
	})
	if err != nil {
		return err
	}
	_, err = persist(ctx, func() (protocol.VariableSet, error) {
		set, err := t.client.VariableSet(ctx, t.project())
		if !fault.Is(err, fault.NotFound) {
			return set, err
		}
		return t.client.CreateVariableSet(ctx, protocol.VariableSetChange{
			Name: new(t.project()), Projects: protocol.TargetChange{Add: []string{t.project()}},
			Variables: []variable.Variable{{Key: "tier", Value: tier, Category: variable.Terraform}},
		})
	})
	return err
}
