package state

import (
	"encoding/json"
	"testing"
)

func TestOnlySchema9SetsAVersionAsideByItsNote(t *testing.T) {
	for stored, want := range map[string]bool{
		`{"note":"not current: it came after a later one"}`: true,
		`{"note":"rolled back to serial 3"}`:                false,
		`{}`:                                                false,
		`{"setAside":true,"note":"reworded"}`:               true,
		`{"setAside":false,"note":"not current"}`:           false,
	} {
		data := []byte(stored)
		for _, when := range []string{"at first", "once stored again"} {
			var v Version
			if err := json.Unmarshal(data, &v); err != nil || v.SetAside != want {
				t.Fatalf("%s, %s is set aside: %t, with the error %v", when, stored, v.SetAside, err)
			}
			v.Note = "other words"
			data, _ = json.Marshal(v)
		}
	}
}
