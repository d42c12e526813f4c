package planjson

import (
	"slices"
	"strings"
	"testing"
)

func TestSecretsAreFoundWhereverThePlanMarksThem(t *testing.T) {
	got, err := Secrets([]byte(`{
		"variables": {"token": {"value": "variable"}, "region": {"value": "plain"}},
		"configuration": {"root_module": {"variables": {"token": {"sensitive": true, "default": "default"}, "region": {}}}},
		"resource_changes": [{"change": {
			"before": {"a": "before", "b": "plain"}, "before_sensitive": {"a": true},
			"after": {"list": ["plain", {"key": 12345}]}, "after_sensitive": {"list": [false, true]}}}],
		"prior_state": {"values": {"outputs": {"o": {"sensitive": true, "value": "output"},
			"p": {"sensitive": false, "value": "plain"}},
			"root_module": {"child_modules": [{"resources": [
				{"values": {"a": "nested", "b": "plain"}, "sensitive_values": {"a": true}}]}]}}}}`))
	slices.Sort(got)
	if err != nil || strings.Join(got, " ") != "12345 before default nested output variable" {
		t.Fatalf("got %q (%v)", got, err)
	}
}
