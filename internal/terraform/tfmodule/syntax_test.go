package tfmodule

import (
	"errors"
	"strings"
	"testing"

	"furrow/internal/core/fault"
)

func TestCheckSyntax(t *testing.T) {
	const many = 3 * maxDepth
	for _, c := range []struct {
		name, src string
		line      int // 0 if valid
		cause     string
	}{
		{"main.tf", "anything \"goes\" {\n  a = var.b\n}\n", 0, ""},
		{"main.tf", "a = [" + strings.Repeat("-1, x[*].y, !z ? 1 : 2,", many) + "]", 0, ""},
		{"main.tf", strings.Repeat("b {\n  a = -1\n}\n", many), 0, ""},
		{"main.tf.json", `{"a": "\"` + strings.Repeat("[", many) + `"}`, 0, ""},
		{"main.tf", "a = 1\nb = \n", 2, "Invalid expression"},
		{"main.tf.json", "{\n\"a\": nope}", 2, "Invalid JSON keyword"},
		{"main.tf", "\na = " + strings.Repeat("(", many), 2, "levels deep"},
		{"main.tf", "a = " + strings.Repeat("!", many) + "b", 1, "levels deep"},
		{"main.tf", "a = " + strings.Repeat("b ? c : ", many) + "d", 1, "levels deep"},
		{"main.tf", "a = b" + strings.Repeat("[*]", many), 1, "levels deep"},
		{"main.tf", `a = "` + strings.Repeat("%{if b}", many), 1, "levels deep"},
		{"main.tf", `a = ` + strings.Repeat(`"${`, many), 1, "levels deep"},
		{"main.tf.json", strings.Repeat("[", many), 1, "levels deep"},
	} {
		err := CheckSyntax(c.name, []byte(c.src))
		if c.line == 0 {
			if err != nil {
				t.Errorf("%.30q: %v", c.src, err)
			}
			continue
		}
		bad, ok := errors.AsType[*SyntaxError](err)
		if !ok || bad.Line != c.line || !strings.Contains(bad.Cause, c.cause) || !fault.Is(err, fault.Invalid) {
			t.Errorf("%.30q: got %v, want %q on line %d", c.src, err, c.cause, c.line)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(met+"\n"+call("./a")+"\nvariable \"v\" {\n type = list(string)\n sensitive = true\n}", false)
	f.Add(`{"variable": {"v": {"type": "string", "ephemeral": "true"}}, "terraform": [{"required_version": "1"}]}`, true)
	f.Fuzz(func(t *testing.T, src string, isJSON bool) {
		name := "main.tf"
		if isJSON {
			name += ".json"
		}
		body, err := parse(name, []byte(src))
		if bad, ok := errors.AsType[*SyntaxError](err); err != nil && (!ok || bad.Line < 1) {
			t.Fatalf("error without a line: %v", err)
		}
		if body != nil {
			d := newDeclarations(true)
			d.merge(file{name: name}, body)
		}
	})
}
