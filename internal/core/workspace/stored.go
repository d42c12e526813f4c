package workspace

import (
	"encoding/json"
	"fmt"

	"furrow/internal/core/run"
)

// plainWorkspace is a Workspace without its methods, so that decoding it does not recurse.
type plainWorkspace Workspace

// storedWorkspace reads today's stored format and that of schema 9, in one pass.
type storedWorkspace struct {
	plainWorkspace
	State  storedState  `json:"state"`
	Checks storedChecks `json:"checks"`
}

// UnmarshalJSON reads the stored format.
func (w *Workspace) UnmarshalJSON(data []byte) error {
	var stored storedWorkspace
	if err := json.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("decode a workspace: %w", err)
	}
	*w = Workspace(stored.plainWorkspace)
	w.State = stored.State.upgraded()
	w.Checks = stored.Checks.upgraded()
	return nil
}

type storedState struct {
	State
	// Encrypted is absent in schema 9.
	Encrypted *bool `json:"encrypted"`
}

func (s storedState) upgraded() State {
	if s.Encrypted != nil {
		s.State.Encrypted = *s.Encrypted
		return s.State
	}
	// Only an encrypted state shows no resources and is not known to be empty.
	s.State.Encrypted = s.Hosted() && s.VersionID != "" && s.Resources == 0 && !s.Empty
	return s.State
}

// storedChecks adds the fields over which schema 9 spreads the current check.
type storedChecks struct {
	Checks
	RunID     string   `json:"runID"`
	Requested string   `json:"requested"`
	Serving   []string `json:"serving"`
	Full      bool     `json:"full"`
	Open      Check    `json:"open"`
	Replay    struct {
		Replay
		ID          string    `json:"id"`
		Missed      *run.Miss `json:"missed"`
		Fingerprint string    `json:"fingerprint"`
		Audit       *Trace    `json:"audit"`
	} `json:"replay"`
}

func (s storedChecks) upgraded() Checks {
	checks, replay := s.Checks, s.Replay
	checks.Replay = replay.Replay
	if checks.Current.State != CheckIdle || checks.Current.Requests.Any() || checks.Current.Requests.Full {
		return checks
	}
	var current CurrentCheck
	switch {
	case s.RunID != "":
		current = CurrentCheck{State: CheckPlanning, ID: s.RunID, Due: s.Open.Due, Began: s.Open.Began}
		current.Why = s.Open.Why
		current.Fingerprint = replay.Fingerprint
	case replay.Audit != nil && replay.ID != "":
		current = CurrentCheck{State: CheckAuditing, ID: replay.ID, Audited: replay.Audit}
	case replay.Audit != nil:
		current = CurrentCheck{State: CheckAuditDue, Audited: replay.Audit}
	case replay.ID != "":
		current = CurrentCheck{State: CheckReplaying, ID: replay.ID, Due: s.Open.Due}
	case replay.Missed != nil:
		current = CurrentCheck{State: CheckPlanDue, Due: s.Open.Due, Began: s.Open.Began, Why: replay.Missed}
	}
	current.Requests = CheckRequests{Waiting: s.Requested, Taken: s.Serving, Full: s.Full}
	checks.Current = current
	return checks
}
