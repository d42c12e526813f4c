package main

import "testing"

func TestOnlyATestThatRanAgainstTheServerPasses(t *testing.T) {
	for _, c := range []struct {
		output string
		served bool
		want   verdict
	}{
		{"--- PASS: TestA (0.1s)\n", true, passed},
		{"--- PASS: TestA (0.1s)\n", false, idle},
		{"--- SKIP: TestA (0.1s)\n", true, skipped},
		{"testing: warning: no tests to run\nPASS\n", true, skipped},
		{"--- PASS: TestA (0.1s)\n    --- SKIP: TestA/x (0s)\n    --- PASS: TestA/y (0s)\n", true, passed},
		{"--- SKIP: TestA (0.1s)\n    --- PASS: TestA/y (0s)\n", true, skipped},
		{"--- PASS: TestA (0.1s)\n    --- PASS: TestA/x (0s)\n        --- SKIP: TestA/x/y (0s)\n", true, skipped},
	} {
		if got := verdictOf("TestA", c.output, c.served); got != c.want {
			t.Errorf("%q is %s, want %s", c.output, got, c.want)
		}
	}
}
