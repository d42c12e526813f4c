package stage

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// The limits on a policy set.
const (
	// MaxPolicyBytes is the size of a set's modules and data together.
	MaxPolicyBytes = 1 << 20
	MaxPolicies    = 100
	// DefaultPolicyTimeout and MaxPolicyTimeout bound the evaluation of one policy.
	DefaultPolicyTimeout = 30 * time.Second
	MaxPolicyTimeout     = 5 * time.Minute
)

// SentinelRefusal is the answer to anything written for Sentinel.
const SentinelRefusal = "Sentinel is proprietary, and Furrow cannot run it; " +
	"write the policy in Rego, or call a service that runs it from a RunTask"

// PolicySet is a PolicySet document's spec.
type PolicySet struct {
	Kind        string                     `json:"kind,omitempty" doc:"opa, the default and only kind."`
	Description string                     `json:"description,omitempty"`
	Scope       Scope                      `json:"scope"`
	Overridable bool                       `json:"overridable,omitempty" doc:"Someone with the right may let a run go on that a mandatory policy refused."`
	Policies    []Policy                   `json:"policies"`
	Modules     map[string]string          `json:"modules,omitempty" doc:"Rego, v0 or v1, by file name."`
	Data        map[string]json.RawMessage `json:"data,omitempty" doc:"Values that policies read as data.NAME."`
	Timeout     workspace.Duration         `json:"timeout,omitempty" doc:"For each policy. Default: 30s"`
}

// Policy is one query of a set's modules.
type Policy struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Query       string          `json:"query" doc:"A rule that gives the violations as a set or array, such as data.terraform.deny."`
	Enforcement run.Enforcement `json:"enforcement,omitempty" doc:"mandatory (default) or advisory."`
}

// Validate returns everything wrong with the spec, short of compiling it.
func (s PolicySet) Validate() (problems fault.Problems) {
	if strings.EqualFold(s.Kind, "sentinel") {
		problems.Add(SentinelRefusal, "kind")
		return problems
	}
	problems.Check(fault.OneOf(s.Kind, "opa"), "kind")
	problems.Nest(s.Scope.Validate(), "scope")
	problems.Check(checkTimeout(s.Timeout, MaxPolicyTimeout), "timeout")
	if len(s.Policies) == 0 {
		problems.Add("give policies, each with a name and a query", "policies")
	}
	for i, p := range s.Policies {
		own := p.Validate()
		if slices.ContainsFunc(s.Policies[:min(i, MaxPolicies)], func(earlier Policy) bool {
			return earlier.Name == p.Name
		}) {
			own.Add("policy "+p.Name+" is in the set twice; rename or remove one", "name")
		}
		problems.Nest(own, "policies", strconv.Itoa(i))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Modules)) {
		if strings.HasSuffix(name, ".sentinel") {
			problems.Add(SentinelRefusal, "modules", name)
		}
	}
	if len(s.Modules) == 0 {
		problems.Add("the set has no Rego; give modules, or files", "modules")
	}
	problems.Check(s.CheckSize())
	return problems
}

// CheckSize returns an error if the set exceeds a limit.
func (s PolicySet) CheckSize() error {
	size := 0
	for name, source := range s.Modules {
		size += len(name) + len(source)
	}
	for name, value := range s.Data {
		size += len(name) + len(value)
	}
	switch {
	case size > MaxPolicyBytes:
		return fault.New(fault.Invalid, "the modules and data have %d bytes, and a set's limit is %d MiB; split the set",
			size, MaxPolicyBytes>>20)
	case len(s.Policies) > MaxPolicies:
		return fault.New(fault.Invalid, "the set has %d policies, and the limit is %d; split it",
			len(s.Policies), MaxPolicies)
	}
	return checkDescription(s.Description)
}

// Validate returns everything wrong with the policy.
func (p Policy) Validate() (problems fault.Problems) {
	problems.Check(ident.CheckName(p.Name), "name")
	problems.Check(checkDescription(p.Description), "description")
	if p.Query == "" || len(p.Query) > run.MaxMessageLength {
		problems.Add("name the rule that lists the violations, as in data.terraform.deny", "query")
	}
	if p.Enforcement == "soft-mandatory" || p.Enforcement == "hard-mandatory" {
		problems.Add(
			string(p.Enforcement)+
				" is a level of Sentinel; use mandatory, and give the set overridable: true if it may be overridden",
			"enforcement",
		)
	} else {
		problems.Check(fault.OneOf(p.Enforcement, run.Mandatory, run.Advisory), "enforcement")
	}
	return problems
}

func checkTimeout(d workspace.Duration, most time.Duration) error {
	if d != "" && (d.Or(0) == 0 || d.Or(0) > most) {
		return fault.New(fault.Invalid, "give a time from 1s to %.0fm, as a whole number and s or m", most.Minutes())
	}
	return nil
}

func checkDescription(text string) error {
	if len(text) > run.MaxMessageLength {
		return fault.New(fault.Invalid, "the description has %d bytes; the limit is %d", len(text), run.MaxMessageLength)
	}
	return nil
}

// TimeLimit returns how long each policy may take.
func (s PolicySet) TimeLimit() time.Duration { return s.Timeout.Or(DefaultPolicyTimeout) }

// Level returns the policy's enforcement, with its default.
func (p Policy) Level() run.Enforcement { return cmp.Or(p.Enforcement, run.Mandatory) }
