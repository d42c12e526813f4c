package states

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
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// outputSet is a workspace's outputs, for a caller who may at least read the outputs that are not secret.
type outputSet struct {
	ws  *workspace.Workspace
	all state.Outputs
	// secret names the outputs that are sensitive, or that contain a secret although the module does not say so.
	secret map[string]bool
	// refusal is why the caller may not see the secret outputs. It is nil if they may.
	refusal error
}

func newOutputSet(tx *store.Tx, c access.Caller, ws *workspace.Workspace, all state.Outputs) (outputSet, error) {
	set := outputSet{ws: ws, all: all, secret: map[string]bool{}}
	for name, output := range all {
		set.secret[name] = output.Sensitive || ws.Outputs[name].Sensitive
	}
	set.refusal = authz.Authorize(tx, c, access.RevealOutputs, ws)
	if set.refusal != nil && fault.CodeOf(set.refusal) == "" {
		return set, set.refusal
	}
	return set, nil
}

// show returns the outputs that the query asks for, and what that gives away.
func (set outputSet) show(q protocol.OutputQuery) (protocol.Outputs, authz.Disclosure, error) {
	shown := protocol.Outputs{Outputs: state.Outputs{}}
	names := slices.Sorted(maps.Keys(set.all))
	if q.Name != "" {
		_, exists := set.all[q.Name]
		switch {
		case !exists:
			return shown, authz.Disclosure{}, noSuchOutput(q.Name, names)
		case set.secret[q.Name] && set.refusal != nil:
			return shown, authz.Disclosure{}, fault.New(fault.Forbidden, "output %s is sensitive: %s",
				q.Name, fault.Message(set.refusal))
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
		return shown, authz.Disclosure{}, nil
	}
	return shown, authz.Disclosure{Of: set.ws, Action: authz.OutputRevealed, Detail: strings.Join(revealed, ", ")}, nil
}

func noSuchOutput(name string, names []string) error {
	if len(names) == 0 {
		return fault.New(fault.NotFound, "the workspace has no outputs; they are published by a successful apply")
	}
	return fault.New(fault.NotFound, "no output is named %q; there are: %s", name, strings.Join(names, ", "))
}

// Outputs reads a workspace's published outputs.
func (s *Service) Outputs(
	ctx context.Context, c access.Caller, ref authz.Ref, q protocol.OutputQuery,
) (protocol.Outputs, error) {
	return authz.Disclose(ctx, s.Env, c, func(tx *store.Tx) (protocol.Outputs, authz.Disclosure, error) {
		ws, err := ref.FindFor(tx, c, access.ReadOutputs, tx.Workspace)
		if err != nil {
			return protocol.Outputs{}, authz.Disclosure{}, err
		}
		set, err := newOutputSet(tx, c, ws, ws.Outputs)
		if err != nil {
			return protocol.Outputs{}, authz.Disclosure{}, err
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
	return authz.Disclose(ctx, s.Env, c, func(tx *store.Tx) (protocol.Outputs, authz.Disclosure, error) {
		set, err := outputsInState(tx, c, ownerID)
		if err != nil {
			return protocol.Outputs{}, authz.Disclosure{}, authz.NameNotFound(err, "state %q", ownerID)
		}
		return set.show(q)
	})
}

func outputsInState(tx *store.Tx, c access.Caller, ownerID string) (outputSet, error) {
	v, err := usecase.Optional(tx.StateVersion(ownerID))
	if err != nil {
		return outputSet{}, err
	}
	var ws *workspace.Workspace
	if v == nil {
		ws, err = authz.AuthorizeID(tx, c, access.ReadOutputs, ownerID)
	} else {
		ws, err = authorizeVersion(tx, c, v)
	}
	if err != nil {
		return outputSet{}, err
	}
	summary, err := usecase.Optional(blob.StateSummary(ownerID).Get(tx))
	if err != nil {
		return outputSet{}, fmt.Errorf("read the state's summary: %w", err)
	}
	set, err := newOutputSet(tx, c, ws, summary.Outputs)
	if err != nil {
		return set, err
	}
	secrets, err := SecretsInState(tx, ws, v)
	if err != nil {
		return set, err
	}
	masker := mask.New(secrets)
	for name, output := range set.all {
		set.secret[name] = set.secret[name] || masker.Contains(output.Value)
	}
	return set, nil
}

// SecretsInState returns the values to mask in a state version. If v is nil, it returns the values to mask in the
// state in the workspace's own backend.
func SecretsInState(tx *store.Tx, ws *workspace.Workspace, v *state.Version) (secrets []string, err error) {
	runIDs := []string{ws.AttemptedRunID}
	if v == nil {
		late, err := usecase.Optional(blob.LateSecrets(ws.ID).Get(tx))
		if err != nil {
			return nil, fmt.Errorf("read the late secrets: %w", err)
		}
		secrets = late.Values
	} else {
		runIDs = append(runIDs, v.RunID)
		secrets, err = lifecycle.VersionSecrets(tx, v)
		if err != nil {
			return nil, fmt.Errorf("find the secrets of state version %s: %w", v.ID, err)
		}
	}
	for _, id := range slices.Compact(runIDs) {
		in, err := usecase.Optional(blob.RunInputs(id).Get(tx))
		if err != nil {
			return nil, fmt.Errorf("read the inputs of run %s: %w", id, err)
		}
		secrets = slices.Concat(secrets, in.Secrets, in.FormerSecrets)
	}
	return secrets, nil
}
