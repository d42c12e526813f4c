package planjson_test

import (
	"strings"
	"testing"

	"furrow/internal/core/fault"
	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/terraform/planjson"
)

// flat returns a change's text on one line, with single spaces.
func flat(c run.Change) string { return strings.Join(strings.Fields(c.Text()), " ") }

// details lists every attribute of every change in a plan, of which none may show a secret.
func details(t *testing.T, document []byte, summary run.Plan, m *mask.Masker) (text string) {
	t.Helper()
	for _, change := range summary.Changes {
		d, err := planjson.Detail(document, change.Address, m)
		if err != nil {
			t.Fatal(err)
		}
		text += "\n" + flat(d)
	}
	if secret := anySecret.FindString(text); secret != "" {
		t.Errorf("%s shows in%s", secret, text)
	}
	return text
}

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in%s", part, text)
		}
	}
}

// compareStates lists how two states that an engine wrote differ, which must show no secret.
func compareStates(t *testing.T, before, after []byte) (text string) {
	t.Helper()
	diff, err := planjson.CompareStates(before, after, nil)
	if err != nil || diff.Unmarked {
		t.Fatalf("error %v, unmarked %v", err, diff.Unmarked)
	}
	for _, change := range diff.Changes {
		text += "\n" + flat(change.Draw(false))
	}
	if secret := anySecret.FindString(text); secret != "" {
		t.Errorf("%s shows in%s", secret, text)
	}
	return text
}

func TestOddStatesAreRefusedOrHidden(t *testing.T) {
	for _, raw := range []string{`{"encryption_version": "v0"}`, `{"resources": 1}`, `[`} {
		if _, err := planjson.CompareStates(nil, []byte(raw), nil); !fault.Is(err, fault.Invalid) {
			t.Errorf("%s gives %v", raw, err)
		}
	}
	holds(
		t,
		compareStates(
			t, nil,
			[]byte(
				`{"terraform_version": "1.12.0", "resources": [{"type": "x", "name": "a", "module": "module.m",
					"instances": [{"index_key": "k",
		"attributes": {"list": ["plain", "s3cr3t-1"], "set": [{"key": "s3cr3t-2"}], "copy": "at s3cr3t-1",
			"map": {"s3cr3t-1": 1}, "pin": 7},
		"sensitive_attributes": [[{"type": "get_attr", "value": "list"},
			{"type": "index", "value": {"value": 1, "type": "number"}}],
			[{"type": "get_attr", "value": "set"}, {"type": "index", "value": {"value": {"key": "s3cr3t-2"}}}],
			[{"type": "get_attr", "value": "pin"}]]}]}]}`,
			),
		),
		`create module.m.x.a["k"] + copy = (sensitive) + list = [ + "plain" + (sensitive) ] + map = { + "(sensitive)" = 1 `+
			`} + pin = (sensitive) + set = (sensitive)`,
	)
}

func FuzzCompareStates(f *testing.F) {
	f.Add([]byte(`{"outputs": {"o": {"value": [1], "sensitive": true}}}`),
		[]byte(`{"resources": [{"instances": [{"attributes": {"a": [1, {"b": 2}]}, "sensitive_attributes": [[{"value": `+
			`"a"}, {"value": {"value": 1}}]]}]}]}`))
	f.Fuzz(func(t *testing.T, before, after []byte) {
		compared, err := planjson.CompareStates(before, after, []string{"secret"})
		if err != nil && !fault.Is(err, fault.Invalid) {
			t.Fatal(err)
		}
		for _, change := range compared.Changes {
			change.Draw(false)
		}
		if diff, _ := planjson.CompareStates(after, after, nil); len(diff.Changes) > 0 {
			t.Fatalf("a state differs from itself: %v", diff)
		}
	})
}
