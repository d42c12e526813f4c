package engine

import (
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/fault"
)

var releases = strings.Fields("1.7.0 1.12.0-rc1 1.11.2 1.1.9 1.10.0 1.9.4 1.7.5 1.6.2 1.11.2 1.13.0+ent nonsense")

func requiring(constraints ...string) []Requirement {
	var required []Requirement
	for i, c := range constraints {
		required = append(required, Requirement{Constraint: c, File: "main.tf", Line: i + 1})
	}
	return required
}

func solve(request string, required []Requirement, available []string) (string, error) {
	r, err := ParseRequest(request)
	if err != nil {
		return "", err
	}
	return r.Solve(Tofu, required, available)
}

func TestSolve(t *testing.T) {
	for _, c := range []struct {
		request  string
		required []Requirement
		want     string // empty for a refusal
	}{
		{"", nil, "1.11.2"},
		{"latest", nil, "1.11.2"},
		{"latest", requiring("< 1.10"), "1.9.4"},
		{"v1.7.5", nil, "1.7.5"},
		{"1.7.4", nil, ""},
		{"1.7.5", requiring(">= 1.9"), ""},
		{"1.12.0-rc1", requiring(">= 1.12.0"), "1.12.0-rc1"},
		{"= 1.12.0-rc1", nil, "1.12.0-rc1"},
		{">= 1.12.0-rc1", nil, ""},
		{"!= 1.7.5", nil, "1.11.2"},
		{"~> 1.7.0", nil, "1.7.5"},
		{">= 1.7, < 1.11", requiring("!= 1.10.0"), "1.9.4"},
		{"latest:^1.7", nil, "1.7.5"},
		{"latest:^1.1", nil, "1.11.2"},
		{`latest:^1\.\d+`, nil, "1.11.2"},
		{`latest:^1\.[[:digit:]]\{2\}`, nil, "1.11.2"},
		{`latest:^1\.\(6\|7\)`, nil, "1.7.5"},
		{`latest:^1\.(6|7)`, requiring("< 1.7"), "1.6.2"},
		{"latest:rc", nil, "1.12.0-rc1"},
		{"latest:^1.12", nil, ""},
		{"latest-allowed", requiring(">= 1.6.2, < 1.10.0"), "1.9.4"},
		{"latest-allowed", requiring(">= 1.6.2", "< 1.10.0"), "1.9.4"},
		{"latest-allowed", requiring("~> 1.7"), "1.11.2"},
		{"latest-allowed", requiring("~> 1.1.0"), ""}, // no OpenTofu is so old
		{"latest-allowed", requiring("1.7.5"), "1.7.5"},
		{"latest-allowed", requiring("!= 1.11.2"), "1.10.0"},
		{"latest-allowed", requiring(">= 1.12"), ""},
		{"latest-allowed", requiring("what?", "= 1.12.0-rc1"), "1.11.2"}, // for the engine to reject
		{"min-required", requiring(">= 1.6.2, < 1.10.0"), "1.6.2"},
		{"min-required", requiring("~> 1.7"), "1.7.0"},
		{"min-required", requiring("> 1.7.0"), "1.7.5"},
		{"min-required", requiring(">= 1.6", ">= 1.10"), "1.10.0"},
		{"min-required", nil, ""},
	} {
		got, err := solve(c.request, c.required, releases)
		if got != c.want || (c.want == "") != fault.Is(err, fault.Invalid) {
			t.Errorf("%q with %v = %q, %v; want %q", c.request, c.required, got, err, c.want)
		}
	}
}

func TestLatestAllowedPassesOverAnAlpha(t *testing.T) {
	available := []string{"1.9.8", "1.10.2", "1.11.0-alpha1", "2.0.0"}
	for constraint, want := range map[string]string{
		"~> 1.8":                 "1.10.2",
		"~> 1.9.0":               "1.9.8",
		">= 1.9, != 1.10.2, < 2": "1.9.8",
	} {
		if got, err := solve(LatestAllowed, requiring(constraint), available); got != want {
			t.Errorf("%s = %q, %v; want %s", constraint, got, err, want)
		}
	}
}

