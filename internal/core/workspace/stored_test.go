package workspace

import (
	"encoding/json"
	"reflect"
	"testing"

	"furrow/internal/core/run"
)

// reopen reads a stored workspace, and requires that it is the same once it has been stored again.
func reopen(t *testing.T, stored string) Workspace {
	t.Helper()
	var first, second Workspace
	if err := json.Unmarshal([]byte(stored), &first); err != nil {
		t.Fatal(err)
	}
	again, err := json.Marshal(first)
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(again, &second); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(first.Checks, second.Checks) || !reflect.DeepEqual(first.State, second.State) {
		t.Errorf("%s changed when it was stored as %s", stored, again)
	}
	return first
}

func TestChecksOfSchema9KeepTheirState(t *testing.T) {
	const at = `"2026-01-01T00:00:00Z"`
	miss, audited := &run.Miss{Reason: "why"}, &Trace{RunID: "run-0"}
	for stored, want := range map[string]CurrentCheck{
		`{"replay":{"fingerprint":"old"}}`: {},
		`{"requested":"b","serving":["a"],"full":true}`: {
			Requests: CheckRequests{Waiting: "b", Taken: []string{"a"}, Full: true},
		},
		`{"open":{"due":` + at + `},"replay":{"id":"replay-1"}}`: {State: CheckReplaying, ID: "replay-1", Due: someTime},
		`{"open":{"began":` + at + `},"replay":{"missed":{"reason":"why"}}}`: {
			State: CheckPlanDue, Began: someTime, Why: miss,
		},
		`{"runID":"run-1","open":{"why":{"reason":"why"}},"replay":{"fingerprint":"f"}}`: {
			State: CheckPlanning, ID: "run-1", Why: miss, Fingerprint: "f",
		},
		`{"replay":{"audit":{"runID":"run-0"}}}`:          {State: CheckAuditDue, Audited: audited},
		`{"replay":{"id":"r","audit":{"runID":"run-0"}}}`: {State: CheckAuditing, ID: "r", Audited: audited},
	} {
		if got := reopen(t, `{"checks":`+stored+`}`).Checks.Current; !reflect.DeepEqual(got, want) {
			t.Errorf("%s is read as %+v, not %+v", stored, got, want)
		}
	}
	got := reopen(t, `{"checks":{"failures":2,"replay":{"trace":{"runID":"run-0"},"rest":4,"distrusted":true}}}`).Checks
	want := Checks{Failures: 2, Replay: Replay{Trace: audited, SkipCount: 4, Distrusted: true}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the rest is read as %+v, not %+v", got, want)
	}
}

func TestEncryptionIsInferredOnlyForSchema9(t *testing.T) {
	for stored, want := range map[string]bool{
		`{}`:                                     false,
		`{"versionID":"sv-1"}`:                   true,
		`{"versionID":"sv-1","empty":true}`:      false,
		`{"versionID":"sv-1","resources":1}`:     false,
		`{"versionID":"sv-1","encrypted":false}`: false,
		`{"versionID":"sv-1","encrypted":true}`:  true,
	} {
		if got := reopen(t, `{"state":`+stored+`}`).State.HostedEncrypted(); got != want {
			t.Errorf("whether %s is encrypted: got %t", stored, got)
		}
	}
}
