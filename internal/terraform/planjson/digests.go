package planjson

import (
	"encoding/json"
	"fmt"
	"slices"

	"furrow/internal/core/mask"
	"furrow/internal/core/review"
	"furrow/internal/core/run"
)

// Digester turns a plan into the form in which it is compared with another, which holds none of its values.
type Digester struct {
	// Digest must be keyed, or a short secret could be guessed from its digest.
	Digest func([]byte) string
	Masker *mask.Masker
	// Earlier are plans that this one is to be compared with. What they change is listed even if this one does not.
	Earlier []review.Plan
}

// Digests lists what the output of `show -json` would do. Reads of data sources change nothing, and are left out.
func (d Digester) Digests(showJSON []byte) (review.Plan, error) {
	p, err := parsePlan(showJSON)
	if err != nil {
		return nil, err
	}
	digests := review.Plan{}
	for _, r := range p.ResourceChanges {
		if r.Mode != "managed" {
			continue
		}
		if err := d.addResource(digests, r); err != nil {
			return nil, err
		}
	}
	for name, c := range p.OutputChanges {
		if err := d.addOutput(digests, run.OutputPrefix+name, c); err != nil {
			return nil, err
		}
	}
	for _, action := range p.ActionInvocations {
		digests[d.of(action.Address, encodeTrigger(action.LifecycleTrigger))] = review.Change{
			Address:   MaskAddress(action.Address, d.Masker),
			Action:    run.Invoke,
			Triggered: action.LifecycleTrigger != nil,
			After:     d.attributes(side{value: action.ConfigValues, unknown: action.ConfigUnknown}),
		}
	}
	return digests, nil
}

func encodeTrigger(trigger *lifecycleTrigger) string {
	if trigger == nil {
		return ""
	}
	return fmt.Sprint(*trigger)
}

func (d Digester) of(parts ...string) string { return d.Digest(fmt.Appendf(nil, "%q", parts)) }

func (d Digester) wanted(key string) bool {
	return slices.ContainsFunc(d.Earlier, func(p review.Plan) bool { return p[key].Address != "" })
}

func (d Digester) addResource(digests review.Plan, r resourceChange) error {
	c := review.Change{Address: MaskAddress(r.Address, d.Masker)}
	var err error
	c.Action, err = r.Change.action()
	if err != nil {
		return fmt.Errorf("%s: %w", c.Address, err)
	}
	key := d.of(r.Address, r.Deposed)
	if c.Action == "" && !r.moved() && r.Change.Importing == nil && !d.wanted(key) {
		return nil
	}
	if r.Deposed != "" {
		c.Address += " (deposed object " + r.Deposed + ")"
	}
	if r.moved() {
		c.MovedFrom = d.of(r.PreviousAddress)
	}
	if r.Change.Importing != nil {
		c.ImportedFrom = d.of(encode(r.Change.Importing))
	}
	before, after := r.Change.sides()
	if c.Action == run.Replace {
		c.Steps = []run.Action{run.Action(r.Change.Actions[0]), run.Action(r.Change.Actions[1])}
		c.Triggered = r.ActionReason == "replace_by_triggers"
		c.ForcedByUnknown = r.ActionReason == "replace_because_cannot_update" && allUnknown(after, r.Change.ReplacePaths)
	}
	c.Before = d.attributes(before)
	c.After = d.attributes(after)
	digests[key] = c
	return nil
}

func (d Digester) addOutput(digests review.Plan, address string, c change) error {
	action, err := c.action()
	if err != nil {
		return fmt.Errorf("%s: %w", address, err)
	}
	key := d.of(address)
	if action == "" && !d.wanted(key) {
		return nil
	}
	before, after := c.sides()
	digests[key] = review.Change{
		Address: address,
		Action:  action,
		Before:  map[string]review.Value{review.OutputValue: d.value(before)},
		After:   map[string]review.Value{review.OutputValue: d.value(after)},
	}
	return nil
}

// allUnknown reports whether there are paths, and each leads to something that is not wholly known.
func allUnknown(after side, paths [][]any) bool {
	isKnown := func(path []any) bool {
		at := after
		for _, step := range path {
			if at.isUnknown() {
				break
			}
			if index, isIndex := step.(json.Number); isIndex {
				i, _ := index.Int64() // The engine writes whole numbers.
				at = at.item(int(i))
			} else {
				at = at.field(fmt.Sprint(step))
			}
		}
		return !anyTrue(at.unknown)
	}
	return len(paths) > 0 && !slices.ContainsFunc(paths, isKnown)
}

// attributes keeps the names of an object's own attributes, which come from a schema. Any deeper key may be a secret.
func (d Digester) attributes(s side) map[string]review.Value {
	attributes := map[string]review.Value{}
	for _, name := range keysOf(s) {
		attributes[name] = d.value(s.field(name))
	}
	return attributes
}

// keysOf returns an object's keys. One whose value is unknown is only in the tree of unknowns.
func keysOf(s side) []string { return fieldNames(side{}, side{value: s.value, unknown: s.unknown}) }

func (d Digester) value(s side) review.Value {
	if s.isUnknown() {
		return review.Value{Unknown: true}
	}
	v := review.Value{Null: s.value == nil}
	if !anyTrue(s.unknown) {
		v.Digest = d.Digest([]byte(encode(s.value)))
	}
	for i := range max(len(asArray(s.value)), len(asArray(s.unknown))) {
		v.Items = append(v.Items, d.value(s.item(i)))
	}
	for _, key := range keysOf(s) {
		if v.Fields == nil {
			v.Fields = map[string]review.Value{}
		}
		v.Fields[d.of(key)] = d.value(s.field(key))
	}
	return v
}
