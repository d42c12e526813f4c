package control

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/mask"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// outputSet is some outputs of a workspace, for a caller who may read those that are not secret.
type outputSet struct {
	ws  *workspace.Workspace
	all state.Outputs
	// secret names those that are sensitive, or that hold a secret although the module does not say so.
	secret map[string]bool
	// refusal is why the caller may not see those. It is nil if they may.
	refusal error
}

func newOutputSet(tx *store.Tx, c access.Caller, ws *workspace.Workspace, all state.Outputs) (outputSet, error) {
	set := outputSet{ws: ws, all: all, secret: map[string]bool{}}
	for name, output := range all {
		set.secret[name] = output.Sensitive || ws.Outputs[name].Sensitive
	}
	set.refusal = authorize(tx, c, access.RevealOutputs, ws)
	if set.refusal != nil && fault.CodeOf(set.refusal) == "" {
		return set, set.refusal
	}
	return set, nil
}

// show returns the outputs that the query asks for, and what that gives away.
func (set outputSet) show(q protocol.OutputQuery) (protocol.Outputs, disclosure, error) {
	shown := protocol.Outputs{Outputs: state.Outputs{}}
	names := slices.Sorted(maps.Keys(set.all))
	if q.Name != "" {
		_, exists := set.all[q.Name]
		switch {
		case !exists:
			return shown, disclosure{}, noSuchOutput(q.Name, names)
		case set.secret[q.Name] && set.refusal != nil:
			return shown, disclosure{}, fault.New(fault.Forbidden, "output %s is sensitive: %v", q.Name, set.refusal)
		}
		names = []string{q.Name}
	}
	var revealed []string
	for _, name := range names {
		output := set.all[name]
		switch {
		case !set.secret[name]:
		case set.refusal != nil:
			shown.Withheld = append(shown.Withheld, name)
			continue
		case q.Masked && output.Sensitive:
			shown.Inexact = shown.Inexact || !state.SurvivesFloat64(output.Value)
			output.Value = nil
		default:
			revealed = append(revealed, name)
		}
		shown.Outputs[name] = output
	}
	if len(revealed) == 0 {
		return shown, disclosure{}, nil
	}
	return shown, disclosure{set.ws, outputRevealed, strings.Join(revealed, ", ")}, nil
}

func noSuchOutput(name string, names []string) error {
	if len(names) == 0 {
		return fault.New(fault.NotFound, "the workspace has no outputs; they are published by a successful apply")
	}
	return fault.New(fault.NotFound, "no output is named %q; there are: %s", name, strings.Join(names, ", "))
}

// Outputs reads a workspace's published outputs.
func (s *Service) Outputs(
	ctx context.Context, c access.Caller, ref Ref, q protocol.OutputQuery,
) (protocol.Outputs, error) {
	return disclose(ctx, s, c, func(tx *store.Tx) (protocol.Outputs, disclosure, error) {
		ws, err := ref.findFor(tx, c, access.ReadOutputs, tx.Workspace)
		if err != nil {
			return protocol.Outputs{}, disclosure{}, err
		}
		set, err := newOutputSet(tx, c, ws, ws.Outputs)
		if err != nil {
			return protocol.Outputs{}, disclosure{}, err
		}
		return set.show(q)
	})
}

// StateOutputs reads the outputs in a state version, or in the state that a workspace with this ID
// keeps in its own backend. Sensitive ones have no value.
func (s *Service) StateOutputs(ctx context.Context, c access.Caller, ownerID string) (protocol.Outputs, error) {
	return s.queryState(ctx, c, ownerID, protocol.OutputQuery{Masked: true})
}

// StateOutput reads one of the outputs that StateOutputs lists, in clear.
func (s *Service) StateOutput(ctx context.Context, c access.Caller, ownerID, name string) (state.Output, error) {
	if name == "" {
		return state.Output{}, fault.New(fault.NotFound, "output not found")
	}
	shown, err := s.queryState(ctx, c, ownerID, protocol.OutputQuery{Name: name})
	return shown.Outputs[name], err
}

