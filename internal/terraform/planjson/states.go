package planjson

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/mask"
	"furrow/internal/core/run"
)

// StateDiff is how one state file differs from another.
type StateDiff struct {
	Changes []StateChange
	// Unmarked says that an engine which wrote one of the files may have left sensitive attributes
	// unmarked, so that the diff cannot be trusted to hide them.
	Unmarked bool
}

// StateChange is a resource instance or an output that was created, updated or deleted.
type StateChange struct {
	Address string
	Action  run.Action

	before, after side
	masker        *mask.Masker
}

// Draw returns the change with its diff. With withhold, the diff says where values differ, but shows none.
// A state has no schemas, so the elements that differ in a list or a set are shown whole.
func (c StateChange) Draw(withhold bool) run.Change {
	drawing := drawer{masker: c.masker, schemaless: true, unplanned: true, withhold: withhold}
	drawn := run.Change{Address: c.Address, Action: c.Action}
	drawn.Diff = drawing.resource(c.before, c.after, &shape{}, nil)
	return withoutUnusedPaths(drawn)
}

type stateFile struct {
	EngineVersion string `json:"terraform_version"`
	Encryption    string `json:"encryption_version"`
	Outputs       map[string]struct {
		Value     any  `json:"value"`
		Sensitive bool `json:"sensitive"`
	} `json:"outputs"`
	Resources []struct {
		Module    string `json:"module"`
		Mode      string `json:"mode"`
		Type      string `json:"type"`
		Name      string `json:"name"`
		Instances []struct {
			Key        any          `json:"index_key"`
			Deposed    string       `json:"deposed"`
			Attributes any          `json:"attributes"`
			Sensitive  [][]pathStep `json:"sensitive_attributes"`
		} `json:"instances"`
	} `json:"resources"`
}

// pathStep is a name, or an index with its type.
type pathStep struct {
	Value json.RawMessage `json:"value"`
}

// CompareStates lists what differs between two state files, of which the first may be nil. Whatever
// either marks as sensitive is hidden wherever it occurs, as are the secrets.
func CompareStates(before, after []byte, secrets []string) (StateDiff, error) {
	var diff StateDiff
	var files [2]map[string]side
	for i, raw := range [][]byte{before, after} {
		if raw == nil {
			continue
		}
		var f stateFile
		if err := decode(raw, &f); err != nil {
			return diff, fault.New(fault.Invalid, "the state cannot be read, so it cannot be compared")
		}
		if f.Encryption != "" {
			return diff, fault.New(fault.Invalid, "the state is encrypted by OpenTofu, so it cannot be compared")
		}
		if len(f.Resources) > 0 && !f.marked() {
			diff.Unmarked = true
		}
		files[i] = f.sides()
		for _, s := range files[i] {
			secrets = s.sensitiveLeaves(secrets)
		}
	}
	m := mask.New(secrets)
	addresses := slices.AppendSeq(slices.Collect(maps.Keys(files[0])), maps.Keys(files[1]))
	slices.Sort(addresses)
	for _, address := range slices.Compact(addresses) {
		old, had := files[0][address]
		now, has := files[1][address]
		if had && has && reflect.DeepEqual(old.value, now.value) {
			continue
		}
		action := run.Update
		if !had {
			action = run.Create
		} else if !has {
			action = run.Delete
		}
		diff.Changes = append(diff.Changes, StateChange{
			Address: MaskAddress(address, m),
			Action:  action,
			before:  old,
			after:   now,
			masker:  m,
		})
	}
	return diff, nil
}

// marked reports whether the file is sure to mark all sensitive attributes. A state file gives the version of the
// engine that wrote it, but does not say which engine that was.
func (f stateFile) marked() bool {
	terraform := engine.Choice{Binary: engine.Terraform, Version: f.EngineVersion}
	tofu := engine.Choice{Binary: engine.Tofu, Version: f.EngineVersion}
	return terraform.Has(engine.MarkedState) && tofu.Has(engine.MarkedState)
}

// sides returns the file's instances and outputs by address.
func (f stateFile) sides() map[string]side {
	all := map[string]side{}
	for name, output := range f.Outputs {
		all[run.OutputPrefix+name] = side{
			value: map[string]any{"value": output.Value},
			marks: map[string]any{"value": output.Sensitive},
		}
	}
	for _, r := range f.Resources {
		block := r.Type + "." + r.Name
		if r.Mode == "data" {
			block = "data." + block
		}
		if r.Module != "" {
			block = r.Module + "." + block
		}
		for _, instance := range r.Instances {
			address, s := block, side{value: instance.Attributes}
			if instance.Key != nil {
				address += "[" + encode(instance.Key) + "]"
			}
			for _, path := range instance.Sensitive {
				s.mark(path)
			}
			all[instanceAddress(address, instance.Deposed)] = s
		}
	}
	return all
}

// mark marks the value at a path as sensitive. Where the path cannot be followed, as into a set or
// a value of dynamic type, it marks all that lies below the last step that could.
func (s *side) mark(path []pathStep) {
	if s.sensitive() || s.value == nil {
		return
	}
	if len(path) > 0 {
		key := path[0].key()
		if _, ok := asObject(s.value)[key]; ok {
			child := s.field(key)
			child.mark(path[1:])
			s.setField(key, key, child)
			return
		}
		if i, err := strconv.Atoi(key); err == nil && 0 <= i && i < len(asArray(s.value)) {
			child := s.item(i)
			child.mark(path[1:])
			s.setItem(i, child)
			return
		}
	}
	s.marks = true
}

func (p pathStep) key() string {
	var name string
	var index struct {
		Value any `json:"value"`
	}
	if json.Unmarshal(p.Value, &name) == nil || decode(p.Value, &index) != nil {
		return name
	}
	return fmt.Sprint(index.Value)
}
