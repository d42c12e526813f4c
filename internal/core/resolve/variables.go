package resolve

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
)

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// variables fills in the input variables. The spec wins over workspace variables.
func (m Materials) variables(in *run.Inputs) *Obstacle {
	r, spec := resolver{Materials: m}, m.Workspace.Spec
	in.Vars, in.TextVars = map[string]json.RawMessage{}, maps.Clone(spec.TextVars)
	set := func(name string, value func() json.RawMessage) {
		known := len(r.secrets)
		in.Vars[name] = value()
		if len(r.secrets) > known {
			in.SecretVars = union(in.SecretVars, []string{name})
		}
	}
	for _, v := range m.Variables {
		if _, overridden := spec.TextVars[v.Key]; v.Category != variable.Terraform || overridden {
			continue
		}
		value, err := v.JSON()
		if err != nil {
			return failed("InvalidVariable", "%v", err)
		}
		in.Vars[v.Key] = value
		if v.Sensitive {
			in.Secrets = union(in.Secrets, mask.Values(value))
		}
	}
	for _, name := range sortedKeys(spec.Vars) {
		set(name, func() json.RawMessage { return r.interpolate(name, spec.Vars[name]) })
	}
	for _, name := range sortedKeys(spec.VarsFrom) {
		set(name, func() json.RawMessage { return r.ref(spec.VarsFrom[name]) })
	}
	in.Secrets = union(in.Secrets, r.secrets)
	return r.obstacle
}

// Flow returns the values of the outputs and Secrets that the spec's variables use.
func (m Materials) Flow() (values []byte) {
	r := resolver{Materials: m}
	for _, refs := range []map[string]workspace.Ref{m.Workspace.Spec.VarsFrom, m.Workspace.Spec.Refs} {
		for _, name := range sortedKeys(refs) {
			values = append(append(values, r.ref(refs[name])...), '\n')
		}
	}
	return values
}

func (r *resolver) ref(ref workspace.Ref) json.RawMessage {
	if ref.Secret != "" {
		return variable.Text(r.secretValue(ref.Secret, ref.Key))
	}
	outputs := r.Outputs[ref.Workspace]
	output, ok := outputs[ref.Output]
	if !ok {
		r.stop(waiting("MissingOutput", "Waiting for workspace %s to have the output %s. It has %q.", ref.Workspace, ref.Output, sortedKeys(outputs)))
		return json.RawMessage("null")
	}
	if output.Sensitive {
		r.secrets = append(r.secrets, mask.Values(output.Value)...)
	}
	return output.Value
}

// jsonString matches a string, and the colon that would make it a key.
var jsonString = regexp.MustCompile(`"(?:\\.|[^"\\])*"(?:\s*:)?`)

// interpolate replaces the placeholders in a variable's strings. One that is a whole string
// keeps its type; within text it must be text.
func (r *resolver) interpolate(name string, value json.RawMessage) json.RawMessage {
	refs := r.Workspace.Spec.Refs
	if len(refs) == 0 {
		return value
	}
	lookup := func(placeholder []byte) json.RawMessage {
		return r.ref(refs[string(workspace.RefPlaceholder.FindSubmatch(placeholder)[1])])
	}
	return jsonString.ReplaceAllFunc(value, func(quoted []byte) []byte {
		if inner := quoted[1 : len(quoted)-1]; len(inner) > 0 && bytes.Equal(workspace.RefPlaceholder.Find(inner), inner) {
			return lookup(inner)
		}
		return workspace.RefPlaceholder.ReplaceAllFunc(quoted, func(placeholder []byte) []byte {
			text := bytes.TrimSpace(lookup(placeholder))
			if !bytes.HasPrefix(text, []byte(`"`)) {
				r.stop(failed("NotInterpolable", "VALUE NOT INTERPOLABLE: in variable %s, %s stands within text but is not a string.", name, placeholder))
				return nil
			}
			return text[1 : len(text)-1]
		})
	})
}
