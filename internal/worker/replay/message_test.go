package replay

import (
	"bytes"
	"slices"
	"testing"

	"furrow/internal/worker/trace"
)

func TestAnswersAreComparedAsValues(t *testing.T) {
	packed := func(value string) string { return message(message(value)) }
	inJSON := func(value string) string { return message(message("", value)) }
	ab, ba := object("a", "1", "b", "2"), object("b", "2", "a", "1")
	warning := func(summary string) string { return message("", message("", summary)) }
	for name, c := range map[string]struct {
		a, b string
		same bool
	}{
		"map order":             {packed(ab), packed(ba), true},
		"map order in an array": {packed("\x91" + ab), packed("\x91" + ba), true},
		"map order in identity": {message("", "", "", "", packed(ab)), message("", "", "", "", packed(ba)), true},
		"map order in JSON":     {inJSON(`{"a":1,"b":[2]}`), inJSON(`{"b": [2], "a": 1}`), true},
		"order of warnings":     {warning("x") + warning("y"), warning("y") + warning("x"), true},
		"values swapped":        {packed(ab), packed(object("a", "2", "b", "1")), false},
		"array order":           {packed("\x92\x01\x02"), packed("\x92\x02\x01"), false},
		"array order in JSON":   {inJSON(`[1,2]`), inJSON(`[2,1]`), false},
		"unknown and null":      {packed("\xd4\x00\x00"), packed("\xc0"), false},
		"refined unknowns":      {packed("\xc7\x03\x0c\x81\x01\xc2"), packed("\xc7\x03\x0c\x81\x01\xc3"), false},
		"big numbers": {
			packed("\xcf\x7f\xff\xff\xff\xff\xff\xff\xfe"), packed("\xcf\x7f\xff\xff\xff\xff\xff\xff\xff"), false,
		},
		"big numbers in JSON":   {inJSON(`9007199254740992`), inJSON(`9007199254740993`), false},
		"bytes after the value": {packed(ab + "\x01"), packed(ab + "\x02"), false},
		"private data":          {message("", "", message(ab)), message("", "", message(ba)), false},
		"one more warning":      {packed(ab), packed(ab) + warning("x"), false},
		"a field from later":    {packed(ab), packed(ab) + "\x78\x01", false},
	} {
		if got := sameAnswer(trace.ReadResource, []byte(c.a), []byte(c.b)); got != c.same {
			t.Errorf("%s: same is %v", name, got)
		}
	}
}

func FuzzMessage(f *testing.F) {
	f.Add([]byte(object("b", "2", "id", "1")))
	f.Add([]byte("\x92\xc4\x01a\xde\x00\x01\xa1k\xc7\x01\x0c\x80"))
	f.Add([]byte(message(message(object("a", "1"), `{"a":1}`), message("", "summary"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		normal := normalMsgpack(data)
		if !bytes.Equal(slices.Sorted(slices.Values(normal)), slices.Sorted(slices.Values(data))) {
			t.Errorf("%x is not %x in another order", normal, data)
		}
		if again := normalMsgpack(normal); !bytes.Equal(again, normal) {
			t.Errorf("%x became %x", normal, again)
		}
		if id := attribute(data, "id"); !bytes.Contains(data, []byte(id)) {
			t.Errorf("the id %q was made up", id)
		}
		for kind := range shapes {
			requestStrings(kind, data, func(text string) {
				if !bytes.Contains(data, []byte(text)) {
					t.Errorf("the string %q was made up", text)
				}
			})
			if sameAnswer(kind, data, append(slices.Clone(data), 0x78, 1)) {
				t.Errorf("a field added to %x went unnoticed", data)
			}
		}
	})
}
