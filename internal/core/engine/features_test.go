package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-version"
	"pgregory.net/rapid"

	"furrow/internal/core/fault"
)

func TestHas(t *testing.T) {
	for choice, want := range map[Choice]bool{
		{Terraform, "1.9.8"}: false, {Terraform, "1.10.0-rc1"}: true, {Terraform, "1.10.0"}: true,
		{Tofu, "1.10.10"}: false, {Tofu, "1.11.0"}: true, {Tofu, Latest}: false,
	} {
		if got := choice.Has(ApplyVariables); got != want {
			t.Errorf("%v: got %t", choice, got)
		}
	}
	for feature, first := range since {
		for binary, text := range map[Binary]string{Terraform: first.terraform, Tofu: first.tofu} {
			if text != never && (!IsExact(text) || !(Choice{binary, text}).Has(Supported)) {
				t.Errorf("%s has %s from %q, which is no supported version", binary, feature, text)
			}
		}
	}
}

func TestAllow(t *testing.T) {
	for _, c := range []struct {
		choice  Choice
		feature Feature
		want    string // empty if it is allowed
	}{
		{Choice{Terraform, "1.1.0"}, Supported, ""},
		{Choice{Terraform, "v1.0.11"}, Supported, "Terraform 1.0.11 is too old for Furrow; use Terraform 1.1.0 or later"},
		{Choice{Terraform, "~> 1.0"}, Supported, ""},
		{Choice{Terraform, "~> 1.0.0"}, Supported, `Terraform "~> 1.0.0" is too old`},
		{Choice{Tofu, "1.5.7"}, Supported, "use OpenTofu 1.6.0 or later"},
		// A Profile may yet say that it is Terraform.
		{Choice{Version: "1.5.7"}, Supported, ""},
		{Choice{Version: "0.13.7"}, Supported, "Terraform 1.1.0 or later, or OpenTofu 1.6.0"},
		{Choice{Terraform, ""}, Query, ""},
		{Choice{Terraform, "< 1.14"}, Query, "too old for `query`; use Terraform 1.14.0"},
		{Choice{Tofu, ""}, Query, "OpenTofu does not have `query`"},
	} {
		err := c.choice.Allow(c.feature)
		if fault.Is(err, fault.Invalid) != (c.want != "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%v with %s: got %v, want %q", c.choice, c.feature, err, c.want)
		}
	}
}

func TestAVersionThatOnlyTerraformHasSuggestsIt(t *testing.T) {
	for text, want := range map[string]bool{"1.5.7": true, "~> 1.5.0": true, "0.13.7": false} {
		request, err := ParseRequest(text)
		if err != nil {
			t.Fatal(err)
		}
		err = request.CheckSupported(Tofu, nil)
		if !fault.Is(err, fault.Invalid) || strings.Contains(err.Error(), "spec.engine.binary") != want {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestSolvePassesOverWhatIsTooOld(t *testing.T) {
	available := []string{"0.13.7", "1.0.11", "1.1.9", "1.5.7"}
	for _, c := range []struct {
		binary              Binary
		request, constraint string
		want                string
	}{
		{Terraform, MinRequired, ">= 0.13", "1.1.9"},
		{Terraform, "latest:^0", ">= 0.13", "Terraform 0.13.7 is too old"},
		{
			Terraform, Latest, "< 1.1",
			`requires "< 1.1" (main.tf:1), but the oldest Terraform that Furrow runs is 1.1.0; raise it`,
		},
		{Tofu, LatestAllowed, "~> 1.5.0", "set spec.engine.binary to terraform"},
	} {
		r, err := ParseRequest(c.request)
		if err != nil {
			t.Fatal(err)
		}
		got, err := r.Solve(c.binary, requiring(c.constraint), available)
		if got != c.want && (!fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestReachesAgreesWithTryingEveryVersion(t *testing.T) {
	const first = "1.1.0"
	var later []*version.Version
	for n := 110; n < 400; n++ {
		later = append(later, version.Must(version.NewVersion(fmt.Sprintf("%d.%d.%d", n/100, n/10%10, n%10))))
	}
	clause := rapid.StringMatching(`(=|!=|<|<=|>|>=|~>) [0-2](\.[0-2]){0,2}`)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(clause, 1, 3).Draw(t, "clauses"), ", ")
		constraints := version.MustConstraints(version.NewConstraint(text))
		if got := reaches(constraints, first); got != slices.ContainsFunc(later, constraints.Check) {
			t.Fatalf("%s: got %t", text, got)
		}
	})
}
