package states

import (
	"bytes"
	"fmt"
	"strings"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/terraform/enginelog"
)

// evidence is what is known of an apply that ended without a result. All its maps are by address.
type evidence struct {
	// inState has the addresses in the saved state. savedIDs has their IDs, if Furrow hosts the state.
	inState  map[string]bool
	savedIDs map[string]string
	// stale are the entries that may be from before the apply. Where the plan creates an address that has
	// such an entry, the entry describes an object which had vanished.
	stale map[string]bool
	// opaque says that the state is encrypted, and shows nothing.
	opaque bool

	// started and createdIDs come from the log: the changes that began, and the IDs of the objects that were created.
	started    map[string]bool
	createdIDs map[string]string
}

// suspects lists the planned changes that the saved state does not show as made.
func suspects(tx *store.Tx, ws *workspace.Workspace) ([]protocol.Suspect, error) {
	changes, err := usecase.Optional(blob.Changes(ws.Hold.RunID).Get(tx))
	if err != nil {
		return nil, fmt.Errorf("read the planned changes: %w", err)
	}
	var e evidence
	if err := e.readLog(tx, ws.Hold); err != nil {
		return nil, err
	}
	if err := e.readState(tx, ws); err != nil {
		return nil, err
	}
	found := []protocol.Suspect{}
	for _, change := range changes {
		address := change.Address
		if e.clears(change) {
			continue
		}
		suspect := protocol.Suspect{
			Address: address,
			Action:  change.Action,
			Started: e.started[address],
			ID:      e.createdIDs[address],
			InState: e.inState[address],
		}
		if suspect.ID != "" && !strings.Contains(address+suspect.ID, mask.Placeholder) {
			suspect.Import = state.ImportBlock(address, suspect.ID)
		}
		found = append(found, suspect)
	}
	return found, nil
}

// clears reports whether a change is harmless, or is surely in the saved state.
func (e *evidence) clears(change run.Change) bool {
	address := change.Address
	if strings.HasPrefix(address, run.OutputPrefix) || change.Action == run.Move || change.Action == run.Forget {
		return true
	}
	// A masked address would not be found in a state.
	readable := !e.opaque && !strings.Contains(address, mask.Placeholder)
	return run.ChangeEvidence{
		Action:    change.Action,
		Before:    run.Sighting{Readable: readable, Exists: e.stale[address]},
		After:     run.Sighting{Readable: readable, Exists: e.inState[address], ID: e.savedIDs[address]},
		CreatedID: e.createdIDs[address],
	}.Saved()
}

// readLog adds what the apply's log shows to what its worker reported, if it did.
func (e *evidence) readLog(tx *store.Tx, hold *workspace.Hold) error {
	size, err := tx.LogSize(hold.RunID, run.ApplyPhase)
	if err != nil {
		return fmt.Errorf("measure the apply's log: %w", err)
	}
	log, err := tx.ReadLog(hold.RunID, run.ApplyPhase, 0, size)
	if err != nil {
		return fmt.Errorf("read the apply's log: %w", err)
	}
	var digest enginelog.Digest
	for line := range bytes.Lines(log) {
		digest.Add(line)
	}
	e.started = setOf(append(digest.Started(), hold.Started...))
	e.createdIDs = digest.CreatedIDs()
	return nil
}

func (e *evidence) readState(tx *store.Tx, ws *workspace.Workspace) error {
	r, err := tx.Run(ws.Hold.RunID)
	if err != nil {
		return fmt.Errorf("read the interrupted run: %w", err)
	}
	latest, err := inputs.LatestSummary(tx, ws)
	if err != nil {
		return fmt.Errorf("read the state's summary: %w", err)
	}
	e.inState = addressesIn(latest)
	e.opaque = latest.Encrypted
	if !ws.State.Hosted() {
		// The summary is from before the apply, unless its worker could read the backend afterwards.
		e.stale = e.inState
		return nil
	}
	prior, err := usecase.Optional(blob.StateSummary(r.StateVersionID).Get(tx))
	if err != nil {
		return fmt.Errorf("read the summary of the state before the apply: %w", err)
	}
	e.stale = addressesIn(prior)
	if ws.State.VersionID == "" {
		return nil
	}
	raw, err := tx.Blob(blob.State(ws.State.VersionID))
	if err != nil {
		return fmt.Errorf("read the current state: %w", err)
	}
	e.savedIDs = state.ObjectIDs(raw)
	return nil
}

func addressesIn(summary state.Summary) map[string]bool {
	addresses := map[string]bool{}
	for _, resource := range summary.Resources {
		addresses[resource.Address] = true
	}
	return addresses
}

func setOf(items []string) map[string]bool {
	set := map[string]bool{}
	for _, item := range items {
		set[item] = true
	}
	return set
}

// importFile joins the suspects' import blocks into a file for the root module.
func importFile(suspects []protocol.Suspect) string {
	var blocks []string
	for _, suspect := range suspects {
		switch {
		case suspect.Import == "":
		case suspect.InState:
			blocks = append(blocks, "# The state has this address already. If that is the old object, `state rm` it, "+
				"or this block does nothing.\n"+suspect.Import)
		default:
			blocks = append(blocks, suspect.Import)
		}
	}
	return strings.Join(blocks, "\n")
}
