package manifest

import (
	"encoding/json"
	"strings"
	"testing"
)

func stackWith(defaults, own string) string {
	return native("Stack", "s") +
		"spec:\n  defaults: " + defaults + "\n  workspaces:\n  - name: a\n    spec: " + own + "\n"
}

func TestAWorkspaceOfAStackReadsAsIfItsDefaultsWereWrittenOut(t *testing.T) {
	for _, c := range []struct{ defaults, own, same string }{
		{"{profiles: [aws], pool: p}", "", "{profiles: [aws], pool: p}"},
		{"{profiles: [aws], pool: p}", "{}", "{profiles: [aws], pool: p}"},
		{"{profiles: [aws]}", "{profiles: [gcp]}", "{profiles: [gcp]}"},
		{"{profiles: [aws], pool: p, gateway: true}", `{profiles: [], pool: "", gateway: false}`, "{gateway: false}"},
		{"{vars: {a: 1, b: {x: 1}}}", "{vars: {b: {y: 2}, c: null}}", "{vars: {a: 1, b: {y: 2}, c: null}}"},
		{"{vars: {a: 1, b: 2}}", "{vars: {a: null}}", "{vars: {b: 2}}"},
		{"{vars: {a: 1}}", "{vars: {}}", "{}"},
		{"{vars: {a: 1, b: 2}}", "{varsFrom: {a: {secret: s, key: k}}}",
			"{vars: {b: 2}, varsFrom: {a: {secret: s, key: k}}}"},
		{"{varsFrom: {a: {secret: s, key: k}}}", "{varsFrom: {a: {workspace: w, output: o}}}",
			"{varsFrom: {a: {workspace: w, output: o}}}"},
		{"{approval: manual}", "{approval: }", "{approval: manual}"},
		{"{approval: manual}", "{approval: null}", "{}"},
		{"{sync: {enabled: true, period: 1h}}", "{sync: {enabled: false}}", "{sync: {enabled: false, period: 1h}}"},
		{"{sync: {enabled: true, period: 1h}}", "{sync: {schedule: '0 * * * *'}}",
			"{sync: {enabled: true, schedule: '0 * * * *'}}"},
		{"{sync: {enabled: true}}", "{sync: ~}", "{}"},
		{"{engine: {binary: tofu, version: 1.10.6}}", "{engine: {binary: terraform}}", "{engine: {binary: terraform}}"},
		{"{engine: {binary: tofu}}", "{engine: {version: 1.10.6}}", "{engine: {binary: tofu, version: 1.10.6}}"},
		{"{source: 'git::https://h.example/a.git', sourceSecret: s}", "{module: '# m'}", "{module: '# m'}"},
		{"{source: ./app}", "{vars: {a: 1}}", "{source: ./app, vars: {a: 1}}"},
	} {
		enter(t, files{
			"merged.yaml": stackWith(c.defaults, c.own), "plain.yaml": stackWith("{}", c.same), "app/main.tf": "",
		})
		want, err := json.Marshal(load(t, "plain.yaml").Documents)
		if err != nil {
			t.Fatal(err)
		}
		got, err := json.Marshal(load(t, "merged.yaml").Documents)
		if err != nil || string(got) != string(want) {
			t.Errorf("%s beneath %s gives\n%s, and not\n%s (%v)", c.defaults, c.own, got, want, err)
		}
	}
}

func TestAnErrorInADefaultIsReportedOnceAtItsOwnLine(t *testing.T) {
	enter(t, files{"s.yaml": stackWith("{aprove: auto, policy: all}", "{}") + "  - name: b\n"})
	wantLines(t, refusal(t, "s.yaml"),
		"s.yaml:5: spec.defaults.aprove: unknown field", "s.yaml:5: spec.defaults.policy: ")
}

func TestDefaultsCannotMultiplyPastTheLimitOfAFile(t *testing.T) {
	large := "{module: '#" + strings.Repeat("x", 1<<20) + "'}"
	enter(t, files{"s.yaml": stackWith(large, "{}") + strings.Repeat("  - name: b\n", 40)})
	if got := refusal(t, "s.yaml")[0]; !strings.HasPrefix(got, "s.yaml:5: spec.defaults: repeated for 41 workspaces") {
		t.Error(got)
	}
}
