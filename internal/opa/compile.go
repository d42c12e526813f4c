// Package opa compiles and evaluates Rego, with nothing that reaches outside the process.
// It uses OPA's compiler and evaluator directly: the rego package would link bundles, loaders and
// plugins too, into a binary that starts once for every plan.
package opa

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// withheld are the built-in functions that reach the network, files or the environment.
// A JSON schema can refer to any URL.
var withheld = []string{"http.send", "net.lookup_ip_addr", "opa.runtime", "json.match_schema", "json.verify_schema"}

// Problem is something wrong with a module. Its Line is zero if it has no one place.
type Problem struct {
	Module  string
	Line    int
	Message string
}

func (p Problem) String() string { return fmt.Sprintf("%s:%d: %s", p.Module, p.Line, p.Message) }

// Program is modules that compile together.
type Program struct{ compiler *ast.Compiler }

func capabilities(version ast.RegoVersion) *ast.Capabilities {
	c := ast.CapabilitiesForThisVersion(ast.CapabilitiesRegoVersion(version))
	c.Builtins = slices.DeleteFunc(c.Builtins, func(b *ast.Builtin) bool { return slices.Contains(withheld, b.Name) })
	// Nil would allow every host.
	c.AllowNet = []string{}
	return c
}

// Compile compiles modules, by name. Each may be in the syntax of Rego v0 or v1.
func Compile(sources map[string]string) (*Program, []Problem) {
	var problems []Problem
	modules := map[string]*ast.Module{}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		module, err := parse(name, sources[name])
		modules[name] = module
		problems = append(problems, describe(name, err)...)
	}
	if problems != nil {
		return nil, problems
	}
	compiler := ast.NewCompiler().WithCapabilities(capabilities(ast.RegoV1))
	compiler.Compile(modules)
	if compiler.Failed() {
		return nil, describe("", compiler.Errors)
	}
	return &Program{compiler}, nil
}

// parse prefers v0, which allows the built-in functions that v1 has dropped.
func parse(name, source string) (*ast.Module, error) {
	as := func(version ast.RegoVersion) (*ast.Module, error) {
		return ast.ParseModuleWithOpts(name, source, ast.ParserOptions{
			RegoVersion:       version,
			Capabilities:      capabilities(version),
			ProcessAnnotation: true,
		})
	}
	// To v0, `x := 1 if { ... }` is an x that always holds, and a rule named if.
	misread := func(r *ast.Rule) bool {
		return slices.Contains([]string{"if", "contains", "in", "every"}, r.Head.Ref()[0].String())
	}
	if module, err := as(ast.RegoV0); err == nil && !slices.ContainsFunc(module.Rules, misread) {
		return module, nil
	}
	return as(ast.RegoV1)
}

func describe(module string, err error) (problems []Problem) {
	if err == nil {
		return nil
	}
	all, ok := errors.AsType[ast.Errors](err)
	if one, single := errors.AsType[*ast.Error](err); !ok && single {
		all = ast.Errors{one}
	} else if !ok {
		return []Problem{{Module: module, Message: err.Error()}}
	}
	for _, e := range all {
		p := Problem{Module: module, Message: e.Message}
		if e.Location != nil && e.Location.File != "" {
			p.Module = e.Location.File
			p.Line = e.Location.Row
		}
		if name, ok := strings.CutPrefix(e.Message, "undefined function "); ok && slices.Contains(withheld, name) {
			p.Message = name + " is not available: a policy sees only its input and its set's data. " +
				"Use a RunTask for a check that needs more"
		}
		problems = append(problems, p)
	}
	return problems
}

// CheckQuery returns an error unless the query names a rule of the program.
func (p *Program) CheckQuery(query string) error {
	_, err := p.rule(query)
	return err
}

func (p *Program) rule(query string) (ast.Ref, error) {
	// HCP Terraform's manual writes queries both with and without their root.
	ref, err := ast.ParseRef("data." + strings.TrimPrefix(query, "data."))
	if err != nil || !ref.IsGround() {
		return nil, fmt.Errorf("%q is not the name of a rule; write it like data.terraform.deny", query)
	}
	if len(p.compiler.GetRulesForVirtualDocument(ref)) == 0 {
		return nil, fmt.Errorf("no module defines the rule %s; write data.PACKAGE.RULE", ref)
	}
	return ref, nil
}
