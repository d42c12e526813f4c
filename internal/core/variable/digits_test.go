package variable

import (
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func TestAStringKeepsTheDigitsAsTyped(t *testing.T) {
	cluster := cty.Object(map[string]cty.Type{"version": cty.String, "ratio": cty.Number, "zones": cty.Set(cty.String)})
	for _, c := range []struct {
		value string
		kind  cty.Type
		want  string
	}{
		{`1.10`, cty.String, `"1.10"`},
		{`8.0`, cty.String, `"8.0"`},
		{`1234e567`, cty.String, `"1234e567"`},
		{`1.5`, cty.String, `1.5`},
		{`null`, cty.String, `null`},
		{`true`, cty.String, `true`},
		{`1.10`, cty.Number, `1.10`},
		{`1.10`, cty.DynamicPseudoType, `1.10`},
		{`[1.10]`, cty.String, `[1.10]`},
		{`[1.10,1.10,1.10]`, cty.Tuple([]cty.Type{cty.Number, cty.String}), `[1.10,"1.10",1.10]`},
		{
			`{"a":{"other":2.0,"ratio":0.50,"version":1.30,"zones":[1.0,"b"]}}`, cty.Map(cluster),
			`{"a":{"other":2.0,"ratio":0.50,"version":"1.30","zones":["1.0","b"]}}`,
		},
	} {
		got, changed := KeepDigits([]byte(c.value), c.kind)
		if string(got) != c.want || changed != (c.want != c.value) {
			t.Errorf("%s as %s is %s (changed: %v), want %s", c.value, c.kind.FriendlyName(), got, changed, c.want)
		}
	}
}
