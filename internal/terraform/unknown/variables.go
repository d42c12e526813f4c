package unknown

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

const validation = "validation"

// variableData is the file from which the engine reads a variable's known parts.
type variableData struct {
	Value json.RawMessage `json:"value"`
	Keys  []string        `json:"keys"`
}

// moveVariable puts a root variable's blocks in a module of their own, where the engine applies them to the planned
// value. A stub with another name stays behind, so a reference that was missed is an error and never the old value.
func (d *draft) moveVariable(name string) error {
	root := d.root()
	declared := root.objects["var."+name]
	id := fmt.Sprintf("variable%d", len(d.helpers))
	dir := d.dataPath(id)
	for _, b := range declared.blocks {
		stays := b.validatesInPlace()
		if stays && b.file.isOverride() {
			return deferral("%s: a validation in an override file cannot be given the planned value of var.%s.",
				root.where(b.file, b.span.start), name)
		}
		d.written[filepath.Join(d.dirs.Root, dir, b.file.name)] = b.movedCopy(stays)
		d.origins[dir+"/"+b.file.name] = origin{b.file.name, b.file}
		d.leaveStub(b, stays)
	}
	output := generated{"value": interpolate("var.%s", name)}
	if declared.isSet("ephemeral") {
		output["ephemeral"] = true
	}
	d.written[filepath.Join(d.dirs.Root, dir, d.prefix+primaryFile)] =
		string(encodeJSON(generated{"output": generated{"value": output}}))

	value := d.variables[name]
	known, err := encodeValue(value, false)
	if err != nil {
		return err
	}
	data := d.prefix + tableMark + id
	unknowns := overlay{keysAt: "local." + data + ".keys"}
	given := unknowns.onto("local."+data+".value", value)
	d.addData(id+".json", encodeJSON(variableData{known.Value, unknowns.keys}))

	helper := installed{Key: d.prefix + callMark + name, Source: "./" + dir, Dir: dir}
	d.helpers = append(d.helpers, helper)
	d.addCompanion(root.module, declared.blocks[0], id, primaryFile, generated{
		"module": generated{helper.Key: generated{"source": helper.Source, name: interpolate("%s", given)}},
		"locals": generated{
			data:                        interpolate("%s", d.readData(id+".json")),
			d.prefix + valueMark + name: interpolate("module.%s.value", helper.Key),
		},
	})
	d.addCompanion(root.module, declared.blocks[0], id, overrideFile, generated{
		"variable": generated{d.prefix + stubMark + name: generated{"default": ""}},
	})
	return nil
}

func (o *object) isSet(name string) bool {
	value, ok := o.constant(name)
	if !ok {
		return false
	}
	flag, err := convert.Convert(value, cty.Bool)
	return err == nil && flag.RawEquals(cty.True)
}

// validatesInPlace reports whether a variable's validations need more of their module than the variable. They then
// stay on the stub. The others move, since old engines would let them name nothing but the stub.
func (b *block) validatesInPlace() bool {
	foreign := func(ref *reference) bool { return ref.subject() != b.address() }
	return slices.ContainsFunc(b.arguments, func(a *argument) bool {
		return a.name == validation &&
			(slices.ContainsFunc(a.references, foreign) || strings.Contains(a.file.text(a.span), "provider::"))
	})
}

// movedCopy returns a file that holds only this variable block, on the same lines.
func (b *block) movedCopy(withoutValidations bool) string {
	var edits []edit
	for _, a := range b.arguments {
		// The last two would speak of the made-up call.
		if a.name == validation && withoutValidations || a.name == "const" || a.name == "deprecated" {
			edits = append(edits, a.drop())
		}
	}
	text := b.file.edited(b.span, edits)
	if b.file.isJSON() {
		text = fmt.Sprintf(`{"variable": {%s: %s}}`, b.file.text(b.label), text)
	}
	return b.lineBreaksBefore() + text + "\n"
}

func (d *draft) leaveStub(b *block, withValidations bool) {
	edits := []edit{{b.label, `"` + d.prefix + stubMark + b.labels[0] + `"`}}
	for _, a := range b.arguments {
		if a.name != validation || !withValidations {
			edits = append(edits, a.drop())
		}
	}
	d.edits[b.file] = append(d.edits[b.file], edits...)
}
