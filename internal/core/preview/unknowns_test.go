package preview

import (
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"testing"

	"furrow/internal/core/run"
)

// randomValue returns a value with null for its unknown parts, and a mask that names every part.
func randomValue(random *rand.Rand, depth int) (value, unknown any) {
	switch random.IntN(3 + 2*min(depth, 1)) {
	case 0:
		return nil, true
	case 1:
		return json.Number("12345678901234567890.10"), false
	case 2:
		return `a "text" <&>`, false
	case 3:
		values, masks := make([]any, 3), make([]any, 3)
		for i := range values {
			values[i], masks[i] = randomValue(random, depth-1)
		}
		return values, masks
	}
	values, masks := map[string]any{}, map[string]any{}
	for i := range random.IntN(4) {
		key := strconv.Itoa(i)
		values[key], masks[key] = randomValue(random, depth-1)
	}
	return values, masks
}

func TestAPlannedValueKeepsItsKnownAndUnknownParts(t *testing.T) {
	random := rand.New(rand.NewPCG(19, 1))
	for range 500 {
		value, unknown := randomValue(random, 3)
		given := run.PlannedValue{Value: encode(value), Unknown: encode(unknown)}
		in := run.Inputs{Vars: map[string]json.RawMessage{"v": marked(given)}}
		separateUnknowns(&in)
		got, partlyUnknown := in.Preview.Vars["v"]
		if !partlyUnknown {
			got = run.PlannedValue{Value: in.Vars["v"], Unknown: given.Unknown}
		}
		if partlyUnknown == given.Known() || !sameJSON(got.Value, given.Value) || !sameJSON(got.Unknown, given.Unknown) {
			t.Fatalf("%s with %s became %s with %s", given.Value, given.Unknown, got.Value, got.Unknown)
		}
	}
}

func TestAnObjectWithAnUnknownKeyIsUnknown(t *testing.T) {
	in := run.Inputs{Vars: map[string]json.RawMessage{"v": []byte(`[{"id-` + marker + `":1},2]`)}}
	separateUnknowns(&in)
	if got := in.Preview.Vars["v"]; string(got.Value) != "[null,2]" || string(got.Unknown) != "[true,false]" {
		t.Fatalf("it is %s with %s", got.Value, got.Unknown)
	}
}
