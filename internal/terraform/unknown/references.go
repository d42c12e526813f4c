package unknown

import (
	"strings"
)

// The made-up names of local values and blocks have the prefix, then one of these, and then the user's name.
const (
	valueMark = "var_"
	stubMark  = "stub_"
	callMark  = "call_"
	probeMark = "probe_"
	routeMark = "route_"
	tableMark = "table_"
)

// redirectReferences makes every reference to a planned value lead to the local value that stands for it.
func (d *draft) redirectReferences(m *module) error {
	for _, f := range m.files {
		for _, b := range f.blocks {
			for _, a := range b.arguments {
				for _, ref := range a.references {
					if !d.redirect(m, b, a, ref) {
						return deferral("%s: the reference to %s cannot be given its planned value.",
							d.firstCall(m).where(f, ref.steps[0].span.start), ref.subject())
					}
				}
			}
		}
	}
	return nil
}

// subject returns the address of what the reference leads to, without the keys within that.
func (ref *reference) subject() string { return strings.Join(ref.path[:ref.subjectLength()], ".") }

func (ref *reference) subjectLength() int {
	length := 2
	switch ref.path[0] {
	case "data", "ephemeral", "resource":
		length = 3
	}
	return min(length, len(ref.path))
}

// redirect reports false if the reference needs rewriting, and cannot have it.
func (d *draft) redirect(m *module, b *block, a *argument, ref *reference) bool {
	var edits []edit
	ordering := a.name == dependsOn && b.kind != "locals"
	switch reader := d.readers[m.objects[ref.subject()]]; {
	case m == d.root().module && d.isMoved(ref):
		edits = d.redirectVariable(b, ref)
	case reader != nil && !ordering:
		if ref.steps[1].name < 0 || ref.steps[2].name < 0 {
			return false
		}
		edits = []edit{
			{ref.steps[0].span, "local"},
			{span{ref.steps[1].name, ref.steps[1].span.end}, d.prefix + reader.name()},
			b.file.erase(ref.steps[2].span),
		}
	default:
		return true
	}
	d.edits[b.file] = append(d.edits[b.file], edits...)
	return !ref.hidesLocals
}

// isMoved takes a reference in the root module.
func (r *Rewrite) isMoved(ref *reference) bool {
	if len(ref.path) < 2 || ref.path[0] != "var" {
		return false
	}
	_, moved := r.variables[ref.path[1]]
	return moved
}

func (d *draft) redirectVariable(b *block, ref *reference) []edit {
	name, at := ref.path[1], ref.steps[1]
	root := edit{ref.steps[0].span, "local"}
	key := edit{span{at.name, at.span.end}, d.prefix + valueMark + name}
	if at.name < 0 {
		// The brackets stay, so that an engine which refuses var["x"] refuses this too.
		key = edit{at.span, `["` + key.text + `"]`}
		if b.file.isJSON() {
			key.text = strings.ReplaceAll(key.text, `"`, `\"`)
		}
		key.text += b.file.erase(at.span).text
	}
	if b.address() == "var."+name {
		// The engines insist that a validation names its own variable, which by now is the stub.
		root.text = "[var." + d.prefix + stubMark + name + ", local"
		key.text += "][1]"
	}
	return []edit{root, key}
}
