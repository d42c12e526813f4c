package cli

import (
	"context"
	"strings"
	"testing"

	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

// runFurrow runs a command in this process, and returns all that it prints and its exit status.
func runFurrow(t *testing.T, stdin string, args ...string) (string, int) {
	t.Helper()
	var out strings.Builder
	root := Root()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&out)
	status := Execute(t.Context(), root)
	return out.String(), status
}

func TestBadUsageIsRefusedBeforeAnyRequest(t *testing.T) {
	t.Setenv("FURROW_URL", "http://"+testenv.FreeAddr(t))
	t.Setenv("FURROW_TOKEN", "token")
	const doc = "{apiVersion: furrow/v1, kind: Workspace, metadata: {name: a}, spec: {}}"
	for line, want := range map[string]string{
		"apply":                         "its own -f",
		"apply -f a.yaml b.yaml":        "its own -f",
		"apply -f - --prune":            "--set NAME",
		"apply -f - --set a/":           "ends with a slash",
		"apply -f - --wait --dry-run":   "remove --wait",
		"apply -f - --timeout 1m":       "add --wait",
		"get workspace":                 "a name is missing",
		"get widget a":                  "not a kind",
		"get resource stdcel/a":         `"stdcel" is not supported`,
		"get ws a -o wide":              "table|json|yaml",
		"list runs":                     "name a workspace",
		"list runs a -l k=v":            "no labels",
		"list ws a":                     "furrow get ws a",
		"list ws -l env":                "KEY=VALUE",
		"list ws --limit 3":             "for runs",
		"delete secret a --orphan":      "remove --orphan",
		"delete ws a --despite-use":     "is for Secrets",
		"delete run a":                  "furrow discard",
		"output a --raw":                "name the output",
		"output a b --raw -o json":      "[output raw]",
		"logs a --phase init":           "plan|apply",
		"logs ..":                       "not a valid name",
		"state push a":                  `unknown command "push"`,
		"schedule @daily --count 0":     "--count",
		"schedule @daily --from monday": "not a time",
		"list ws":                       "Is `furrow server` running?",
	} {
		if out, status := runFurrow(t, doc, strings.Fields(line)...); status != 1 || !strings.Contains(out, want) {
			t.Errorf("furrow %s: exit status %d, want 1 and %q in:\n%s", line, status, want, out)
		}
	}
	if out, status := runFurrow(t, "", "apply", "-f", t.TempDir(), "--prune"); status != 1 ||
		!strings.Contains(strings.ToLower(out), "no documents") {
		t.Errorf("pruning from an empty directory: exit status %d:\n%s", status, out)
	}
}

func TestMissingSettingsNameTheEnvFile(t *testing.T) {
	for _, env := range [][2]string{
		{"", "t"}, {"localhost:8080", "t"}, {"http://me:hunter2@127.0.0.1", "t"}, {"http://127.0.0.1", ""},
	} {
		t.Setenv("FURROW_URL", env[0])
		t.Setenv("FURROW_TOKEN", env[1])
		if _, err := NewClient(); err == nil || !strings.Contains(err.Error(), "`. DIR/env`") ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", env, err)
		}
	}
}

func TestInterruptionHasItsOwnStatus(t *testing.T) {
	if status := report(new(strings.Builder), context.Canceled, true); status != 130 {
		t.Errorf("exit status %d", status)
	}
}

func TestTargets(t *testing.T) {
	for kind, lines := range map[protocol.Kind][]string{
		protocol.KindWorkspace: {
			"Workspace a", "workspaces a", "WS/a", "resource stdterraform/a", "res stdterraform/a",
			"resources/stdterraform/a", "stdterraform/a",
		},
		protocol.KindProfile: {"profile a", "providerconfigs a", "pc/a"},
		kindRun:              {"run a"},
	} {
		for _, line := range lines {
			if got, name, err := parseTarget(strings.Fields(line)); got != kind || name != "a" || err != nil {
				t.Errorf("%s gave %s %q, %v", line, got, name, err)
			}
		}
	}
}

func TestSchedule(t *testing.T) {
	args := strings.Fields("schedule @daily --timezone Europe/Madrid --from 2026-03-28T12:00:00Z --count 2")
	out, _ := runFurrow(t, "", args...)
	assertText(t, out, "2026-03-29T00:00:00+01:00\n2026-03-30T00:00:00+02:00\n")
	out, _ = runFurrow(t, "", append(args, "--utc")...)
	assertText(t, out, "2026-03-28T23:00:00Z\n2026-03-29T22:00:00Z\n")
}

func TestValueFromStandardInput(t *testing.T) {
	for input, want := range map[string]string{"a\n": "a", "a\r\n": "a", " a ": " a ", "a\nb\n": "a\nb\n"} {
		s := session{stdin: strings.NewReader(input)}
		if got, err := s.readValue(t.Context(), "k", false); got != want || err != nil {
			t.Errorf("%q gave %q, %v", input, got, err)
		}
	}
}

func TestValueThatIsNotTextIsRefused(t *testing.T) {
	for _, input := range []string{"caf\xe9", "a\x00b\x00", "\xff\xfea\x00\x3d\xd8"} {
		s := session{stdin: strings.NewReader(input)}
		got, err := s.readValue(t.Context(), "k", false)
		if err == nil || !strings.Contains(err.Error(), "line 1 of the value of k is not UTF-8") {
			t.Errorf("%q gave %q, %v", input, got, err)
		}
	}
}

func TestStateSerialMustNameOneVersion(t *testing.T) {
	versions := []protocol.StateVersion{{ID: "c", Serial: 2}, {ID: "b", Serial: 2}, {ID: "a", Serial: 1}}
	for serial, want := range map[int64]string{1: "a", 2: "", 3: ""} {
		if got, err := versionWithSerial(versions, "ws", serial); got != want || (err != nil) != (want == "") {
			t.Errorf("serial %d gave %q, %v", serial, got, err)
		}
	}
}

func assertText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
