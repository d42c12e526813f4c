package unknown

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/core/run"
)

// anyUnknown is an expression that the engines plan as an unknown value of no particular type.
const anyUnknown = "jsondecode(timestamp())"

// decodeJSON keeps numbers as they are written.
func decodeJSON[T any](document []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("decode JSON: %w", err)
	}
	return nil
}

// encodeJSON is for values that always encode: plain structs, and what was decoded.
func encodeJSON[T any](value T) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

func decodeValue(planned run.PlannedValue) (cty.Value, error) {
	var value, unknown any
	if len(planned.Value) > 0 {
		if err := decodeJSON(planned.Value, &value); err != nil {
			return cty.NilVal, err
		}
	}
	if len(planned.Unknown) > 0 {
		if err := decodeJSON(planned.Unknown, &unknown); err != nil {
			return cty.NilVal, err
		}
	}
	ty := cty.DynamicPseudoType
	if len(planned.Type) > 0 {
		if err := json.Unmarshal(planned.Type, &ty); err != nil {
			return cty.NilVal, fmt.Errorf("decode a type: %w", err)
		}
	}
	return toValue(value, unknown, ty), nil
}

// toValue joins decoded JSON and its mask. Where the JSON does not fit the type, the JSON decides.
func toValue(value, unknown any, ty cty.Type) cty.Value {
	fields, isObject := value.(map[string]any)
	unknownFields, masksFields := unknown.(map[string]any)
	items, isArray := value.([]any)
	unknownItems, masksItems := unknown.([]any)
	switch {
	case isObject && (masksFields || !marksAny(unknown)):
		return toMapping(fields, unknownFields, ty)
	case isArray && (masksItems || !marksAny(unknown)):
		return toSequence(items, unknownItems, ty)
	case marksAny(unknown):
		return cty.UnknownVal(ty)
	}
	switch value := value.(type) {
	case string:
		return cty.StringVal(value)
	case bool:
		return cty.BoolVal(value)
	case json.Number:
		number, err := cty.ParseNumberVal(value.String())
		if err != nil {
			return cty.UnknownVal(cty.Number)
		}
		return number
	}
	return cty.NullVal(ty)
}

func marksAny(unknown any) bool {
	switch unknown := unknown.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(unknown)), marksAny)
	case []any:
		return slices.ContainsFunc(unknown, marksAny)
	}
	return unknown == true
}

func toMapping(fields, unknown map[string]any, ty cty.Type) cty.Value {
	values := map[string]cty.Value{}
	// The engines leave an unknown field out of the value.
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(fields)), maps.Keys(unknown)) {
		_, given := fields[name]
		if _, done := values[name]; done || !given && !marksAny(unknown[name]) {
			continue
		}
		inner := cty.DynamicPseudoType
		if ty.IsMapType() {
			inner = ty.ElementType()
		} else if ty.IsObjectType() && ty.HasAttribute(name) {
			inner = ty.AttributeType(name)
		}
		values[name] = toValue(fields[name], unknown[name], inner)
	}
	switch {
	case ty.IsMapType() && len(values) == 0:
		return cty.MapValEmpty(ty.ElementType())
	case ty.IsMapType() && allOfType(slices.Collect(maps.Values(values)), ty.ElementType()):
		return cty.MapVal(values)
	}
	return cty.ObjectVal(values)
}

func toSequence(items, unknown []any, ty cty.Type) cty.Value {
	// An unknown element of a set may sort anywhere, or turn out to be another element.
	if ty.IsSetType() && marksAny(unknown) {
		return cty.UnknownVal(ty)
	}
	unknown = append(unknown, make([]any, len(items))...)
	values := make([]cty.Value, len(items))
	for i, item := range items {
		inner := cty.DynamicPseudoType
		if ty.IsListType() || ty.IsSetType() {
			inner = ty.ElementType()
		} else if ty.IsTupleType() && i < ty.Length() {
			inner = ty.TupleElementType(i)
		}
		values[i] = toValue(item, unknown[i], inner)
	}
	switch {
	case !ty.IsListType() && !ty.IsSetType() || !allOfType(values, ty.ElementType()):
		return cty.TupleVal(values)
	case ty.IsSetType() && len(values) == 0:
		return cty.SetValEmpty(ty.ElementType())
	case ty.IsSetType():
		return cty.SetVal(values)
	case len(values) == 0:
		return cty.ListValEmpty(ty.ElementType())
	}
	return cty.ListVal(values)
}

