//go:build linux

package main

import (
	"context"
	"slices"

	tfe "github.com/hashicorp/go-tfe"

	"furrow/internal/core/gate"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// editOutside begins with a clean check, so that the next is tried as a replay. One more replays the drift.
func (t *team) editOutside(ctx context.Context) error {
	return inTurn(t.checkClean, t.editByHand, t.check, t.check, t.putBack, t.settle)(ctx)
}

func (t *team) deleteOutside(ctx context.Context) error {
	return inTurn(t.checkClean, t.byHand("top", t.cloud.Destroy), t.repair, t.settle)(ctx)
}

func (t *team) editAfterFix(ctx context.Context) error {
	unrelated := withFile("outputs.tf", `output "note" { value = "unrelated" }`)
	return inTurn(t.editByHand, t.declaring(destructive, unrelated), t.meets(gate.UndoesDrift), t.putBack, t.correct)(ctx)
}

func (t *team) repairAfterDiscard(ctx context.Context) error {
	return inTurn(
		t.declaring(manual, withEnv("TF_VAR_size", "small")), t.meets(""), t.discard, t.editByHand, t.repair,
		t.correct,
	)(ctx)
}

func (t *team) blindChecks(ctx context.Context) error {
	return inTurn(
		t.declaring(withEnv("TF_CLI_ARGS_plan", "-refresh=false")), t.settle, t.editByHand, t.check, t.putBack,
		t.correct,
	)(ctx)
}

// destroyTarget expects checks of the other resources to go on.
func (t *team) destroyTarget(ctx context.Context) error {
	t.checker.history.amend(t.owner(), func(w *wish) { delete(w.shapes, "top") })
	if err := t.upload(ctx, tfe.RunCreateOptions{
		IsDestroy:   new(true),
		TargetAddrs: []string{addressOf("top")},
	}); err != nil {
		return err
	}
	if err := t.editByHand(ctx); err != nil {
		return err
	}
	result, err := t.sync(ctx, t.client.StartSync)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(result.Changes, func(c run.Change) bool { return c.Address == addressOf("base") }) {
		return t.checker.violate(t.owner(), truthful,
			"after a targeted destroy, a check of %s misses what was done by hand to base", t.owner())
	}
	if err := t.putBack(ctx); err != nil {
		return err
	}
	// The state from before the destroy is no settled one to go back to.
	defer func() { t.earlier = nil }()
	return t.replaceTop(ctx)
}

// applyTarget expects drift to stay in the status after an apply that did not look at it.
func (t *team) applyTarget(ctx context.Context) error {
	if err := inTurn(t.editByHand, t.check)(ctx); err != nil {
		return err
	}
	if err := t.upload(ctx, tfe.RunCreateOptions{TargetAddrs: []string{addressOf(planObject)}}); err != nil {
		return err
	}
	st, err := t.rest(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(st.Conditions, func(c workspace.Condition) bool { return c.Reason == "NoDrift" }) {
		return t.checker.violate(t.owner(), truthful,
			"after a targeted apply, %s shows NoDrift, although base is still as it was set by hand", t.owner())
	}
	return inTurn(t.putBack, t.uploadAll, t.settle)(ctx)
}
