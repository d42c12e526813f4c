package resolve

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
)

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// Stored returns the variables of the workspace and its sets. Beside HCP Terraform's order, the spec wins
// over all but priority sets, and a profile's environment over the other sets.
func (s InputSources) Stored() []variable.Sourced {
	all, spec := variable.Merge(s.Variables, s.Sets), s.Workspace.Spec
	for i, v := range all {
		displaced := has(spec.Vars, v.Key) || has(spec.TextVars, v.Key) || has(spec.VarsFrom, v.Key)
		if v.Category == variable.Env {
			displaced = v.SetID != "" && slices.ContainsFunc(s.Profiles, func(p workspace.Profile) bool {
				return has(p.Env, v.Key) || has(p.EnvFrom, v.Key)
			})
		}
		all[i].Overridden = v.Overridden || displaced && !v.Priority
	}
	return all
}

func has[V any](m map[string]V, key string) bool {
	_, ok := m[key]
	return ok
}

// stored returns the variables of a category that a run gets.
func (s InputSources) stored(category variable.Category) []variable.Sourced {
	return slices.DeleteFunc(s.Stored(), func(v variable.Sourced) bool { return v.Overridden || v.Category != category })
}

// Override gives a run its own variables, which are HCL expressions by name. It returns a note for
// each that a priority set keeps from taking effect.
func (s InputSources) Override(in *run.Inputs, expressions map[string]string) (notes []string, err error) {
	stored := s.stored(variable.Terraform)
	for _, name := range sortedKeys(expressions) {
		if err := variable.CheckName(name); err != nil {
			return nil, err
		}
		value, err := variable.FromHCL(name, expressions[name])
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(stored, func(v variable.Sourced) bool { return v.Priority && v.Key == name }); i >= 0 {
			notes = append(
				notes,
				fmt.Sprintf("Warning: the value that you gave for %s is not used, because the priority variable set %s has one.",
					name, stored[i].Set),
			)
			continue
		}
		in.Vars[name] = value
		delete(in.TextVars, name)
		in.OwnVars = slices.DeleteFunc(in.OwnVars, func(own string) bool { return own == name })
	}
	return notes, nil
}

// variables fills in the input variables.
func (s InputSources) variables(in *run.Inputs) *Blocker {
	r, spec := resolver{InputSources: s}, s.Workspace.Spec
	in.Vars = map[string]json.RawMessage{}
	in.TextVars = maps.Clone(spec.TextVars)
	set := func(name string, value func() json.RawMessage) {
		known := len(r.secrets)
		in.Vars[name] = value()
		if len(r.secrets) > known {
			in.SecretVars = union(in.SecretVars, []string{name})
		}
	}
	for _, name := range sortedKeys(spec.Vars) {
		set(name, func() json.RawMessage { return r.interpolate(name, spec.Vars[name]) })
	}
	for _, name := range sortedKeys(spec.VarsFrom) {
		set(name, func() json.RawMessage { return r.ref(spec.VarsFrom[name]) })
	}
	for _, v := range s.stored(variable.Terraform) {
		value, err := v.JSON()
		if err != nil {
			return failed(workspace.ReasonInvalidVariable, "%v", err)
		}
		in.Vars[v.Key] = value
		delete(in.TextVars, v.Key)
		if v.Sensitive {
			r.secrets = append(r.secrets, mask.Values(value)...)
		}
	}
	in.Secrets = union(in.Secrets, r.secrets)
	in.OwnVars = s.ownVariables()
	return r.blocker
}

// ownVariables names the input variables that whoever edits the workspace gives it, and may take away.
func (s InputSources) ownVariables() []string {
	var stored []string
	for _, v := range s.Variables {
		name, fromEnv := strings.CutPrefix(v.Key, run.InputPrefix)
		if fromEnv || v.Category == variable.Terraform {
			stored = append(stored, name)
		}
	}
	return union(s.Workspace.Spec.VariableNames(), stored)
}

// UpstreamValuesHash returns what the workspace's hash of that name is made from:
// the values of the outputs and Secrets that the spec's variables use, and the input
// variables that sets give.
func (s InputSources) UpstreamValuesHash() (values []byte) {
	r := resolver{InputSources: s}
	for _, refs := range []map[string]workspace.Ref{s.Workspace.Spec.VarsFrom, s.Workspace.Spec.Refs} {
		for _, name := range sortedKeys(refs) {
			values = append(append(values, r.ref(refs[name])...), '\n')
		}
	}
	for _, v := range s.stored(variable.Terraform) {
		if v.SetID != "" {
			values = fmt.Appendf(values, "%s %t %t %q\n", v.Key, v.Priority, v.HCL, v.Value)
		}
	}
	return values
}

func (r *resolver) ref(ref workspace.Ref) json.RawMessage {
	if ref.Secret != "" {
		return variable.Text(r.secretValue(ref.Secret, ref.Key))
	}
	if slices.Contains(r.Revoked[ref.Workspace], ref.Output) {
		r.stop(waiting(workspace.ReasonOutputsRevoked,
			"No team that can write this workspace may read the outputs of workspace %s any more, so it gets no new "+
				"values. Ask an admin of %[1]s for `furrow grant set TEAM outputs --workspace %[1]s`, "+
				"or stop using its output %s.", ref.Workspace, ref.Output))
		return json.RawMessage("null")
	}
	outputs := r.Outputs[ref.Workspace]
	output, ok := outputs[ref.Output]
	if !ok {
		r.stop(waiting(workspace.ReasonMissingOutput, "Waiting for workspace %s to have the output %s. It has %q.",
			ref.Workspace, ref.Output, sortedKeys(outputs)))
		return json.RawMessage("null")
	}
	if output.Sensitive && r.Workspace.PlainOnly.Has(ref.Workspace, ref.Output) {
		r.stop(waiting(
			workspace.ReasonSensitiveOutput,
			"Output %s of workspace %s is sensitive. Waiting for someone with plan "+
				"access to %[2]s to apply this workspace's document.", ref.Output, ref.Workspace,
		))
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
				r.stop(failed(workspace.ReasonNotInterpolable,
					"VALUE NOT INTERPOLABLE: in variable %s, %s stands within text but is not a string.", name, placeholder))
				return nil
			}
			return text[1 : len(text)-1]
		})
	})
}
