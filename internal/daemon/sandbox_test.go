//go:build unix

package daemon

import (
	"log/slog"
	"strings"
	"testing"

	"furrow/internal/worker/sandbox"
)

func TestOnlyATrialGoesWithoutASandboxUnasked(t *testing.T) {
	for _, c := range []struct {
		support          sandbox.Support
		off              bool
		server, says     string
		starts, confined bool
	}{
		{9, false, "https://furrow.example.com", "", true, true},
		{2, false, "https://furrow.example.com", "truncate", true, true},
		{9, true, "https://furrow.example.com", "not confined", true, false},
		{0, true, "https://furrow.example.com", "not confined", true, false},
		{0, false, "http://127.0.0.1:8080", "no Landlock", true, false},
		{0, false, "//[::1]:8080", "no Landlock", true, false},
		{0, false, "//:8080", "--no-sandbox", false, false},
		{1, false, "https://furrow.example.com", "--no-sandbox", false, false},
	} {
		var said strings.Builder
		f := sandboxFlags{off: c.off}
		err := f.decide(c.support, isLoopback(c.server), slog.New(slog.NewTextHandler(&said, nil)))
		if err != nil {
			said.WriteString(err.Error())
		}
		if (err == nil) != c.starts || (f.options != nil) != c.confined || !strings.Contains(said.String(), c.says) ||
			(said.Len() == 0) != (c.says == "") {
			t.Errorf("%+v: confined %t, and said %q", c, f.options != nil, &said)
		}
	}
}
