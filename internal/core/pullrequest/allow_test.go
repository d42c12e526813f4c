package pullrequest

import (
	"strings"
	"testing"
)

func TestOnlyTheWholeCommitOnTheFirstLineAllowsIt(t *testing.T) {
	commit := strings.Repeat("a1", 20)
	for comment, want := range map[string]bool{
		"/furrow allow " + commit:                                      true,
		"\n  /Furrow  allow\t" + strings.ToUpper(commit) + " \r\nFine": true,
		"/furrow allow " + commit[:39]:                                 false,
		"/furrow allow " + commit + "0":                                false,
		"/furrow allow " + commit + " is what I must not say":          false,
		"/furrow allow\n" + commit:                                     false,
		"> /furrow allow " + commit:                                    false,
		"Should I say\n/furrow allow " + commit:                        false,
		"/furrow allow":                                                false,
	} {
		if got := Allows(comment, commit); got != want {
			t.Errorf("Allows(%q) is %t, want %t", comment, got, want)
		}
	}
	if Allows("/furrow allow", "") {
		t.Error("a pull request without a head is allowed")
	}
}
