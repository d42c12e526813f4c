package state

import (
	"reflect"
	"strings"
	"testing"
)

const sample = `{"version":4,"terraform_version":"1.11.5","serial":7,"lineage":"L",
"outputs":{"id":{"value":9007199254740993,"type":"number","sensitive":true}},
"resources":[
 {"module":"module.m[\"a]b\"]","mode":"managed","type":"t","name":"n",
 	"instances":[{"index_key":0,"dependencies":["data.d.x"]},{"index_key":"k\"1"}]},
 {"mode":"data","type":"d","name":"x","instances":[{}]}]}`

func TestParse(t *testing.T) {
	got, err := Parse([]byte(sample))
	want := []Resource{
		{Address: `module.m["a]b"].t.n[0]`, Block: "module.m.t.n", DependsOn: []string{"data.d.x"}},
		{Address: `module.m["a]b"].t.n["k\"1"]`, Block: "module.m.t.n"},
		{Address: "data.d.x", Block: "data.d.x", Data: true},
	}
	if err != nil || !reflect.DeepEqual(got.Resources, want) || got.Managed() != 2 ||
		string(got.Outputs["id"].Value) != "9007199254740993" {
		t.Fatalf("got %+v, %v", got, err)
	}
	for _, raw := range []string{"", sample[:len(sample)-1], "{}", "null", `{"version":3}`} {
		if _, err := Parse([]byte(raw)); err == nil {
			t.Errorf("%.20q parsed", raw)
		}
	}
}

func TestOnlyAReadableStateIsEmpty(t *testing.T) {
	for raw, want := range map[string]bool{
		string(Blank("L")):                       true,
		sample:                                   false,
		`{"serial":1,"encryption_version":"v0"}`: false,
	} {
		if got, err := Parse([]byte(raw)); err != nil || got.Empty() != want {
			t.Errorf("%.30s: empty is %v (%v)", raw, got.Empty(), err)
		}
	}
}

func TestRenumberChangesNothingElse(t *testing.T) {
	raw, err := Renumber([]byte(sample), 9, "M")
	got, _ := Parse(raw)
	want, _ := Parse([]byte(sample))
	want.Serial, want.Lineage = 9, "M"
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestFollows(t *testing.T) {
	current := &Version{Serial: 5, Lineage: "L"}
	for next, want := range map[*Version]string{
		{Serial: 9, Lineage: "L"}: "", {Serial: 1, Lineage: "M", Force: true}: "",
		{Serial: 5, Lineage: "L"}: "already at serial 5", {Serial: 6, Lineage: "M"}: "lineage",
	} {
		if err := next.Follows(current); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", next, err, want)
		}
	}
}
