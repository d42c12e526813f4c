package hcpapi

import (
	"strings"
	"testing"
)

func TestARefusalNamesTheAttributeAtFault(t *testing.T) {
	type item struct {
		Key string `json:"key"`
	}
	type attributes struct {
		item
		Items []item            `json:"items"`
		Free  map[string]string `json:"free"`
	}
	for given, want := range map[string]string{
		`{"key":"k","odd":1}`:                        `the option "odd"`,
		`{"free":{"any":"x"},"zone":{"a":1}}`:        `the option "zone"`,
		`{"items":[{"key":"k"},{"key":"k","in":1}]}`: `the option "in"`,
		`{"odd":1,"zone":1,"key":"k"}`:               `the option "odd"`,
		`{"odd":1,"items":[{"key":"k"}],"free":7}`:   `free cannot be a JSON number`,
		`{"a":1,"free":7}`:                           `the option "a"`,
	} {
		_, err := parse[attributes]([]byte(`{"data":{"attributes":` + given + `}}`))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", given, err, want)
		}
	}
}
