package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mattn/go-runewidth"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func progressRow(name string, phase workspace.Phase, reason string, busy bool) protocol.WorkspaceProgress {
	return protocol.WorkspaceProgress{
		Member: workspace.Member{Name: name, Phase: phase, Busy: busy},
		Reason: workspace.Reason(reason),
	}
}

func TestWaitVerdict(t *testing.T) {
	goal := waitGoal{names: []string{"kept", "pruned"}, gone: map[string]bool{"pruned": true}}
	ready := progressRow("kept", workspace.Ready, "", false)
	for name, tc := range map[string]struct {
		rows []protocol.WorkspaceProgress
		want int
	}{
		"ready and gone":    {[]protocol.WorkspaceProgress{ready}, 0},
		"deleted meanwhile": {nil, 2},
		"still busy":        {[]protocol.WorkspaceProgress{progressRow("kept", workspace.Ready, "", true)}, 2},
		"needs approval":    {[]protocol.WorkspaceProgress{progressRow("kept", workspace.NeedsApproval, "", false)}, 2},
		"drifted":           {[]protocol.WorkspaceProgress{progressRow("kept", workspace.Drifted, "", false)}, 2},
		"failed":            {[]protocol.WorkspaceProgress{progressRow("kept", workspace.Failed, "", false)}, 1},
		"held":              {[]protocol.WorkspaceProgress{progressRow("kept", workspace.Held, "", false)}, 1},
		"prune blocked": {
			[]protocol.WorkspaceProgress{ready, progressRow("pruned", workspace.Deleting, "Blocked", false)}, 2,
		},
		"pruned still there": {[]protocol.WorkspaceProgress{ready, progressRow("pruned", workspace.Ready, "", false)}, 2},
		"destroy failed": {
			[]protocol.WorkspaceProgress{ready, progressRow("pruned", workspace.Deleting, "DestroyFailed", false)}, 1,
		},
	} {
		if got := report(io.Discard, goal.verdict(goal.rows(protocol.Progress{Workspaces: tc.rows})), false); got != tc.want {
			t.Errorf("%s: exit status %d, want %d", name, got, tc.want)
		}
	}
}

func TestPersist(t *testing.T) {
	down, refused := errors.New("down"), fault.New(fault.NotFound, "no")
	for name, tc := range map[string]struct {
		outage     time.Duration
		then, want error
		losses     int
	}{
		"restart":  {outage: time.Minute, losses: 1},
		"refusal":  {then: refused, want: refused},
		"too long": {outage: time.Hour, want: down, losses: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, losses := time.Now(), 0
			_, err := persist(t.Context(), func(error) { losses++ }, func(context.Context) (int, error) {
				if time.Since(start) < tc.outage {
					return 0, down
				}
				return 0, tc.then
			})
			if !errors.Is(err, tc.want) || losses != tc.losses {
				t.Errorf("%s: got %v after %d notices, want %v after %d", name, err, losses, tc.want, tc.losses)
			}
		})
	}
}

func TestChangeLogPrintsOnlyChanges(t *testing.T) {
	var out strings.Builder
	log := changeLog{session: &session{stdout: &out}}
	rows := []protocol.WorkspaceProgress{
		progressRow("net", workspace.Reconciling, "", true), progressRow("web-1", workspace.Waiting, "", true),
	}
	log.show(rows)
	log.show(rows)
	rows[0].Run = &protocol.Run{Status: run.Applying, Counts: run.Counts{Add: 2}}
	log.show(rows)
	assertText(t, out.String(), "net    Reconciling\nweb-1  Waiting\nnet    Reconciling    applying +2 ~0 -0\n")
}

func TestBoardFitsAnyTerminal(t *testing.T) {
	var rows []protocol.WorkspaceProgress
	for i := range 30 {
		rows = append(rows, progressRow(fmt.Sprintf("ws-%d", i), workspace.Reconciling, "", true))
	}
	b := newBoard(false)
	b.update(rows, testNow)
	for i := range rows {
		rows[i].Phase, rows[i].Busy = workspace.Ready, false
	}
	rows[29].Phase, rows[29].Message = workspace.Failed, "壊れた\n\x1b[2Jbadly"
	b.update(rows, testNow.Add(3*time.Second))
	later := testNow.Add(time.Minute)
	assertText(t, strings.Join(b.lines(80, 3, later), "\n"),
		"✗ ws-29  Failed       3s  壊れた \ufffd[2Jbadly\n✓ ws-0   Ready        3s\n  and 28 more: 28 Ready")

	b.notice = "The server is away."
	for _, width := range []int{1, 2, 10, 29, 200} {
		for _, height := range []int{1, 2, 3, 30, 31} {
			lines := b.lines(width, height, later)
			if len(lines) > height {
				t.Errorf("%d lines in %d rows", len(lines), height)
			}
			for _, line := range lines {
				if runewidth.StringWidth(line) > width || strings.ContainsAny(line, "\x1b\n") {
					t.Errorf("%q in %d columns", line, width)
				}
			}
		}
	}
}

func TestWaitJudgesOnlyTheCallersChange(t *testing.T) {
	goal := goalReady("mine").including(&protocol.Watch{
		Users:      []string{"user"},
		Downstream: []protocol.Dependent{{Name: "down", Flow: "old"}},
	})
	unreachable := progressRow("mine", workspace.Ready, "Applied", false)
	unreachable.SourceError = "Could not fetch"
	if got := goal.verdict([]protocol.WorkspaceProgress{unreachable}); !errors.Is(got, console.ExitFailed) {
		t.Errorf("an unreachable source gives %v", got)
	}
	if got := goal.verdict([]protocol.WorkspaceProgress{
		progressRow("user", workspace.Failed, "CheckFailed", false),
	}); got != nil {
		t.Errorf("a failed check of a workspace that nobody named gives %v", got)
	}

	down := progressRow("down", workspace.Reconciling, "Running", true)
	down.Flow = "old"
	if goal.unsettled(down, nil) {
		t.Error("it waits for a run downstream that the change did not cause")
	}
	down.Flow = "new"
	if !goal.unsettled(down, nil) {
		t.Error("it does not wait for a run downstream that the change caused")
	}
	mine := progressRow("mine", workspace.Reconciling, "Running", true)
	if goal.unsettled(mine, []protocol.Mark{{Kind: protocol.KindWorkspace, Name: "mine"}}) {
		t.Error("it waits for the run of the apply that superseded it")
	}
}
