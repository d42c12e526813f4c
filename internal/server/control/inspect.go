package control

import (
	"bytes"
	"cmp"
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/planjson"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// Overview is a workspace with what a reader wants beside it, from one snapshot.
type Overview struct {
	Workspace
	// Shown is its status as the native API gives it.
	Shown *protocol.WorkspaceStatus
	// Sync is the spec's, or else a profile's.
	Sync           *workspace.Sync
	Runs, Versions int
}

// Overview reads a workspace.
func (s *Service) Overview(ctx context.Context, c access.Caller, ref Ref) (Overview, error) {
	return readListed(ctx, s, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (o Overview, err error) {
		if o.Workspace, err = withOrg(tx, ws); err != nil {
			return o, err
		}
		described, err := s.describeWorkspace(tx, ws)
		if err != nil {
			return o, err
		}
		o.Shown = described.Status
		o.Sync, err = loadSync(tx, ws)
		if store.IsDamage(err) {
			o.Shown.Phase, o.Shown.Reason = workspace.Failed, workspace.ReasonDamaged
			o.Shown.Message = workspace.DamageMessage(err)
		} else if err != nil {
			return o, err
		}
		if o.Runs, err = tx.CountRuns(ws.ID); err == nil {
			o.Versions, err = tx.CountStateVersions(ws.ID)
		}
		return o, err
	})
}

// StateComparison is how a state version differs from an earlier one.
type StateComparison struct {
	// Base is nil for a workspace's first version.
	Version, Base *state.Version
	planjson.StateDiff
	// Refusal says why the files could not be compared.
	Refusal string
	// Withheld says that values must be left out, because secrets among them may not be marked.
	Withheld bool
}

// CompareStates compares one of a workspace's state versions with another, by default the one before it.
// With reveal, values are shown even if secrets among them may not be marked, which is as good as reading the state.
func (s *Service) CompareStates(
	ctx context.Context, c access.Caller, ref Ref, id, baseID string, reveal bool,
) (StateComparison, error) {
	return disclose(ctx, s, c, func(tx *store.Tx) (StateComparison, disclosure, error) {
		ws, err := ref.findFor(tx, c, access.Read, tx.Workspace)
		if err != nil {
			return StateComparison{}, disclosure{}, err
		}
		compared, err := compareStates(tx, ws, id, baseID)
		if err != nil || !compared.Unmarked || !reveal {
			compared.Withheld = compared.Unmarked
			return compared, disclosure{}, err
		}
		err = c.Require(access.ReadState, ws.Scope())
		if err != nil {
			return StateComparison{}, disclosure{}, err
		}
		return compared, disclosure{ws, stateCompared, id + ", with its values"}, nil
	})
}

func compareStates(tx *store.Tx, ws *workspace.Workspace, id, baseID string) (compared StateComparison, err error) {
	if baseID == "" {
		earlier, err := tx.StateVersions(ws.ID, store.Window{After: id, Limit: 1})
		if err != nil {
			return compared, err
		}
		baseID = append(earlier, &state.Version{})[0].ID
	}
	var secrets []string
	load := func(id string) (*state.Version, []byte, error) {
		v, err := tx.StateVersion(id)
		if err != nil || v.WorkspaceID != ws.ID || v.Pending {
			return nil, nil, named(cmp.Or(err, store.ErrNotFound), "state version %q", id)
		}
		held, err := secretsInState(tx, ws, v)
		if err != nil {
			return nil, nil, err
		}
		secrets = append(secrets, held...)
		raw, err := tx.Blob(stateBlob(id))
		return v, raw, named(err, "the file of state version %q", id)
	}
	var before, after []byte
	if compared.Version, after, err = load(id); err == nil && baseID != "" {
		compared.Base, before, err = load(baseID)
	}
	if err != nil {
		return compared, err
	}
	if compared.StateDiff, err = planjson.CompareStates(before, after, secrets); fault.Is(err, fault.Invalid) {
		compared.Refusal, err = err.Error(), nil
	}
	return compared, err
}

// maxLogExcerpt bounds what LogExcerpt reads to find its lines.
const maxLogExcerpt = 8 << 20

// LogExcerpt is some lines of a log. The first may lack its beginning, if it is very long.
type LogExcerpt struct {
	LogPart
	// Start is where in the log the excerpt begins.
	Start int64
}

// LogExcerpt reads the lines of a phase's log that come before an offset, or the last ones if that is zero.
func (s *Service) LogExcerpt(ctx context.Context, c access.Caller, runID string, phase run.Phase, before int64, lines int) (LogExcerpt, error) {
	var followed *run.Run
	excerpt, err := readRun(ctx, s, c, runID, func(tx *store.Tx, r Run) (e LogExcerpt, err error) {
		followed = r.Run
		if e.Size, err = tx.LogSize(runID, phase); err != nil {
			return e, err
		}
		e.Closed, e.Start = r.PhaseOver(phase), min(cmp.Or(before, e.Size), e.Size)
		for step := int64(128 << 10); e.Start > 0 && len(e.Data) < maxLogExcerpt && bytes.Count(e.Data, []byte("\n")) <= lines; step *= 2 {
			size := min(step, e.Start)
			earlier, err := shownLog(tx, r.Run, phase, e.Start-size, size)
			if err != nil {
				return e, err
			}
			e.Data, e.Start = append(earlier, e.Data...), e.Start-size
		}
		for range bytes.Count(e.Data, []byte("\n")) - lines {
			skip := bytes.IndexByte(e.Data, '\n') + 1
			e.Data, e.Start = e.Data[skip:], e.Start+int64(skip)
		}
		return e, nil
	})
	if err == nil {
		s.Follow(ctx, followed)
	}
	return excerpt, err
}
