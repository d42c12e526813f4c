package planjson

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/mask"
	"furrow/internal/core/run"
)

// describer turns the entries of a plan into changes that are safe to show.
type describer struct {
	Options
	// catalog is nil until a schema is needed.
	catalog *catalog
}

// shapeOf returns the shape of a resource's schema, or nil if there is none. Without a shape, a diff is longer but
// still correct.
func (d *describer) shapeOf(r resourceChange) *shape {
	if d.catalog == nil {
		var schemas []byte
		if d.Schemas != nil {
			schemas = d.Schemas()
		}
		parsed, err := parseCatalog(schemas)
		if err != nil {
			parsed = &catalog{}
		}
		d.catalog = parsed
	}
	s, _ := d.catalog.shapeOf(typeName{r.ProviderName, r.Mode, r.Type})
	return s
}

func (d *describer) address(r resourceChange) string {
	return instanceAddress(MaskAddress(r.Address, d.Masker), r.Deposed)
}

func instanceAddress(address, deposed string) string {
	if deposed != "" {
		address += " (deposed object " + deposed + ")"
	}
	return address
}

func (d *describer) resource(r resourceChange, action run.Action) run.Change {
	described := run.Change{Address: d.address(r), Action: action, Reason: r.ActionReason}
	if r.moved() {
		described.MovedFrom = MaskAddress(r.PreviousAddress, d.Masker)
	}
	if action == run.Replace {
		for _, step := range r.Change.Actions {
			described.Steps = append(described.Steps, run.Action(step))
		}
	}

	s := d.shapeOf(r)
	schemaless := s == nil
	if schemaless {
		s = &shape{}
	}
	before, after := r.Change.sides()
	before.markBySchema(s)
	after.markBySchema(s)
	causes := newDiffer(before, after, r.Change.ReplacePaths, d.Masker)
	if action == run.Update || action == run.Replace {
		described.Attributes = causes.differences(nil, s, before, after)
	}

	drawing := drawer{masker: d.Masker, marked: causes.marked, schemaless: schemaless, unplanned: action.Outside()}
	if imported := r.Change.Importing; imported != nil {
		described.ImportedFrom = drawing.masked(imported.source())
		drawing.whole = true
	}
	if action == run.Forget {
		// The object stays as it is, and so must not look deleted.
		after = before
		drawing.whole = true
	}
	described.Diff = drawing.resource(before, after, s, causes.forcing)
	return withoutUnusedPaths(described)
}

func (i importing) source() string {
	switch {
	case i.ID != "":
		return strconv.Quote(i.ID)
	case i.Identity != nil:
		return encode(i.Identity)
	}
	return Unknown
}

func (d *describer) output(name string, action run.Action, c change) run.Change {
	described := run.Change{Address: run.OutputPrefix + name, Action: action}
	before, after := c.sides()
	causes := newDiffer(before, after, nil, d.Masker)
	if action == run.Update {
		described.Attributes = causes.differences([]string{"value"}, &shape{}, before, after)
	}
	drawing := drawer{masker: d.Masker, marked: causes.marked}
	drawing.value(spot{name: "value", path: "value", shape: &shape{}},
		slot{side: before, present: action != run.Create}, slot{side: after, present: action != run.Delete})
	described.Diff = drawing.lines
	if first := &described.Diff[0]; first.Op == run.Kept {
		// The engines mark both sides of an output if either is sensitive, and their JSON has no types.
		first.Op = run.Changed
		first.Note = "keeps its value, and changes its type or whether it is sensitive"
	}
	return withoutUnusedPaths(described)
}

// withoutUnusedPaths drops the paths of a diff's lines when the change lists no attributes. This saves space: such a
// change can only be ignored as a whole, so no pattern reads the paths.
func withoutUnusedPaths(c run.Change) run.Change {
	if len(c.Attributes) == 0 {
		for i := range c.Diff {
			c.Diff[i].Path = ""
		}
	}
	return c
}

// Detail describes one change of a plan for which no diff was kept. The document is the
// output of `show -json`, or of Render, which has the schemas too.
func Detail(document []byte, address string, m *mask.Masker) (run.Change, error) {
	// Of a plan with thousands of resources, only one is decoded.
	var p struct {
		Resources []struct {
			resourceChange
			Change json.RawMessage `json:"change"`
		} `json:"resource_changes"`
		Outputs map[string]change `json:"output_changes"`
	}
	if err := decode(document, &p); err != nil {
		return run.Change{}, fmt.Errorf("read the plan's JSON: %w", err)
	}
	d := describer{Options: Options{Masker: m, Schemas: func() []byte { return document }}}
	name, isOutput := strings.CutPrefix(address, run.OutputPrefix)
	if c, ok := p.Outputs[name]; ok && isOutput {
		action, err := c.action()
		if err != nil {
			return run.Change{}, err
		}
		if action != "" {
			return d.output(name, action, c), nil
		}
	}
	for _, entry := range p.Resources {
		r := entry.resourceChange
		if r.Mode != "managed" || d.address(r) != address {
			continue
		}
		if err := decode(entry.Change, &r.Change); err != nil {
			return run.Change{}, fmt.Errorf("read the plan's JSON: %w", err)
		}
		action, err := r.action()
		if err != nil {
			return run.Change{}, err
		}
		if action != "" {
			return d.resource(r, action), nil
		}
	}
	return run.Change{}, fault.New(fault.NotFound, "the plan does not change %s", address)
}
