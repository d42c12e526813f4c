package runner

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/variable"
	"furrow/internal/terraform/tfmodule"
)

// writeVariables writes the run's one variable file.
func (j *configuration) writeVariables(module *tfmodule.Module) error {
	if err := j.checkVarFiles(); err != nil {
		return err
	}
	values := j.typedValues()
	for _, name := range slices.Sorted(maps.Keys(j.Inputs.TextVars)) {
		text := j.Inputs.TextVars[name]
		declared, ok := module.Variables[name]
		var err error
		switch {
		case !ok:
			err = fault.New(fault.Invalid,
				"the root module does not declare a variable named %q, or the file that does is not valid; "+
					"add a variable block, or remove the value",
				name)
		case declared.Literal:
			values[name] = variable.Text(text)
		default:
			values[name], err = variable.FromHCL(name, text)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range j.Inputs.SecretVars {
		if declared, ok := module.Variables[name]; ok && !declared.Sensitive && !declared.Ephemeral {
			j.say("Warning: variable %q is given a secret but is not declared sensitive, "+
				"so values made from it may be shown; add sensitive = true to its block.", name)
		}
	}

	// The engine quotes the line of a value that it refuses, and must not quote its neighbours.
	file := bytes.NewBufferString("{")
	for i, name := range slices.Sorted(maps.Keys(values)) {
		if i > 0 {
			file.WriteString(",")
		}
		file.WriteString("\n" + string(variable.Text(name)) + ": ")
		if json.Compact(file, values[name]) != nil {
			return fault.New(fault.Invalid, "the value of %s is not valid JSON", name)
		}
	}
	file.WriteString("\n}\n")
	return os.WriteFile(j.progress.Work.Path(varFile), file.Bytes(), 0o600)
}

// typedValues returns the run's JSON variables, in which a number that is meant as a string keeps its digits.
func (j *configuration) typedValues() map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	maps.Copy(values, j.Inputs.Vars)
	if !j.Inputs.TypedDigits {
		return values
	}
	evidence := j.result.Evidence
	given := j.Inputs.VariableNames()
	for _, name := range slices.Sorted(maps.Keys(j.root.Types)) {
		kept, changed := variable.KeepDigits(values[name], j.root.Types[name])
		if changed {
			values[name] = kept
		}
		if changed || run.IsContextVariable(name) && !slices.Contains(given, name) {
			evidence.Reread = append(evidence.Reread, name)
		}
		if _, asText := variable.KeepDigits(values[name], cty.String); asText && j.root.Types[name] == cty.DynamicPseudoType {
			j.say("Warning: variable %q has no type, so its value stays a number, and loses its last zeros as text; "+
				"quote it if it is a version.", name)
		}
	}
	return values
}