func allOfType(values []cty.Value, ty cty.Type) bool {
	return !slices.ContainsFunc(values, func(v cty.Value) bool { return !v.Type().Equals(ty) })
}

// encodeValue is the reverse of decodeValue.
func encodeValue(value cty.Value, sensitive bool) (run.PlannedValue, error) {
	known, err := ctyjson.Marshal(cty.UnknownAsNull(value), value.Type())
	if err != nil {
		return run.PlannedValue{}, fmt.Errorf("encode a value: %w", err)
	}
	planned := run.PlannedValue{Value: known, Type: encodeJSON(value.Type()), Sensitive: sensitive}
	if !value.IsWhollyKnown() {
		planned.Unknown = encodeJSON(maskOf(value))
	}
	return planned, nil
}

func isMapping(ty cty.Type) bool { return ty.IsMapType() || ty.IsObjectType() }

func maskOf(value cty.Value) any {
	switch {
	case !value.IsKnown() || value.IsWhollyKnown():
		return !value.IsKnown()
	case isMapping(value.Type()):
		fields := map[string]any{}
		for name, field := range value.AsValueMap() {
			if !field.IsWhollyKnown() {
				fields[name] = maskOf(field)
			}
		}
		return fields
	}
	var items []any
	for _, item := range value.AsValueSlice() {
		items = append(items, maskOf(item))
	}
	return items
}

// unknownAt reports whether anything at or beneath a path is unknown.
func unknownAt(value cty.Value, path []string) bool {
	if len(path) == 0 || !value.IsKnown() || value.IsWhollyKnown() {
		return !value.IsWhollyKnown()
	}
	if isMapping(value.Type()) {
		field, ok := value.AsValueMap()[cty.NormalizeString(path[0])]
		return ok && unknownAt(field, path[1:])
	}
	i, err := strconv.Atoi(path[0])
	if err != nil || i < 0 || i >= value.LengthInt() {
		return true
	}
	return unknownAt(value.AsValueSlice()[i], path[1:])
}

// overlay writes expressions that put unknowns into values which the engine has read as data. No part of a value gets
// into an expression, not even a key.
type overlay struct {
	// keysAt is the expression for the list that keys must be stored as.
	keysAt string
	keys   []string
	// typed says that the data has kept its types, as that of a state file has.
	typed bool
}

// onto returns an expression for value, given an expression for its known parts that has null for the others.
func (o *overlay) onto(base string, value cty.Value) string {
	ty := value.Type()
	exact := o.typed && !ty.HasDynamicTypes()
	switch {
	case value.IsWhollyKnown():
		return base
	case !value.IsKnown() && exact:
		// An unknown index gives an unknown of the list's element type, whatever that is.
		return fmt.Sprintf("tolist([%s])[tonumber(%s)]", base, anyUnknown)
	case !value.IsKnown() && ty.IsPrimitiveType():
		return fmt.Sprintf("to%s(%s)", ty.FriendlyName(), anyUnknown)
	case !value.IsKnown():
		return anyUnknown
	case ty.IsMapType() && exact:
		return "tomap(" + o.ontoFields(base, value) + ")"
	case isMapping(ty):
		return o.ontoFields(base, value)
	case ty.IsListType() && exact:
		return "tolist(" + o.ontoItems(base, value) + ")"
	}
	return o.ontoItems(base, value)
}

func (o *overlay) ontoFields(base string, value cty.Value) string {
	var parts []string
	fields := value.AsValueMap()
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fields[name].IsWhollyKnown() {
			continue
		}
		key := fmt.Sprintf("%s[%d]", o.keysAt, len(o.keys))
		o.keys = append(o.keys, name)
		parts = append(parts, fmt.Sprintf("(%s) = %s", key, o.onto(base+"["+key+"]", fields[name])))
	}
	return fmt.Sprintf("merge(%s, {%s})", base, strings.Join(parts, ", "))
}

func (o *overlay) ontoItems(base string, value cty.Value) string {
	var parts []string
	for i, item := range value.AsValueSlice() {
		parts = append(parts, o.onto(fmt.Sprintf("%s[%d]", base, i), item))
	}
	return "[" + strings.Join(parts, ", ") + "]"
}
