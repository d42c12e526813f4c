package planjson

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// providerSchema holds one provider's schemas by type name. They stay undecoded, as few are needed.
type providerSchema struct {
	Resources   map[string]json.RawMessage `json:"resource_schemas,omitempty"`
	DataSources map[string]json.RawMessage `json:"data_source_schemas,omitempty"`
	Ephemerals  map[string]json.RawMessage `json:"ephemeral_resource_schemas,omitempty"`
	Actions     map[string]json.RawMessage `json:"action_schemas,omitempty"`
	Identities  map[string]json.RawMessage `json:"resource_identity_schemas,omitempty"`
}

// The kinds of type beside the modes that a plan gives its resources.
const (
	actionMode   = "action"
	identityMode = "identity"
)

func (p *providerSchema) section(mode string) *map[string]json.RawMessage {
	switch mode {
	case "data":
		return &p.DataSources
	case "ephemeral":
		return &p.Ephemerals
	case actionMode:
		return &p.Actions
	case identityMode:
		return &p.Identities
	}
	return &p.Resources
}

type typeName struct{ provider, mode, name string }

// catalog is the output of `providers schema -json`. It remembers which schemas were asked for.
type catalog struct {
	FormatVersion string                    `json:"format_version"`
	Providers     map[string]providerSchema `json:"provider_schemas"`

	used   map[string]providerSchema
	shapes map[typeName]*shape
}

func parseCatalog(schemasJSON []byte) (*catalog, error) {
	c := &catalog{FormatVersion: "1.0", used: map[string]providerSchema{}, shapes: map[typeName]*shape{}}
	if len(schemasJSON) > 0 {
		if err := json.Unmarshal(schemasJSON, c); err != nil {
			return nil, fmt.Errorf("read the providers' schemas: %w", err)
		}
	}
	return c, nil
}

// use adds a type's schema to those used, and returns it, or nil if there is none.
func (c *catalog) use(t typeName) json.RawMessage {
	all, used := c.Providers[t.provider], c.used[t.provider]
	schema := (*all.section(t.mode))[t.name]
	if schema != nil {
		section := used.section(t.mode)
		if *section == nil {
			*section = map[string]json.RawMessage{}
		}
		(*section)[t.name] = schema
		c.used[t.provider] = used
	}
	return schema
}

func (c *catalog) shapeOf(t typeName) (*shape, error) {
	if s := c.shapes[t]; s != nil {
		return s, nil
	}
	raw := c.use(t)
	if raw == nil {
		return nil, fmt.Errorf("the schemas lack %s of provider %s, without which the CLI cannot draw the plan",
			t.name, t.provider)
	}
	var schema struct {
		Block block `json:"block"`
	}
	if err := json.Unmarshal(raw, &schema); err != nil {
		return nil, fmt.Errorf("read the schema of %s: %w", t.name, err)
	}
	c.shapes[t] = schema.Block.shape()
	return c.shapes[t], nil
}

type block struct {
	Attributes map[string]attribute `json:"attributes"`
	BlockTypes map[string]struct {
		NestingMode string `json:"nesting_mode"`
		Block       block  `json:"block"`
	} `json:"block_types"`
}

type attribute struct {
	// Type is a cty type in JSON.
	Type       any `json:"type"`
	NestedType *struct {
		NestingMode string               `json:"nesting_mode"`
		Attributes  map[string]attribute `json:"attributes"`
	} `json:"nested_type"`
	Sensitive bool `json:"sensitive"`
}

// shape is what masking and diffs need of a schema: which values are sensitive, which arrays are sets,
// and which keys are names that the CLI looks up, rather than data. The zero shape fits any value.
type shape struct {
	sensitive bool
	set       bool
	// block is true of a nested block, and of a list or set of them.
	block bool
	// fields is set for objects, and for tuples by index.
	fields map[string]*shape
	// element is set for collections.
	element *shape
}

func (s *shape) child(key string) *shape {
	if field := s.fields[key]; field != nil {
		return field
	}
	if s.element != nil {
		return s.element
	}
	return &shape{}
}

func (b block) shape() *shape {
	s := &shape{fields: map[string]*shape{}}
	for name, a := range b.Attributes {
		field := typeShape(a.Type)
		if a.NestedType != nil {
			field = nest(a.NestedType.NestingMode, block{Attributes: a.NestedType.Attributes}.shape())
		}
		field.sensitive = a.Sensitive
		s.fields[name] = field
	}
	for name, nested := range b.BlockTypes {
		s.fields[name] = nest(nested.NestingMode, nested.Block.shape())
		s.fields[name].block = nested.NestingMode != "map"
	}
	return s
}

func nest(mode string, object *shape) *shape {
	if mode == "single" || mode == "group" {
		return object
	}
	return &shape{element: object, set: mode == "set"}
}

func typeShape(ctyType any) *shape {
	parts := asArray(ctyType)
	if len(parts) < 2 {
		return &shape{}
	}
	if parts[0] != "object" && parts[0] != "tuple" {
		return &shape{element: typeShape(parts[1]), set: parts[0] == "set"}
	}
	s := &shape{fields: map[string]*shape{}}
	for name, field := range asObject(parts[1]) {
		s.fields[name] = typeShape(field)
	}
	for i, item := range asArray(parts[1]) {
		s.fields[strconv.Itoa(i)] = typeShape(item)
	}
	return s
}
