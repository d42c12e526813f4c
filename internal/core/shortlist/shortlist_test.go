package shortlist

import (
	"strings"
	"testing"
)

func TestAFewAreNamedAndTheRestCounted(t *testing.T) {
	names := []string{"a", "b", "c"}
	for _, c := range []struct{ got, want string }{
		{Join(nil, 2), ""},
		{Join(names, 3), "a, b, c"},
		{Join(names, 2), "a, b and 1 more"},
		{JoinOf(names, 9, 2), "a, b and 7 more"},
		{JoinOf(names, 9, 5), "a, b, c and 6 more"},
		{strings.Join(Items(names, 3), "; "), "a; b; c"},
		{strings.Join(Items(names, 1), "; "), "a; and 2 more"},
		{strings.Join(names, ""), "abc"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
