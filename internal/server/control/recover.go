package control

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/enginelog"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// Recovery says why a workspace is held, and which planned changes its state does not show as made.
func (s *Service) Recovery(ctx context.Context, c access.Caller, ref Ref) (protocol.Recovery, error) {
	return read(ctx, s, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (protocol.Recovery, error) {
		if ws.Hold == nil {
			return protocol.Recovery{}, fault.New(fault.Conflict, "workspace %s is not held", ws.Name)
		}
		suspects, err := suspects(tx, ws)
		return protocol.Recovery{RunID: ws.Hold.RunID, Reason: ws.Hold.Reason, Since: ws.Hold.Since, Suspects: suspects}, err
	})
}

func suspects(tx *store.Tx, ws *workspace.Workspace) ([]protocol.Suspect, error) {
	changes, err := optional(changesOf(ws.Hold.RunID).Get(tx))
	if err != nil {
		return nil, err
	}
	summary, err := latestSummary(tx, ws)
	if err != nil {
		return nil, err
	}
	inState := map[string]bool{}
	for _, resource := range summary.Resources {
		inState[resource.Address] = true
	}
	started, err := startedAddresses(tx, ws.Hold)
	if err != nil {
		return nil, err
	}
	found := []protocol.Suspect{}
	for _, change := range changes {
		// An update or a replacement cannot be told from the address alone, so it is always listed.
		made := change.Action == run.Create && inState[change.Address] || change.Action == run.Delete && !inState[change.Address]
		harmless := strings.HasPrefix(change.Address, run.OutputPrefix) || slices.Contains([]run.Action{run.Import, run.Move, run.Forget}, change.Action)
		if !made && !harmless {
			found = append(found, protocol.Suspect{Address: change.Address, Action: change.Action, Started: started[change.Address]})
		}
	}
	return found, nil
}

// startedAddresses adds what the apply's log shows to what its worker reported, if it did.
func startedAddresses(tx *store.Tx, hold *workspace.Hold) (map[string]bool, error) {
	size, err := tx.LogSize(hold.RunID, run.ApplyPhase)
	if err != nil {
		return nil, err
	}
	log, err := tx.ReadLog(hold.RunID, run.ApplyPhase, 0, size)
	var digest enginelog.Digest
	for line := range bytes.Lines(log) {
		digest.Add(line)
	}
	started := map[string]bool{}
	for _, address := range slices.Concat(digest.Started(), hold.Started) {
		started[address] = true
	}
	return started, err
}

// release lifts a hold. The held run's lease is revoked, so state that comes later cannot become current.
func (u *unit) release(by string) error {
	if u.ws.Hold != nil {
		if err := u.tx.RevokeJob(u.ws.Hold.RunID); err != nil {
			return err
		}
	}
	return u.Release(by)
}
