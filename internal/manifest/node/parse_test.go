package node

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

// Whatever is read must come back the same from JSON, and JSON must be read as the standard library reads it.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"a: &x {b: [1.10, 0x1F, NO, ~, 9007199254740993]}\nc: {<<: *x, d: !!str 2}\n---\n- |\n  text\n- 'é'\n",
		`{"a": [1e400, -0, "\ud83d\ude00", null], "": {}} // note`, "%YAML 1.2\n---\n? [a]\n: b\n",
		"\xff\xfea\x00:\x00 \x001\x00",
	} {
		f.Add([]byte(seed))
	}
	standard := func(t *testing.T, data []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			t.Fatalf("%q is not JSON: %v", data, err)
		}
		return value
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var report Report
		docs := report.Parse("f", data)
		if err := report.Err(); err != nil {
			if !strings.HasPrefix(err.Error(), "f:") {
				t.Fatalf("the error has no place: %v", err)
			}
			return
		}
		for _, doc := range docs {
			written := doc.JSON(nil)
			again := report.Parse("f", written)
			if len(again) != 1 || !bytes.Equal(again[0].JSON(nil), written) {
				t.Fatalf("%q was written as %s, which came back otherwise: %v", data, written, report.Err())
			}
			if json.Valid(data) && !reflect.DeepEqual(standard(t, data), standard(t, written)) {
				t.Fatalf("%s was read as %s", data, written)
			}
		}
	})
}
