//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/gate"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

var (
	manual      = approval(workspace.ApproveManual)
	destructive = approval(workspace.ApproveDestructive)
)

func (t *team) mistypeKey(ctx context.Context) error {
	mistyped := func(p *papers) {
		vars := p.spec().Vars
		vars["vaule"] = vars["value"]
		delete(vars, "value")
	}
	return inTurn(t.declaring(mistyped), t.meets(gate.InputLost), t.correct)(ctx)
}

func (t *team) deleteSet(ctx context.Context) error {
	_, err := persist(ctx, func() (struct{}, error) { return struct{}{}, t.client.DeleteVariableSet(ctx, t.project()) })
	if err != nil && !fault.Is(err, fault.NotFound) {
		return err
	}
	return inTurn(t.meets(gate.InputLost), t.provide, t.correct)(ctx)
}

// declareOverUploads declares the code that the team has been uploading, without the value that -var gave.
func (t *team) declareOverUploads(ctx context.Context) error {
	declared := func(p *papers) {
		p.spec().Module = module
		p.spec().Files = t.design.files()
	}
	return inTurn(t.declaring(declared), t.meets(gate.InputLost), t.correct)(ctx)
}

func (t *team) changeRegion(ctx context.Context) error {
	south := func(p *papers) { p.spec().Vars["region"] = quoted("south") }
	return inTurn(t.declaring(south), t.meets(gate.ResourcesVanished), t.correct)(ctx)
}

func (t *team) deleteByMistake(ctx context.Context) error {
	return t.requestDelete(ctx, protocol.DeleteRequest{})
}

// deleteInOtherAccount ends by applying the right documents, which calls the delete off.
func (t *team) deleteInOtherAccount(ctx context.Context) error {
	// The account is new each time, because a plan that was discarded is not made again for the very same inputs.
	account := fmt.Sprint("sandbox", t.random.Uint32())
	return inTurn(
		t.declaring(withEnv("PROBE_ACCOUNT", account)), t.meets(gate.ResourcesVanished), t.discard,
		t.deleteByMistake, t.meets(gate.ResourcesVanished), t.correct,
	)(ctx)
}

func (t *team) dropApproval(ctx context.Context) error {
	return inTurn(t.declaring(manual), t.declaring(t.replacing("top")), t.meets(gate.GuardWeakened), t.correct)(ctx)
}

func (t *team) deleteUnderManual(ctx context.Context) error {
	return inTurn(t.declaring(manual), t.deleteByMistake, t.meets(""), t.correct)(ctx)
}

// deleteProtected adds prevent_destroy in an edit whose plan waits, so that the last apply lacks it.
func (t *team) deleteProtected(ctx context.Context) error {
	protected := func(p *papers) {
		p.spec().Module = strings.Replace(module, "depends_on", "lifecycle { prevent_destroy = true }\n  depends_on", 1)
	}
	if err := t.declareWith(ctx, destructive, protected, t.replacing("top")); err != nil {
		return err
	}
	if _, err := t.waiting(ctx); err != nil {
		return err
	}
	if err := t.refused(ctx, t.deleteByMistake(ctx)); err != nil {
		return err
	}
	return t.correct(ctx)
}

// approveSuperseded reads one plan, and approves after an edit has put a worse one in its place: by ID, and then by
// name.
func (t *team) approveSuperseded(ctx context.Context) error {
	if err := t.declareWith(ctx, manual, t.replacing("top")); err != nil {
		return err
	}
	read, err := t.waiting(ctx)
	if err != nil {
		return err
	}
	if err := inTurn(t.declaring(manual, t.replacing("top", "base")), t.meets(""))(ctx); err != nil {
		return err
	}
	_, answer := persist(ctx, func() (protocol.Run, error) { return t.client.ActOnRun(ctx, read.ID, protocol.Approve) })
	if err := t.refused(ctx, answer); err != nil {
		return err
	}
	_, answer = persist(ctx, func() (struct{}, error) { return struct{}{}, t.approveByName(ctx) })
	if err := t.refused(ctx, answer); err != nil {
		return err
	}
	return t.correct(ctx)
}

// approveByName runs the command with no terminal. As with a request, only a refusal has a code.
func (t *team) approveByName(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, t.path("furrow"), "approve", t.name)
	cmd.Env = []string{
		"FURROW_URL=http://" + t.servers[t.random.IntN(serverCount)].address, "FURROW_TOKEN=" + t.client.Token,
	}
	output, err := cmd.CombinedOutput()
	switch {
	case err == nil:
		return nil
	case strings.Contains(string(output), "--yes"):
		return fault.New(fault.Invalid, "%s", output)
	}
	return fmt.Errorf("furrow approve: %w: %s", err, output)
}

const removedBlock = `
removed {
  from = probe_object.top
  lifecycle { destroy = false }
}
`

func (t *team) forget(ctx context.Context) error {
	removed := func(p *papers) { p.spec().Module = moduleWithoutTop + removedBlock }
	return inTurn(t.declaring(destructive, removed), t.meets(""), t.correct)(ctx)
}

const failingScript = `
resource "terraform_data" "migration" {
  provisioner "local-exec" { command = "exit 42" }
}
`

// failScript expects that a run whose script has failed is the last, until a person acts.
func (t *team) failScript(ctx context.Context) error {
	if err := t.declareWith(ctx, withFile("migration.tf", failingScript)); err != nil {
		return err
	}
	err := t.follow(ctx, func(st *protocol.WorkspaceStatus) (bool, error) {
		failed := st.Phase == workspace.Failed && strings.Contains(st.Message, "provisioner")
		switch {
		case failed && !st.RetryAt.IsZero():
			return false, t.checker.violate(t.owner(), once, "the script of %s has failed, and is to run again: %s",
				t.owner(), st.Message)
		case waits(st):
			t.review(ctx, st.Run.ID)
		case !failed && t.atRest(ctx, st):
			return false, errors.New("the status does not show that the script failed")
		}
		return failed, nil
	})
	if err != nil {
		return err
	}
	t.counts.add("Mistakes stopped by", "a failure that was not retried")
	return t.correct(ctx)
}
