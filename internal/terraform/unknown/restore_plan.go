package unknown

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// RestorePlan takes what was made up out of the output of `show -json`, so that it has only the user's addresses.
func (r *Rewrite) RestorePlan(shown []byte) ([]byte, error) {
	if len(r.origins) == 0 {
		return shown, nil
	}
	var plan fields
	if err := json.Unmarshal(shown, &plan); err != nil {
		return nil, fmt.Errorf("read the plan's JSON: %w", err)
	}
	r.restoreVariables(plan)
	for _, list := range []string{"resource_changes", "resource_drift", "relevant_attributes", "checks"} {
		r.dropMadeUp(plan, list, r.hideRedirection)
	}
	restoreValues := func(values fields) { within(values, "root_module", r.restoreModule) }
	within(plan, "planned_values", restoreValues)
	within(plan, "prior_state", func(prior fields) { within(prior, "values", restoreValues) })
	within(plan, "configuration", func(c fields) { within(c, "root_module", r.restoreConfiguration) })
	return []byte(r.names().restoreJSON(encodeJSON(plan))), nil
}

// within changes the object in a field, if there is one.
func within(outer fields, name string, change func(fields)) {
	if inner := field[fields](outer, name); inner != nil {
		change(inner)
		outer[name] = encodeJSON(inner)
	}
}

// restoreVariables shows a moved variable's known parts, in place of its stub.
func (r *Rewrite) restoreVariables(plan fields) {
	within(plan, "variables", func(variables fields) {
		for name, value := range r.variables {
			delete(variables, r.prefix+stubMark+name)
			known, _ := encodeValue(value, false) // Write has encoded it before.
			variables[name] = encodeJSON(fields{"value": known.Value})
		}
	})
}

// dropMadeUp filters a list of objects that have an address, and changes those that it keeps.
func (r *Rewrite) dropMadeUp(outer fields, list string, change func(fields)) {
	items := field[[]fields](outer, list)
	if items == nil {
		return
	}
	items = slices.DeleteFunc(items, func(item fields) bool {
		address := string(item["address"]) + string(item["resource"])
		return strings.Contains(address, r.prefix+probeMark) || strings.Contains(address, r.prefix+callMark)
	})
	for _, item := range items {
		change(item)
	}
	outer[list] = encodeJSON(items)
}

// hideRedirection shows as unknown the arguments of a read that is put off, if they name a file of planned outputs.
func (r *Rewrite) hideRedirection(resourceChange fields) {
	within(resourceChange, "change", func(change fields) {
		if !strings.Contains(string(field[fields](change, "after")["config"]), r.dataPath("state")) {
			return
		}
		for _, name := range argumentNames[remoteStateType] {
			within(change, "after", func(after fields) { delete(after, name) })
			within(change, "after_unknown", func(unknown fields) { unknown[name] = encodeJSON(true) })
		}
	})
}

// restoreModule gives each rerouted block the arguments that its probe has.
func (r *Rewrite) restoreModule(m fields) {
	probes := map[string]fields{}
	for _, resource := range field[[]fields](m, "resources") {
		if address := field[string](resource, "address"); strings.Contains(address, r.prefix+probeMark) {
			probes[strings.Replace(address, r.prefix+probeMark, "", 1)] = resource
		}
	}
	r.dropMadeUp(m, "resources", func(resource fields) {
		probe, ok := probes[field[string](resource, "address")]
		if !ok {
			return
		}
		for _, part := range []string{"values", "sensitive_values"} {
			given := field[fields](field[fields](probe, part), "defaults")
			within(resource, part, func(values fields) { maps.Copy(values, given) })
		}
	})
	r.dropMadeUp(m, "child_modules", r.restoreModule)
}

func (r *Rewrite) restoreConfiguration(m fields) {
	r.dropMadeUp(m, "resources", func(fields) {})
	within(m, "module_calls", func(calls fields) {
		for name := range calls {
			moved, madeUp := strings.CutPrefix(name, r.prefix+callMark)
			if !madeUp {
				within(calls, name, func(call fields) { within(call, "module", r.restoreConfiguration) })
				continue
			}
			// The declaration says whether the variable is sensitive.
			declared := field[fields](field[fields](field[fields](calls, name), "module"), "variables")
			within(m, "variables", func(variables fields) {
				delete(variables, r.prefix+stubMark+moved)
				maps.Copy(variables, declared)
			})
			delete(calls, name)
		}
	})
}
