package testenv

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// KeepsSurface requires that all which a snapshot lists is still offered, and that it lists all which is.
// With UPDATE_SURFACE=1 it adds what is new. Nothing removes a line, since programs may rely on it.
func KeepsSurface(t testing.TB, snapshot string, offered []string) {
	t.Helper()
	text, err := os.ReadFile(snapshot)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	slices.Sort(promised)
	offered = slices.Compact(slices.Sorted(slices.Values(offered)))
	for _, line := range lacking(offered, promised) {
		t.Errorf("this is gone, and programs may rely on it: %s", line)
	}
	added := lacking(promised, offered)
	if len(added) == 0 {
		return
	}
	if os.Getenv("UPDATE_SURFACE") == "" {
		t.Fatalf("%s lacks these. To promise them for good, run the test with UPDATE_SURFACE=1:\n%s",
			snapshot, strings.Join(added, "\n"))
	}
	all := slices.Sorted(slices.Values(append(promised, added...)))
	if err := os.WriteFile(snapshot, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

// lacking returns the wanted lines that the sorted ones lack.
func lacking(sorted, wanted []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(line string) bool {
		_, found := slices.BinarySearch(sorted, line)
		return found
	})
}
