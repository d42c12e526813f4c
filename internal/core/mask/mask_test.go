package mask_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/mask"
)

func TestText(t *testing.T) {
	for name, c := range map[string]struct {
		secrets    []string
		text, want string
	}{
		"no secrets":    {nil, "hunter2", "hunter2"},
		"every place":   {[]string{"hunter2"}, "hunter2, hunter2hunter2", "#, ##"},
		"longest first": {[]string{"pass", "password1"}, "password1 pass", "# #"},
		"overlap":       {[]string{"abcdef", "defghi"}, "<abcdefghi>", "<#>"},
		"too short":     {[]string{"abc", "ñññ", "", "      "}, "abc ñññ      .", "abc ñññ      ."},
		"at the limit":  {[]string{"abcd"}, "abcd", "#"},
		"lines":         {[]string{"first\r\n  second\n}\n"}, "+ first\n+ second\n}", "+ #\n+ #\n}"},
		"final newline": {[]string{"token\n"}, "(token)", "(#)"},
		"JSON":          {[]string{`a"<\b`}, `a\"<\\b a\"\u003c\\b`, "# #"},
		"JSON twice":    {[]string{`a"b&c`}, `a\\\"b\\u0026c`, "#"},
		"HCL":           {[]string{"${a}%{b}\x01"}, `$${a}%%{b}\u0001`, "#"},
		"Go":            {[]string{"bell\a!"}, `bell\a!`, "#"},
	} {
		want := strings.ReplaceAll(c.want, "#", mask.Placeholder)
		if got := mask.New(c.secrets).Text(c.text); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestLine(t *testing.T) {
	m := mask.New([]string{"outputs", "string", "error", "12345", `q"uote`, `","type`})
	for line, want := range map[string]string{
		"an error\n":                     "an #\n",
		`{"type":"outputs","n":"12345"}`: `{"type":"#","n":"#"}`,
		`{"@message":"an error`:          `{"@message":"an #`,

		`{"@level":"error","@message":"q\u0022uote <a>","type":"outputs", "n": 12345}` +
			"\n": `{"@level":"error","@message":"# <a>","type":"outputs", "n": 12345}` + "\n",

		`{"@message":"","diagnostic":{"severity":"error","detail":"an error"}}`: "" +
			`{"@message":"","diagnostic":{"severity":"error","detail":"an #"}}`,

		`{"@message":"","outputs":{"o":{"type":["map","string"],"value":{"type":"string"}}}}`: "" +
			`{"@message":"","outputs":{"o":{"type":["map","string"],"value":{"type":"#"}}}}`,
	} {
		want = strings.ReplaceAll(want, "#", mask.Placeholder)
		if got := string(m.Line([]byte(line))); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestContains(t *testing.T) {
	m := mask.New([]string{"hunter2", "90210", "true", "null"})
	for value, want := range map[string]bool{
		`{"a":[1,{"b":"x \u0068unter2"}]}`: true,
		`[90210]`:                          true,
		`{"hunter2":1}`:                    true,
		`hunter2 is not JSON`:              true,
		`[true,null,"hunter","2",9021]`:    false,
		``:                                 false,
	} {
		if got := m.Contains(json.RawMessage(value)); got != want {
			t.Errorf("Contains(%s) = %t", value, got)
		}
	}
}

func TestValues(t *testing.T) {
	got := mask.Values(json.RawMessage(`{"key" : ["a\nb", 12345678901234567890123, -1.5e3, true, null, {"k":"v"}]}`))
	if want := []string{"a\nb", "12345678901234567890123", "-1.5e3", "v"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNilMaskerHidesNothing(t *testing.T) {
	var m *mask.Masker
	if m.Text("text") != "text" || string(m.Line([]byte("text"))) != "text" || m.In("text") ||
		m.Contains([]byte(`"text"`)) {
		t.Error("a nil Masker found a secret")
	}
}

func FuzzLine(f *testing.F) {
	f.Add("hunter2", "a hunter2 b")
	f.Add("a\"b\nlonger line", `{"@message":"a\"b\nlonger line","n":[1e3,{}]}`)
	f.Fuzz(func(t *testing.T, secret, text string) {
		m := mask.New([]string{secret})
		for between := range strings.SplitSeq(m.Text(text+secret+text), mask.Placeholder) {
			if m.In(between) {
				t.Errorf("%q is left", between)
			}
		}
		m.Line([]byte(text))
		mask.Values([]byte(text))

		line, _ := json.Marshal(map[string]string{"@message": text + secret, "type": "log"})
		var before, after map[string]string
		_ = json.Unmarshal(line, &before)
		if err := json.Unmarshal(m.Line(line), &after); err != nil || after["type"] != "log" ||
			after["@message"] != m.Text(before["@message"]) {
			t.Errorf("%s became %s (%v)", line, m.Line(line), err)
		}
	})
}

func BenchmarkLineWithoutSecret(b *testing.B) {
	m := mask.New([]string{"hunter2", "AKIAEXAMPLEEXAMPLE", "line one\nline two"})
	line := []byte(`{"@level":"info","@message":"aws_s3_bucket.logs: Refreshing state... ` +
		`[id=logs]","@module":"tofu.ui","type":"refresh_start"}`)
	b.SetBytes(int64(len(line)))
	for b.Loop() {
		m.Line(line)
	}
}
