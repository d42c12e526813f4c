package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"furrow/internal/core/fault"
	"furrow/internal/core/shortlist"
)

// Requirement is one constraint that a module puts on the engine's version.
type Requirement struct {
	Constraint string `json:"constraint"`
	File       string `json:"file"`
	Line       int    `json:"line,omitempty"`
	// IgnoredFrom is the first version of the engine that no longer enforces this requirement, if there is one.
	IgnoredFrom string `json:"ignoredFrom,omitempty"`
}

// String returns the constraint and where it is written.
func (q Requirement) String() string {
	if q.Line == 0 {
		return fmt.Sprintf("%q (%s)", q.Constraint, q.File)
	}
	return fmt.Sprintf("%q (%s:%d)", q.Constraint, q.File, q.Line)
}

// Solve returns the newest of the available versions that meets both r and the module's requirements, or for
// min-required the oldest. A pre-release is taken only when r names it, or is a pattern with a letter in it. Versions
// that are too old to run are passed over. If no version fits, the error is a fault.Invalid that lists the request, the
// requirements and the available versions.
func (r Request) Solve(binary Binary, required []Requirement, available []string) (string, error) {
	if err := r.CheckSupported(binary, required); err != nil {
		return "", err
	}
	supported := slices.DeleteFunc(slices.Clone(available), func(v string) bool {
		return !Choice{Binary: binary, Version: v}.Has(Supported)
	})
	chosen, err := r.solveAmong(binary, required, supported)
	if err == nil {
		return chosen, nil
	}
	if old, oldErr := r.solveAmong(binary, required, available); oldErr == nil {
		return "", Choice{Binary: binary, Version: old}.Require(Supported)
	}
	return "", err
}

func (r Request) solveAmong(binary Binary, required []Requirement, available []string) (string, error) {
	if r.text == MinRequired && len(required) == 0 {
		return "", fault.New(fault.Invalid, "%s needs a required_version in the module; add one, or ask for another version",
			r.describe(binary))
	}
	versions := sorted(available)
	candidates := slices.DeleteFunc(slices.Clone(versions), func(v *version.Version) bool { return !r.matches(v) })
	if r.text != MinRequired {
		slices.Reverse(candidates)
	} else if binary == Terraform {
		candidates = stateLosersLast(candidates)
	}
	rules := parseRules(required)
	for _, v := range candidates {
		if !slices.ContainsFunc(rules, func(u rule) bool { return u.excludes(v) }) {
			return v.Original(), nil
		}
	}
	// When the user chose the version, a requirement that this version of the engine ignores does not rule it out.
	if r.text != LatestAllowed && r.text != MinRequired {
		for _, v := range candidates {
			if !slices.ContainsFunc(rules, func(u rule) bool { return u.excludes(v) && u.enforcedBy(v) }) {
				return v.Original(), nil
			}
		}
	}
	return "", r.unsolved(binary, required, versions, len(candidates) > 0)
}

// stateLosersLast moves Terraform 1.1.0 and 1.1.1 to the end, since they can save an empty state after a failed apply.
func stateLosersLast(candidates []*version.Version) []*version.Version {
	var sound, losers []*version.Version
	for _, v := range candidates {
		if name := v.String(); name == "1.1.0" || name == "1.1.1" {
			losers = append(losers, v)
		} else {
			sound = append(sound, v)
		}
	}
	return append(sound, losers...)
}

func (r Request) matches(v *version.Version) bool {
	switch {
	case v.Prerelease() != "" && !r.namesPrerelease(v):
		return false
	case r.exact:
		return v.Original() == r.text
	case r.pattern != nil:
		return r.pattern.MatchString(v.Original())
	}
	return r.constraints.Check(v)
}

// rule is a parsed Requirement.
type rule struct {
	constraints version.Constraints
	ignoredFrom *version.Version
}

// parseRules parses the requirements. It skips malformed ones, so that the user gets the engine's own diagnostic.
func parseRules(required []Requirement) []rule {
	var rules []rule
	for _, q := range required {
		constraints, err := version.NewConstraint(q.Constraint)
		if err != nil || slices.ContainsFunc(constraints, (*version.Constraint).Prerelease) {
			continue
		}
		u := rule{constraints: constraints}
		if from, err := version.NewVersion(q.IgnoredFrom); err == nil {
			u.ignoredFrom = from
		}
		rules = append(rules, u)
	}
	return rules
}

// excludes reports whether the rule forbids a version. Like the engines, it treats 1.9.0-rc1 as 1.9.0.
func (u rule) excludes(v *version.Version) bool { return !u.constraints.Check(v.Core()) }

func (u rule) enforcedBy(v *version.Version) bool {
	return u.ignoredFrom == nil || v.Core().LessThan(u.ignoredFrom)
}

// sorted returns the distinct exact versions in list, oldest first.
func sorted(list []string) []*version.Version {
	var versions []*version.Version
	for _, s := range slices.Compact(slices.Sorted(slices.Values(list))) {
		if v, err := version.NewVersion(s); err == nil && IsExact(s) {
			versions = append(versions, v)
		}
	}
	slices.SortStableFunc(versions, (*version.Version).Compare)
	return versions
}

func (r Request) describe(binary Binary) string {
	if r.File == "" {
		return fmt.Sprintf("%s version %q", binary, r.text)
	}
	return fmt.Sprintf("%s version %q (from %s)", binary, r.text, r.File)
}

func (r Request) unsolved(binary Binary, required []Requirement, available []*version.Version, matched bool) error {
	var clauses []string
	for _, q := range required {
		clauses = append(clauses, q.String())
	}
	requires := strings.Join(clauses, " and ")
	switch {
	case r.exact && matched:
		return fault.New(fault.Invalid, "%s is ruled out by the module, which requires %s; change one of them",
			r.describe(binary), requires)
	case len(required) > 0:
		return fault.New(fault.Invalid, "nothing satisfies %s where the module requires %s; available: %s",
			r.describe(binary), requires, summary(available))
	}
	return fault.New(fault.Invalid, "nothing satisfies %s; available: %s", r.describe(binary), summary(available))
}

// summary names the newest few of the sorted versions, and how far back the rest go.
func summary(versions []*version.Version) string {
	const shown = 10
	if len(versions) == 0 {
		return "none"
	}
	var names []string
	for _, v := range slices.Backward(versions) {
		names = append(names, v.Original())
	}
	text := shortlist.Join(names, shown)
	if len(names) > shown {
		text += ", back to " + versions[0].Original()
	}
	return text
}
