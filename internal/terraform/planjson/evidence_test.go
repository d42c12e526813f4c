package planjson

import (
	"strings"
	"testing"
)

func TestOnlyWhatIsPutBackCountsAsUndone(t *testing.T) {
	for _, c := range []struct{ name, stored, actual, planned, want string }{
		{"a value put back", `{"n":1}`, `{"n":5}`, `{"n":1}`, "n"},
		{"a fix that the code now has", `{"n":1}`, `{"n":5}`, `{"n":5}`, ""},
		{"an edit of the same value", `{"n":1}`, `{"n":5}`, `{"n":7}`, ""},
		{"an edit of another", `{"n":1,"m":1}`, `{"n":5,"m":1}`, `{"n":5,"m":2}`, ""},
		{"a first refresh", `{"tags":null,"l":null}`, `{"tags":{},"l":[]}`, `{"tags":{"a":"b"},"l":[1]}`, ""},
		{"a tag added by hand", `{"tags":null}`, `{"tags":{"a":"b"}}`, `{"tags":{"c":"d"}}`, "tags.a"},
		{
			"a rule added by hand, beside a new one", `{"r":[{"p":1}]}`, `{"r":[{"p":1},{"p":2}]}`,
			`{"r":[{"p":1},{"p":3}]}`, "r",
		},
		{
			"a rule added by hand, and kept", `{"r":[{"p":1}]}`, `{"r":[{"p":1},{"p":2}]}`,
			`{"r":[{"p":3},{"p":2},{"p":1}]}`, "",
		},
		{"a nested block", `{"b":[{"on":false,"n":1}]}`, `{"b":[{"on":true,"n":1}]}`, `{"b":[{"on":false,"n":2}]}`, "b.0.on"},
		{
			"a policy in another spelling", `{"p":"{\"a\":1,\"b\":1}"}`, `{"p":"{\"a\":2,\"b\":1}"}`,
			`{"p":"{\"b\": 1, \"a\": 1}"}`, "p",
		},
	} {
		h := history{
			stored:  decoded([]byte(c.stored)),
			actual:  decoded([]byte(c.actual)),
			planned: decoded([]byte(c.planned)),
		}
		if got := strings.Join(h.reverted(nil), " "); got != c.want {
			t.Errorf("%s: %q is undone, want %q", c.name, got, c.want)
		}
	}
}
