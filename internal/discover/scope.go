package discover

import (
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// maxValueSize bounds a local value's parts and bytes, since locals that double each other would fill any memory.
const maxValueSize = 1 << 16

// functions are those that people build the names of states with. Any other gives an unknown value.
var functions = map[string]function.Function{
	"concat": stdlib.ConcatFunc, "format": stdlib.FormatFunc, "join": stdlib.JoinFunc, "keys": stdlib.KeysFunc,
	"lookup": stdlib.LookupFunc, "lower": stdlib.LowerFunc, "merge": stdlib.MergeFunc, "split": stdlib.SplitFunc,
	"toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)), "trimprefix": stdlib.TrimPrefixFunc,
	"trimsuffix": stdlib.TrimSuffixFunc, "upper": stdlib.UpperFunc,
}

// scope evaluates a module's expressions, as far as variables and local values decide them. The rest is unknown.
type scope struct {
	module *module
	// given are the values of variables. A variable that has none takes its default.
	given map[string]cty.Value
	// workspace is the value of terraform.workspace, or "" if that is unknown.
	workspace string
	locals    map[string]cty.Value
	each      cty.Value
}

func newScope(m *module, given map[string]cty.Value, workspace string) *scope {
	return &scope{module: m, given: given, workspace: workspace, locals: map[string]cty.Value{}, each: cty.DynamicVal}
}

func constantText(expr hcl.Expression) string { return newScope(newModule("."), nil, "").text(expr) }

// text returns an expression's value as a string, or "" if it is absent or unknown.
func (s *scope) text(expr hcl.Expression) string {
	text, _ := textOf(s.value(expr))
	return text
}

func textOf(value cty.Value) (string, bool) {
	value, err := convert.Convert(value, cty.String)
	if err != nil || !value.IsKnown() || value.IsNull() {
		return "", false
	}
	return value.AsString(), true
}

// value returns null for an absent expression. An object keeps the attributes that are known.
func (s *scope) value(expr hcl.Expression) cty.Value {
	if expr == nil {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	names := map[string]cty.Value{}
	groups := map[string]map[string]cty.Value{"var": {}, "local": {}, "terraform": {}, "tofu": {}, "path": {}}
	for _, traversal := range expr.Variables() {
		root := traversal.RootName()
		names[root] = cty.DynamicVal
		if len(traversal) < 2 || groups[root] == nil {
			continue
		}
		if step, ok := traversal[1].(hcl.TraverseAttr); ok {
			groups[root][step.Name] = s.lookUp(root, step.Name)
		}
	}
	for root, group := range groups {
		names[root] = cty.ObjectVal(group)
	}
	names["each"] = s.each
	value, _ := expr.Value(&hcl.EvalContext{Variables: names, Functions: functions}) // What fails is unknown.
	if value == cty.NilVal || tooLarge(value) {
		return cty.DynamicVal
	}
	return value
}

func (s *scope) lookUp(root, name string) cty.Value {
	switch {
	case root == "var":
		return s.variable(name)
	case root == "local" && s.module.locals[name] != nil:
		if _, seen := s.locals[name]; !seen {
			// A local value that refers to itself finds this.
			s.locals[name] = cty.DynamicVal
			s.locals[name] = s.value(s.module.locals[name])
		}
		return s.locals[name]
	case root == "path" && (name == "module" || name == "root"):
		return cty.StringVal(".")
	case (root == "terraform" || root == "tofu") && name == "workspace" && s.workspace != "":
		return cty.StringVal(s.workspace)
	}
	return cty.DynamicVal
}

func (s *scope) variable(name string) cty.Value {
	if value, ok := s.given[name]; ok {
		return value
	}
	declared := s.module.variables[name]
	if declared == nil || declared.arguments["default"] == nil {
		return cty.DynamicVal
	}
	return constantValue(declared.arguments["default"])
}

func constantValue(expr hcl.Expression) cty.Value {
	value, diags := expr.Value(nil)
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	return value
}

// instances returns a scope for each instance of a block. One that may have any number of them counts as one.
func (s *scope) instances(b *block) []*scope {
	if s.text(b.arguments["count"]) == "0" {
		return nil
	}
	collection := s.value(b.arguments["for_each"])
	if !collection.IsKnown() || collection.IsNull() || !collection.CanIterateElements() {
		return []*scope{s}
	}
	var all []*scope
	for key, value := range collection.Elements() {
		instance := *s
		instance.each = cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})
		all = append(all, &instance)
	}
	return all
}

var errTooLarge = errors.New("the value is too large")

func tooLarge(value cty.Value) bool {
	size := 0
	err := cty.Walk(value, func(_ cty.Path, part cty.Value) (bool, error) {
		size++
		if part.Type() == cty.String && part.IsKnown() && !part.IsNull() {
			size += len(part.AsString())
		}
		if size > maxValueSize {
			return false, errTooLarge
		}
		return true, nil
	})
	return err != nil
}
