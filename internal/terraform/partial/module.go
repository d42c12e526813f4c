package partial

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Root is what a root module is given.
type Root struct {
	// Cwd is the absolute path of its directory.
	Cwd string
	// Workspaces are the values that terraform.workspace may have.
	Workspaces []string
	// Values has the forms that each variable's value may take. One that is missing has its default.
	Values map[string][]hclsyntax.Expression
	// MoreValues says that those which are missing may have been set in some other way.
	MoreValues bool
}

// Module is a module as one module block calls it, or a root module.
type Module struct {
	*Config
	dir        string
	root       *Root
	evaluation *evaluation
	// given are the values of its variables, which mean something in the caller's scope.
	given    map[string][]hclsyntax.Expression
	caller   *Scope
	children map[string][]*Module
}

// NewRoot returns a root module.
func NewRoot(config *Config, root Root) *Module {
	return &Module{
		Config: config, dir: ".", root: &root, evaluation: &evaluation{}, given: root.Values,
		children: map[string][]*Module{},
	}
}

// Call returns the module that one of m's module blocks calls. dir is its path.module.
func (m *Module) Call(block *Block, config *Config, dir string) *Module {
	caller := m.Scope(block)
	child := &Module{
		Config: config, dir: dir, root: m.root, evaluation: m.evaluation, given: block.Arguments, caller: &caller,
		children: map[string][]*Module{},
	}
	m.children[block.Label()] = append(m.children[block.Label()], child)
	return child
}

// Scope returns the scope within one of the module's blocks.
func (m *Module) Scope(block *Block) Scope {
	outer := Scope{module: m, lookup: m.lookup}
	inner := outer.with("each", iterator(outer.values(block.Arguments["for_each"]), toEachKeys))
	return inner.with("self", func(steps []step) []string { return m.attributes(block)(steps) })
}

func (m *Module) lookup(name string) value {
	switch name {
	case "var":
		return namespace(m.variable)
	case "local":
		return namespace(func(name string) value { return m.argument("locals", name) })
	case "path":
		return fields(map[string][]string{"module": {m.dir}, "root": {"."}, "cwd": {m.root.Cwd}})
	case "terraform", "tofu":
		return fields(map[string][]string{"workspace": m.root.Workspaces})
	case "module":
		return namespace(m.outputs)
	case "data":
		return namespace(func(kind string) value { return m.resources("data." + kind) })
	}
	return m.resources("resource." + name)
}

func fields(byName map[string][]string) value {
	return namespace(func(name string) value {
		if texts := byName[name]; len(texts) > 0 {
			return scalar(func() []string { return texts })
		}
		return unknown
	})
}

// argument returns the value of an argument of the block at an address.
func (m *Module) argument(address, name string) value {
	block, ok := m.byAddress[address]
	if !ok || len(block.Arguments[name]) == 0 {
		return unknown
	}
	return m.Scope(block).values(block.Arguments[name])
}

func (m *Module) variable(name string) value {
	block, ok := m.byAddress["variable."+name]
	if !ok || isSecret(block) {
		return unknown
	}
	own := m.Scope(block)
	var sources []value
	given, isGiven := m.given[name]
	switch {
	case isGiven && m.caller != nil:
		sources = append(sources, m.caller.values(given))
	case isGiven:
		sources = append(sources, own.values(given))
	case m.caller == nil && m.root.MoreValues:
		return unknown
	}
	// A variable that is not nullable takes its default in place of null.
	if !isGiven || len(block.Arguments["nullable"]) > 0 {
		sources = append(sources, m.argument("variable."+name, "default"))
	}
	for _, kind := range block.Arguments["type"] {
		sources = append(sources, own.defaults(bare(kind)))
	}
	return either(sources...)
}

// isSecret reports whether a variable's value must stay out of whatever is made from the texts.
func isSecret(variable *Block) bool {
	mayBeTrue := func(expr hclsyntax.Expression) bool {
		v, diags := expr.Value(nil)
		return diags.HasErrors() || !slices.Equal(literalTexts(v), []string{"false"})
	}
	return slices.ContainsFunc(slices.Concat(variable.Arguments["sensitive"], variable.Arguments["ephemeral"]), mayBeTrue)
}

// defaults returns what a type's optional attributes add to a value.
func (s Scope) defaults(kind hclsyntax.Expression) value {
	call, ok := kind.(*hclsyntax.FunctionCallExpr)
	if !ok || len(call.Args) == 0 {
		return either()
	}
	switch call.Name {
	case "optional":
		return either(s.defaults(call.Args[0]), s.values(call.Args[1:]))
	case "object":
		var members []member
		Items(call.Args[0], func(name string, kind hclsyntax.Expression) {
			members = append(members, member{constant(name), s.defaults(kind)})
		})
		return object(members...)
	}
	// The keys of a list or a map come from the value alone.
	return func(steps []step) []string {
		if len(steps) > 0 && steps[0].wantsKeys() {
			return nil
		}
		kinds := call.Args[:1]
		if tuple, ok := call.Args[0].(*hclsyntax.TupleConsExpr); ok {
			kinds = tuple.Exprs
		}
		var members []value
		for _, kind := range kinds {
			members = append(members, s.defaults(kind))
		}
		return list(either(members...))(steps)
	}
}

func (m *Module) outputs(call string) value {
	block, ok := m.byAddress["module."+call]
	if !ok || len(m.children[call]) == 0 {
		return unknown
	}
	var instances []value
	for _, child := range m.children[call] {
		instances = append(instances, namespace(func(name string) value { return child.argument("output."+name, "value") }))
	}
	return repeated(block, either(instances...))
}

func (m *Module) resources(prefix string) value {
	return namespace(func(name string) value {
		block, ok := m.byAddress[prefix+"."+name]
		if !ok {
			return unknown
		}
		return repeated(block, m.attributes(block))
	})
}

// attributes returns a resource, of which only the attributes that its block sets are known.
func (m *Module) attributes(block *Block) value {
	return namespace(func(name string) value {
		if block.Label() == "terraform_data" && name == "output" {
			name = "input"
		}
		return func(steps []step) []string {
			// The provider may fill in what is null.
			if texts := m.argument(block.address(), name)(steps); len(texts) > 0 {
				return texts
			}
			return anything()
		}
	})
}

// repeated returns what a block's address stands for, given one instance.
func repeated(block *Block, instance value) value {
	if len(block.Arguments["count"])+len(block.Arguments["for_each"]) == 0 {
		return instance
	}
	return object(member{unknown, instance})
}
