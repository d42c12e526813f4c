package states

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
)

// Recovery says why a workspace is held, and which planned changes its state does not show as made.
func (s *Service) Recovery(ctx context.Context, c access.Caller, ref authz.Ref) (protocol.Recovery, error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (protocol.Recovery, error) {
		if ws.Hold == nil {
			return protocol.Recovery{}, fault.New(fault.Conflict, "workspace %s is not held", ws.Name)
		}
		recovery := protocol.Recovery{RunID: ws.Hold.RunID, Reason: ws.Hold.Reason, Since: ws.Hold.Since}
		var err error
		recovery.Suspects, err = suspects(tx, ws)
		if err != nil {
			return recovery, err
		}
		recovery.Imports = importFile(recovery.Suspects)
		offer, err := offerSurvivingState(tx, ws)
		recovery.Reason += offer
		return recovery, err
	})
}

// offerSurvivingState returns a paragraph on how to use the last state that the interrupted run handed in. It returns
// "" if the run handed in none, or if that state is already current.
func offerSurvivingState(tx *store.Tx, ws *workspace.Workspace) (string, error) {
	// Nothing else writes to a held workspace, so the run's versions are the newest.
	versions, err := tx.StateVersions(ws.ID, store.Window{Limit: 1})
	if err != nil || len(versions) == 0 {
		return "", err
	}
	v := versions[0]
	if v.RunID != ws.Hold.RunID || v.ID == ws.State.VersionID {
		return "", nil
	}
	release := "furrow recover " + ws.Name + " --release"
	// The pause keeps a run from starting on the older state.
	commands := []string{
		"furrow pause " + ws.Name,
		release,
		"furrow state rollback " + ws.Name + " " + v.ID,
		"furrow resume " + ws.Name,
	}
	if !ws.State.Hosted() {
		in, err := blob.RunInputs(v.RunID).Get(tx)
		if err != nil {
			return "", fmt.Errorf("read the run's inputs: %w", err)
		}
		commands = []string{
			"furrow state pull " + ws.Name + " --version " + v.ID + " > errored.tfstate",
			string(cmp.Or(in.Engine.Binary, engine.Tofu)) +
				" state push errored.tfstate    # in the root module, initialized with its backend",
			release,
		}
	}
	const offer = "\nThe apply's last state survives as %s (resources: %d), but is not in use. " +
		"What it holds needs no import. To take it:\n  %s"
	return fmt.Sprintf(offer, v.ID, v.Resources, strings.Join(commands, "\n  ")), nil
}