func TestRequirementThatNewerVersionsIgnore(t *testing.T) {
	for _, c := range []struct{ request, constraint, want string }{
		{"1.12.1", "~> 1.14", "1.12.1"},
		{"1.11.5", "~> 1.14", ""},
		{Latest, "~> 1.14", "1.12.1"},
		{LatestAllowed, "~> 1.14", ""},
		{Latest, "~> 1.11.0", "1.11.5"},
		{LatestAllowed, "~> 1.11.0", "1.11.5"},
	} {
		required := []Requirement{{Constraint: c.constraint, File: "main.tf", IgnoredFrom: "1.12.0"}}
		if got, err := solve(c.request, required, []string{"1.11.5", "1.12.1"}); got != c.want {
			t.Errorf("%s with %s = %q, %v; want %q", c.request, c.constraint, got, err, c.want)
		}
	}
}

func TestRefusalNamesRequestConstraintsAndVersions(t *testing.T) {
	r, err := ParseVersionFile("app/.opentofu-version", []byte("~> 1.7.0"))
	if err != nil {
		t.Fatal(err)
	}
	required := []Requirement{
		{Constraint: ">= 1.9", File: "main.tf", Line: 2}, {Constraint: "< 2", File: "../base/v.tf", Line: 7},
	}
	_, err = r.Solve(Tofu, required, []string{"1.7.5", "1.10.0", "1.9.4"})
	const want = `nothing satisfies tofu version "~> 1.7.0" (from app/.opentofu-version) where the module requires ` +
		`">= 1.9" (main.tf:2) and "< 2" (../base/v.tf:7); available: 1.10.0, 1.9.4, 1.7.5`
	if err == nil || err.Error() != want {
		t.Errorf("got  %v\nwant %s", err, want)
	}
}

func TestValidate(t *testing.T) {
	for _, c := range []Choice{{}, {Binary: Terraform}, {Version: "v1.9.0"}, {Tofu, ">= 1.6, < 2"}} {
		if err := c.Validate(); err != nil {
			t.Errorf("%v: %v", c, err)
		}
	}
	for c, want := range map[Choice]string{
		{Binary: "opentofu"}:                 `use "tofu"`,
		{Version: "1.7"}:                     `"~> 1.7.0"`,
		{Version: "newest"}:                  "latest-allowed",
		{Version: "1.7.0.1"}:                 "not understood",
		{Version: "1.7.0-a/../../b"}:         "not understood",
		{Version: "latest:"}:                 "no regular expression",
		{Version: "latest:("}:                "missing closing",
		{Version: strings.Repeat("1", 1000)}: "256 bytes",
	} {
		if err := c.Validate(); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40v: got %v, want %s", c, err, want)
		}
	}
}

func FuzzSolve(f *testing.F) {
	for _, request := range []string{"", "v1.7.5", "~> 1.7", "latest:rc", "min-required", "=1.12.0-rc1"} {
		f.Add(request, ">= 1.6.2, != 1.9.4")
	}
	f.Fuzz(func(t *testing.T, request, constraint string) {
		got, err := solve(request, requiring(constraint), releases)
		if err != nil {
			if !fault.Is(err, fault.Invalid) {
				t.Fatalf("not a fault: %v", err)
			}
			return
		}
		if !slices.Contains(releases, got) {
			t.Fatalf("chose %q, which is not available", got)
		}
		// A settled choice is solved again at apply.
		if again, err := solve(got, requiring(constraint), releases); again != got {
			t.Fatalf("chose %q, but asking for it gives %q, %v", got, again, err)
		}
	})
}

func TestMinRequiredAvoidsTheReleasesThatLoseState(t *testing.T) {
	request, err := ParseRequest(MinRequired)
	if err != nil {
		t.Fatal(err)
	}
	for constraint, want := range map[string]string{">= 1.0": "1.1.2", "= 1.1.1": "1.1.1"} {
		got, err := request.Solve(Terraform, requiring(constraint), []string{"1.1.0", "1.1.1", "1.1.2", "1.5.7"})
		if got != want {
			t.Errorf("%s gives %q (%v), want %s", constraint, got, err, want)
		}
	}
}
