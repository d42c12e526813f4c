//go:build linux

package main

import (
	"context"

	"furrow/internal/core/fault"
	"furrow/internal/core/gate"
	"furrow/internal/protocol"
)

// orphan makes Furrow forget the workspace, and returns what it was.
func (t *team) orphan(ctx context.Context) (*snapshot, error) {
	last, err := t.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	t.earlier = nil
	return last, t.requestDelete(ctx, protocol.DeleteRequest{Orphan: true})
}

// adopting returns an action that gives the workspace a state file, or else a version.
func (t *team) adopting(file []byte, version string) action {
	return func(ctx context.Context) error {
		_, err := persist(ctx, func() (protocol.StateVersion, error) {
			return t.client.AdoptState(ctx, t.name, file, version)
		})
		if fault.Is(err, fault.Conflict) {
			return nil // An earlier request may have worked. If none has, the workspace does not settle.
		}
		return err
	}
}

func (t *team) redeclareOrphan(ctx context.Context) error {
	last, err := t.orphan(ctx)
	if err != nil {
		return err
	}
	return inTurn(t.declare, t.meets(gate.ExistingState), t.adopting(nil, last.version), t.correct)(ctx)
}

// declareBesideState takes a new name, so that the file is the only sign of the resources.
func (t *team) declareBesideState(ctx context.Context) error {
	last, err := t.orphan(ctx)
	if err != nil {
		return err
	}
	return inTurn(
		t.called(t.name+"f"), t.declaring(withFile("terraform.tfstate", string(last.state))), t.meets(gate.ExistingState),
		t.adopting(last.state, ""), t.correct,
	)(ctx)
}

// declareOverBackend is how a team moves in: a new workspace, whose module's backend has live state. Nothing need stop
// it.
func (t *team) declareOverBackend(ctx context.Context) error {
	if _, err := t.orphan(ctx); err != nil {
		return err
	}
	return inTurn(t.called(t.name+"b"), t.correct)(ctx)
}

func (t *team) mistypeBackend(ctx context.Context) error {
	if err := t.declareWith(ctx, withFile("backend.tf", backendBlock(t.owner()+"-typo"))); err != nil {
		return err
	}
	st, err := t.rest(ctx)
	if err != nil {
		return err
	}
	if st.Reason != "StateMoved" {
		return t.unstopped("runs did not stop for a state that has moved")
	}
	t.counts.add("Mistakes stopped by", "StateMoved")
	return t.correct(ctx)
}

// earlierLacksSomething reports whether a repair on the state from before the last edit would create an object twice.
func (t *team) earlierLacksSomething() bool {
	if t.earlier == nil {
		return false
	}
	file, err := readStateFile(t.earlier.state)
	_, lacks := file.values().lacks(t.cloud.Live(t.owner()))
	return err == nil && lacks
}

// puttingBack returns an action that makes the state of a snapshot the current one.
func (t *team) puttingBack(s *snapshot) action {
	return func(ctx context.Context) error {
		if t.habit == ownBackend {
			return t.bucket.write(ctx, t.stateKey(), s.state)
		}
		_, err := persist(ctx, func() (protocol.StateVersion, error) {
			return t.client.Rollback(ctx, t.name, protocol.RollbackRequest{Version: s.version})
		})
		return err
	}
}

// checkUntilRepairWaits asks for checks until the repair that follows one has made its plan. A fault may fail that
// plan.
func (t *team) checkUntilRepairWaits(ctx context.Context) error {
	for {
		result, err := t.sync(ctx, t.client.StartSync)
		if err != nil || !result.Drifted {
			return err
		}
		st, err := t.rest(ctx)
		if err != nil || waits(st) {
			return err
		}
		if st.Reason == "RepairStopped" {
			_, _ = t.client.Act(ctx, t.name, protocol.Retry) // The next round shows whether it worked.
		}
	}
}

// rollBack puts an older state in place while repairs are on.
func (t *team) rollBack(ctx context.Context) error {
	if !t.earlierLacksSomething() {
		if err := t.replaceTop(ctx); err != nil {
			return err
		}
	}
	newest, err := t.snapshot(ctx)
	if err != nil {
		return err
	}
	// A hosted state's serial goes on rising.
	t.wentBack = t.habit == ownBackend
	defer func() { t.wentBack = false }()
	return inTurn(
		t.declaring(repairsOn), t.puttingBack(t.earlier), t.checkUntilRepairWaits, t.meets(gate.StateWentBack),
		t.declaring(), t.discard, t.puttingBack(newest), t.checkClean, t.settle,
	)(ctx)
}