func (s *Service) queryState(
	ctx context.Context, c access.Caller, ownerID string, q protocol.OutputQuery,
) (protocol.Outputs, error) {
	if ownerID == "" {
		shown, _, err := outputSet{}.show(q)
		return shown, err
	}
	return disclose(ctx, s, c, func(tx *store.Tx) (protocol.Outputs, disclosure, error) {
		set, err := outputsInState(tx, c, ownerID)
		if err != nil {
			return protocol.Outputs{}, disclosure{}, named(err, "state %q", ownerID)
		}
		return set.show(q)
	})
}

func outputsInState(tx *store.Tx, c access.Caller, ownerID string) (outputSet, error) {
	v, err := optional(tx.StateVersion(ownerID))
	if err != nil {
		return outputSet{}, err
	}
	var ws *workspace.Workspace
	if v == nil {
		ws, err = authorizeID(tx, c, access.ReadOutputs, ownerID)
	} else {
		ws, err = authorizeVersion(tx, c, v)
	}
	if err != nil {
		return outputSet{}, err
	}
	summary, err := optional(summaryOf(ownerID).Get(tx))
	if err != nil {
		return outputSet{}, fmt.Errorf("read the state's summary: %w", err)
	}
	set, err := newOutputSet(tx, c, ws, summary.Outputs)
	if err != nil {
		return set, err
	}
	secrets, err := secretsInState(tx, ws, v)
	if err != nil {
		return set, err
	}
	masker := mask.New(secrets)
	for name, output := range set.all {
		set.secret[name] = set.secret[name] || masker.Contains(output.Value)
	}
	return set, nil
}

// secretsInState returns what to mask in a state version, or with none, in the state in the workspace's own backend.
func secretsInState(tx *store.Tx, ws *workspace.Workspace, v *state.Version) (secrets []string, err error) {
	runIDs := []string{ws.AttemptedRunID}
	if v == nil {
		late, err := optional(lateSecretsOf(ws.ID).Get(tx))
		if err != nil {
			return nil, fmt.Errorf("read the late secrets: %w", err)
		}
		secrets = late.Values
	} else {
		runIDs = append(runIDs, v.RunID)
		secrets, err = versionSecrets(tx, v)
		if err != nil {
			return nil, fmt.Errorf("find the secrets of state version %s: %w", v.ID, err)
		}
	}
	for _, id := range slices.Compact(runIDs) {
		in, err := optional(inputsOf(id).Get(tx))
		if err != nil {
			return nil, fmt.Errorf("read the inputs of run %s: %w", id, err)
		}
		secrets = slices.Concat(secrets, in.Secrets, in.FormerSecrets)
	}
	return secrets, nil
}

// limitToPlainOutputs records which outputs a workspace may use only while they are not sensitive: those
// that were named by someone who cannot read sensitive ones, until someone who can applies the document.
func (b *batch) limitToPlainOutputs(one borrower) error {
	ws := one.ws
	upstreams, err := b.tx.WorkspacesNamed(b.orgID, ws.Spec.Upstreams())
	if err != nil {
		return fmt.Errorf("find the upstreams: %w", err)
	}
	byName := map[string]*workspace.Workspace{}
	for _, up := range upstreams {
		byName[up.Name] = up
	}
	limited := workspace.PlainOnly{}
	for _, ref := range ws.Spec.AllRefs() {
		if ref.Secret != "" || b.caller.Can(access.RevealOutputs, b.orgScope()) {
			continue
		}
		up := byName[ref.Workspace]
		if up != nil && (up.SharesWith(ws) || b.caller.Can(access.RevealOutputs, up.Scope())) {
			continue
		}
		had := slices.Contains(one.had, use{protocol.KindWorkspace, ref.Workspace, ref.Output})
		if had && !ws.PlainOnly.Has(ref.Workspace, ref.Output) {
			continue
		}
		if !had && up != nil && up.Outputs[ref.Output].Sensitive {
			return fault.New(fault.Forbidden, "workspace %[1]s: output %[2]s of workspace %[3]s is sensitive, and "+
				"naming it needs plan access to %[3]s; have someone with that apply this document, "+
				"or have its admin run `furrow state share %[3]s --add %[1]s`", ws.Name, ref.Output, up.Name)
		}
		limited.Add(ref.Workspace, ref.Output)
	}
	ws.PlainOnly = limited
	return nil
}
