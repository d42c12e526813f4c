package opa

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/run"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "serve" {
		if Serve(context.Background(), os.Stdin, os.Stdout) != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
	m.Run()
}

func evaluate(t *testing.T, req Request) []Answer {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	req.Input = json.RawMessage(`{"plan": {"names": ["a", "b"], "password": "hunter2-secret", "big": 9007199254740993}}`)
	answers, err := Evaluate(t.Context(), []string{self, "serve"}, (*exec.Cmd).Start, req)
	if err != nil || len(answers) != len(req.Queries) {
		t.Fatalf("got %v (%v) for %v", answers, err, req.Queries)
	}
	return answers
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	cases := []struct {
		rules   string
		status  run.Verdict
		message string
	}{
		{`deny[msg] { msg := input.plan.names[_] }`, run.StageFailed, "a|b"},
		{`deny[msg] { re_match("z", input.plan.names[_]); msg := "no" }`, run.StagePassed, ""},
		{
			"import future.keywords\ndeny contains n if { some n in input.plan.names; re_match(\"a\", n) }",
			run.StageFailed, "a",
		},
		{"import rego.v1\ndeny contains n if { some n in input.plan.names; n in data.banned }", run.StageFailed, "b"},
		{`deny contains {"n": input.plan.big} if true`, run.StageFailed, `{"n":9007199254740993}`},
		{`deny := [n | some n in input.plan.names; n == "z"]`, run.StagePassed, ""},
		{
			"# METADATA\n# custom:\n#  severity: high\ndeny[s] { s := rego.metadata.rule().custom.severity }",
			run.StageFailed, "high",
		},
		{`deny contains sprintf("it is %s", [input.plan.password]) if true`, run.StageFailed, "it is (sensitive)"},
		// Rego v0 would take this for a deny that is always empty.
		{`deny := [] if { input.plan.missing }`, run.StageErrored, "is undefined"},
		{`deny := false`, run.StageErrored, "its type is boolean"},
		{`deny[n] if { some n in input.plan.names }`, run.StageErrored, "its type is object"},
		{`deny := [n] if { some n in input.plan.names }`, run.StageErrored, "conflict"},
		{`allow := true`, run.StageErrored, "no module defines"},
	}
	req := Request{
		Modules: map[string]string{}, Data: map[string]json.RawMessage{"banned": json.RawMessage(`["b"]`)},
		Secrets: []string{"hunter2-secret"}, Timeout: time.Minute, Memory: MaxMemory,
	}
	for i, c := range cases {
		name := string(rune('a' + i))
		req.Modules[name+".rego"], req.Queries = "package "+name+"\n"+c.rules, append(req.Queries, name+".deny")
	}
	for i, got := range evaluate(t, req) {
		if c := cases[i]; got.Status != c.status || !strings.Contains(strings.Join(got.Messages, "|"), c.message) {
			t.Errorf("%s\ngave %v, want %s with %q", c.rules, got, c.status, c.message)
		}
	}
}

func TestAPolicyThatExceedsALimitCostsTheOthersNothing(t *testing.T) {
	t.Parallel()
	modules := map[string]string{"p.rego": `package p
slow contains 1 if { some a in numbers.range(1, 3000); some b in numbers.range(1, 3000); ` +
		`some c in numbers.range(1, 3000); a + b + c == 0 }
greedy contains count(numbers.range(1, 2000000000)) if true
fine := []`}
	for query, req := range map[string]Request{
		"slow":   {Timeout: time.Second, Memory: MaxMemory},
		"greedy": {Timeout: time.Minute, Memory: 128 << 20},
	} {
		req.Modules, req.Queries = modules, []string{"data.p.fine", "data.p." + query, "data.p.fine"}
		got := evaluate(t, req)
		want := map[string]string{"slow": "timeout of 1s", "greedy": "limit of 128 MiB"}[query]
		if got[0].Status != run.StagePassed || got[1].Status != run.StageErrored ||
			!strings.Contains(got[1].Messages[0], want) || got[2].Status != run.StagePassed {
			t.Errorf("%s gave %v, want an error about the %s between two passes", query, got, want)
		}
	}
}

func TestProblemsHaveTheirPlace(t *testing.T) {
	t.Parallel()
	for rules, want := range map[string]string{
		"deny contains m if {\n m := \n}":                        "p.rego:4: unexpected }",
		"deny[m] {\n m := \n}":                                   "p.rego:4: unexpected }",
		"deny[m] {\n m := nope(1)\n}":                            "p.rego:3: undefined function nope",
		"deny[m] { m := http.send({}) }":                         "p.rego:2: http.send is not available",
		`deny[m] { m := net.lookup_ip_addr("") }`:                "p.rego:2: net.lookup_ip_addr is not available",
		"deny[m] { m := opa.runtime() }":                         "p.rego:2: opa.runtime is not available",
		"deny[m] { m := json.match_schema({}, {}) }":             "p.rego:2: json.match_schema is not available",
		"deny[m] { m := json.verify_schema({}) }":                "p.rego:2: json.verify_schema is not available",
		"f(_) := {}\ndeny[m] { m := f({}) with f as http.send }": "p.rego:3: ",
	} {
		if _, problems := Compile(map[string]string{"p.rego": "package p\n" + rules}); len(problems) == 0 ||
			!strings.HasPrefix(problems[0].String(), want) {
			t.Errorf("%s\ngave %v, want %s", rules, problems, want)
		}
	}
}

// A new version of OPA may bring a function that reaches outside. It will be marked like these.
func TestEveryImpureFunctionHasBeenConsidered(t *testing.T) {
	harmless := []string{
		"rand.intn", "uuid.rfc4122", "time.now_ns", "io.jwt.decode_verify", "io.jwt.encode_sign",
		"io.jwt.encode_sign_raw", "rego.metadata.rule", "rego.metadata.chain",
	}
	for _, b := range capabilities(0).Builtins {
		if b.Nondeterministic && !slices.Contains(harmless, b.Name) {
			t.Errorf("%s is available to policies; withhold it, or list it here", b.Name)
		}
	}
}
