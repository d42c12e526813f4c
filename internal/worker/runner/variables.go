package runner

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"slices"

	"furrow/internal/core/fault"
	"furrow/internal/core/variable"
	"furrow/internal/tfmodule"
)

// writeVariables writes the run's one variable file.
func (j *job) writeVariables(module *tfmodule.Module) error {
	values := map[string]json.RawMessage{}
	maps.Copy(values, j.Inputs.Vars)
	for _, name := range slices.Sorted(maps.Keys(j.Inputs.TextVars)) {
		text := j.Inputs.TextVars[name]
		declared, ok := module.Variables[name]
		var err error
		switch {
		case !ok:
			err = fault.New(fault.Invalid, "the root module does not declare a variable named %q, or the file that does is not valid; add a variable block, or remove the value", name)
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
			j.say("Warning: variable %q is given a secret but is not declared sensitive, so values made from it may be shown; add sensitive = true to its block.", name)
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
	return os.WriteFile(j.progress.Work.path(varFile), file.Bytes(), 0o600)
}

// varFileFlags returns the options that give the engine the run's variables. Later files win.
func (j *job) varFileFlags() []string {
	var flags []string
	for _, name := range j.Inputs.VarFiles {
		flags = append(flags, "-var-file="+name)
	}
	return append(flags, "-var-file="+j.progress.Work.path(varFile))
}
