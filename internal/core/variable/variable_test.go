package variable

import (
	"encoding/json"
	"strings"
	"testing"

	"furrow/internal/core/fault"
)

func TestFromHCLKeepsValuesExact(t *testing.T) {
	for source, want := range map[string]string{
		`9007199254740993`:                 `9007199254740993`,
		`0.1`:                              `0.1`,
		`{ ports = [80, 443], on = true }`: `{"on":true,"ports":[80,443]}`,
		`"$${e} %%{f} \\"`:                 `"${e} %{f} \\"`,
		"<<EOT\nline\nEOT":                 `"line\n"`,
		`null`:                             `null`,
		"[\n 1, # one\n]":                  `[1]`,
	} {
		if got, err := FromHCL("v", source); err != nil || string(got) != want {
			t.Errorf("%s gave %s (%v), want %s", source, got, err, want)
		}
	}
}

func TestBadValuesAreRefusedWithoutBeingQuoted(t *testing.T) {
	for _, source := range []string{
		`hunter2`, `"hunter2`, `upper("hunter2")`, "\"hunter2\"\nother = 1", `1/0`, ``, `1e999999999`,
		`[for a in [1] : "hunter2"]`,
		strings.Repeat("[", 500_000), strings.Repeat("!", 500_000) + "true", "1" + strings.Repeat("+1", 400_000),
	} {
		_, err := FromHCL("v", source)
		if fault.CodeOf(err) == "" || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.20s gave %v", source, err)
		}
	}
}

func TestValidate(t *testing.T) {
	for want, v := range map[string]Variable{
		"not a valid variable name":             {Key: "a b", Category: Terraform},
		"not a valid environment variable name": {Key: "A=B", Category: Env},
		"is set by Furrow":                      {Key: "TF_STATE_PERSIST_INTERVAL", Value: "1", Category: Env},
		"NUL":                                   {Key: "A", Value: "\x00", Category: Env},
		"turn hcl off":                          {Key: "A", Category: Env, HCL: true},
		"use terraform or env":                  {Key: "A"},
		"the limit is":                          {Key: "a", Category: Terraform, Value: strings.Repeat("x", MaxValue+1)},
	} {
		if err := v.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzFromHCL(f *testing.F) {
	for _, seed := range []string{`{a = [1, "b"]}`, "<<-X\n a\nX", `true ? 1 : "2"`, `"${1}"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if value, err := FromHCL("v", source); err == nil && !json.Valid(value) || err != nil && fault.CodeOf(err) == "" {
			t.Errorf("%q gave %s, %v", source, value, err)
		}
	})
}
