package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"furrow/internal/console"
	"furrow/internal/core/notify"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

var testNow = time.Date(2026, 1, 14, 10, 7, 0, 0, time.UTC)

func TestDescribeWorkspace(t *testing.T) {
	changes := []run.Change{{
		Address:    "aws_vpc.main",
		Action:     run.Update,
		Attributes: []run.AttributeChange{{Path: "tags.Name", Before: `"x"`, After: `"y"`}},
	}}
	var out strings.Builder
	describeWorkspace(&out, protocol.Workspace{
		Header: protocol.Header{Metadata: protocol.Metadata{Name: "network", CreatedAt: testNow.Add(-72 * time.Hour)}},
		Spec:   workspace.Spec{Source: "./network"},
		Status: &protocol.WorkspaceStatus{
			Status:   workspace.Status{Phase: workspace.NeedsApproval, Message: "The repair waits."},
			Revision: "abc123",
			Outputs: map[string]json.RawMessage{
				"big": []byte("9007199254740993"),
				"url": []byte(`"a\u0026b"`),
				"pw":  []byte(`"(sensitive)"`),
			},
			State: protocol.StateStatus{Resources: 2},
			Sync: &protocol.SyncStatus{
				Last:    testNow.Add(-5 * time.Second),
				Next:    testNow.Add(time.Minute),
				Method:  workspace.ByPlan,
				Verdict: workspace.DriftFound,
			},
			Drift: &workspace.Drift{Since: testNow.Add(-time.Hour), Total: 3, Changes: changes},
			Run: &protocol.Run{
				ID:          "run-1",
				Workspace:   "network",
				Status:      run.Planned,
				Confirmable: true,
				Counts:      run.Counts{Change: 1},
				Changes:     changes,
				Affects:     []string{"app"},
			},
		},
	}, testNow)
	assertText(t, strings.ReplaceAll(out.String(), "`", "'"), `NAME     PHASE          RESOURCES  CHECKED  AGE
network  NeedsApproval  2          5s       3d

The repair waits.

Outputs:
  big  9007199254740993
  pw   (sensitive)
  url  "a&b"

Details:
  Source      ./network
  Revision    abc123
  Run         run-1 planned +0 ~1 -0
  Last check  2026-01-14T10:06:55Z (5s ago), drifted, by plan
  Next check  2026-01-14T10:08:00Z (in 1m)

Drift since 2026-01-14T09:07:00Z (60m ago); a repair would:
  update   aws_vpc.main
    ~ tags.Name = "x" -> "y"
  and 2 more

Plan run-1 for network: 0 to add, 1 to change, 0 to destroy.
  update   aws_vpc.main
    ~ tags.Name = "x" -> "y"
It changes outputs, and so affects: app

Run 'furrow approve run-1' to apply this plan, or 'furrow discard run-1'.
`)
}

func TestTablesAlignWideTextAndDropControls(t *testing.T) {
	var out strings.Builder
	console.PrintTable(&out, "A B C", [][]string{
		{"日本", "", "x\ny\tz"}, {"\x1b[31mred", "\x1b]0;t\a", "\u009b\u202e\r"},
	}, func(row []string) []string {
		return row
	})
	assertText(t, out.String(), "A     B       C\n日本  -       x y z\nred   \ufffd]0;t\ufffd  \ufffd\ufffd\n")
}

func TestValidateMasksSecrets(t *testing.T) {
	docs := protocol.Documents{
		Secrets:       []protocol.Secret{{Spec: workspace.Secret{Data: map[string]string{"password": "hunter2"}}}},
		Notifications: []protocol.Notification{{Spec: notify.Spec{URL: "https://u:hunter2@hooks.example/hunter2?k=hunter2"}}},
	}
	for _, format := range []console.Format{console.AsYAML, console.AsJSON} {
		var out strings.Builder
		if err := printDocuments(&out, format, docs); err != nil {
			t.Fatal(err)
		}
		if text := out.String(); strings.Contains(text, "hunter2") || strings.Count(text, workspace.Masked) != 2 {
			t.Errorf("%s shows:\n%s", format, text)
		}
	}
	if docs.Secrets[0].Spec.Data["password"] != "hunter2" {
		t.Error("masking changed the documents")
	}
}

func TestRawOutput(t *testing.T) {
	outputs := state.Outputs{
		"text": {Value: []byte(`"a\n\"b\""`)},
		"big":  {Value: []byte("9007199254740993")},
		"list": {Value: []byte("[1]")},
	}
	for name, want := range map[string]string{"text": "a\n\"b\"", "big": "9007199254740993", "list": "", "absent": ""} {
		var out strings.Builder
		if err := printOutput(&out, outputs, name, true); out.String() != want || (err != nil) != (want == "") {
			t.Errorf("%s gave %q, %v; want %q", name, out.String(), err, want)
		}
	}
}

func TestLogLinesSpanParts(t *testing.T) {
	long := strings.Repeat("é", 1<<20)
	log := []byte("plain\r\n\n" + `{"@level":"info","@module":"tofu.ui","@message":"` + long + `","type":"log"}` +
		"\nunfinished")
	var out strings.Builder
	printer := logPrinter{w: &out}
	for ; len(log) > 0; log = log[min(4099, len(log)):] {
		printer.add(log[:min(4099, len(log))])
	}
	printer.flush()
	assertText(t, strings.Replace(out.String(), long, "LONG", 1), "plain\n\nLONG\nunfinished\n")
}
