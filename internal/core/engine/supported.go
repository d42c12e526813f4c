package engine

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/hashicorp/go-version"

	"furrow/internal/core/fault"
)

// Allow returns a fault.Invalid if every version that the choice could resolve to lacks f. It needs no list of
// releases, so a server can refuse what no worker could run. A choice that names no binary passes if either engine
// would.
func (c Choice) Allow(f Feature) error {
	request, err := ParseRequest(c.Version)
	if err != nil {
		return err
	}
	if c.Binary == Terraform || c.Binary == Tofu {
		return request.allow(c.Binary, f)
	}
	if request.allow(Terraform, f) == nil || request.allow(Tofu, f) == nil {
		return nil
	}
	return fault.New(fault.Invalid, "version %q is too old for %s; use Terraform %s or later, or OpenTofu %s or later",
		request, f, Terraform.Since(f), Tofu.Since(f))
}

func (r Request) allow(binary Binary, f Feature) error {
	first := binary.Since(f)
	if r.exact || first == never {
		return Choice{Binary: binary, Version: r.text}.Require(f)
	}
	if reaches(r.constraints, first) {
		return nil
	}
	return fault.New(fault.Invalid, "%s %q is too old for %s; use %[1]s %[4]s or later", binary.Name(), r, f, first)
}

// CheckSupported returns a fault.Invalid if the request, or one of the module's requirements,
// allows only versions that are too old to run.
func (r Request) CheckSupported(binary Binary, required []Requirement) error {
	if err := r.allow(binary, Supported); err != nil {
		// OpenTofu is the default engine, so a version older than its first release was probably meant for Terraform.
		if binary == Tofu && r.allow(Terraform, Supported) == nil {
			err = fault.New(fault.Invalid, "%v, or set spec.engine.binary to terraform", err)
		}
		if r.File != "" {
			return fault.New(fault.Invalid, "%s: %v", r.File, err)
		}
		return err
	}
	first := binary.Since(Supported)
	for _, q := range required {
		for _, u := range parseRules([]Requirement{q}) {
			// As in Solve, a version that the user chose may ignore the requirement.
			mayBeIgnored := u.ignoredFrom != nil && r.text != LatestAllowed && r.text != MinRequired
			if mayBeIgnored || reaches(u.constraints, first) {
				continue
			}
			remedy := "raise it"
			if binary == Tofu && reaches(u.constraints, Terraform.Since(Supported)) {
				remedy += ", or set spec.engine.binary to terraform"
			}
			return fault.New(fault.Invalid, "the module requires %s, but the oldest %s that Furrow runs is %s; %s",
				q, binary.Name(), first, remedy)
		}
	}
	return nil
}

var numbers = regexp.MustCompile(`\d+(\.\d+)*`)

// reaches reports whether the constraints allow first or any later version. Only a few candidates need testing: first,
// each version that the constraints name, and the version that follows each of those.
func reaches(constraints version.Constraints, first string) bool {
	// A constraint on a pre-release matches only pre-releases, which the candidates below are not.
	if slices.ContainsFunc(constraints, (*version.Constraint).Prerelease) {
		return true
	}
	floor := version.Must(version.NewVersion(first))
	candidates := []*version.Version{floor}
	for _, text := range numbers.FindAllString(constraints.String(), -1) {
		named, err := version.NewVersion(text)
		if err != nil {
			continue
		}
		candidates = append(candidates, named)
		parts := named.Segments64()
		next, err := version.NewVersion(fmt.Sprintf("%d.%d.%d", parts[0], parts[1], parts[2]+1))
		if err == nil {
			candidates = append(candidates, next)
		}
	}
	return slices.ContainsFunc(candidates, func(v *version.Version) bool {
		return v.GreaterThanOrEqual(floor) && constraints.Check(v)
	})
}
