package unknown

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"
	"google.golang.org/protobuf/encoding/protowire"

	"furrow/internal/core/run"
)

// maxPlanBytes bounds what is unpacked of a plan file.
const maxPlanBytes = 1 << 30

// Outputs returns the outputs that the state would have after a plan's apply. shown is the output of `show -json`,
// which gives no type for a value with unknown parts. Those types come from the plan file.
func Outputs(shown, planFile []byte) (run.PlannedOutputs, error) {
	var plan struct {
		Changes map[string]struct {
			Actions   []string        `json:"actions"`
			After     json.RawMessage `json:"after"`
			Unknown   json.RawMessage `json:"after_unknown"`
			Sensitive json.RawMessage `json:"after_sensitive"`
		} `json:"output_changes"`
		Planned struct {
			Outputs map[string]struct {
				Type json.RawMessage `json:"type"`
			} `json:"outputs"`
		} `json:"planned_values"`
	}
	if err := json.Unmarshal(shown, &plan); err != nil {
		return nil, fmt.Errorf("read the plan's outputs: %w", err)
	}
	types := outputTypes(planFile)
	outputs := run.PlannedOutputs{}
	for name, change := range plan.Changes {
		planned := run.PlannedValue{Value: change.After, Unknown: change.Unknown, Type: plan.Planned.Outputs[name].Type}
		if ty, ok := types[name]; ok {
			planned.Type = encodeJSON(ty)
		}
		value, err := decodeValue(planned)
		if err != nil {
			return nil, fmt.Errorf("read the output %s: %w", name, err)
		}
		if value.IsNull() || slices.Contains(change.Actions, "delete") {
			continue
		}
		if len(planned.Type) == 0 {
			value = doubtSequences(value)
		}
		outputs[name], err = encodeValue(value, bytes.Contains(change.Sensitive, []byte("true")))
		if err != nil {
			return nil, fmt.Errorf("read the output %s: %w", name, err)
		}
	}
	return outputs, nil
}

// doubtSequences makes each sequence with an unknown part wholly unknown, since without its type it may be a set.
func doubtSequences(value cty.Value) cty.Value {
	if !value.IsKnown() || value.IsWhollyKnown() {
		return value
	}
	if !isMapping(value.Type()) {
		return cty.DynamicVal
	}
	fields := value.AsValueMap()
	for name, field := range fields {
		fields[name] = doubtSequences(field)
	}
	return cty.ObjectVal(fields)
}

// The numbers of fields in the engines' plan file.
const (
	planOutputChanges = 4
	outputName        = 1
	outputChange      = 2
	changeValues      = 2
	valueMsgpack      = 1
)

// outputTypes returns nothing for a plan that is encrypted.
func outputTypes(planFile []byte) map[string]cty.Type {
	types := map[string]cty.Type{}
	for _, output := range protoFields(unpackPlan(planFile), planOutputChanges) {
		// A change lists the value before, if that differs, and then the value after.
		after := lastField(lastField(output, outputChange), changeValues)
		value, err := msgpack.Unmarshal(lastField(after, valueMsgpack), cty.DynamicPseudoType)
		if err == nil {
			types[string(lastField(output, outputName))] = value.Type()
		}
	}
	return types
}

func unpackPlan(planFile []byte) []byte {
	archive, err := zip.NewReader(bytes.NewReader(planFile), int64(len(planFile)))
	if err != nil {
		return nil
	}
	entry, err := archive.Open("tfplan")
	if err != nil {
		return nil
	}
	defer entry.Close()
	plan, _ := io.ReadAll(io.LimitReader(entry, maxPlanBytes)) // The engine has just read it.
	return plan
}

// protoFields returns each value of a field that holds bytes or a message.
func protoFields(message []byte, wanted protowire.Number) (values [][]byte) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if number == wanted && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			values = append(values, value)
		}
		message = message[size:]
	}
	return values
}

func lastField(message []byte, wanted protowire.Number) []byte {
	values := protoFields(message, wanted)
	if len(values) == 0 {
		return nil
	}
	return values[len(values)-1]
}
