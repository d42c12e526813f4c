package examples

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

func TestEveryExampleIsNamedByAnEndToEndTest(t *testing.T) {
	tests, err := filepath.Glob("../e2e/*_test.go")
	if err != nil {
		t.Fatal(err)
	}
	var named []string
	for _, test := range tests {
		code, err := os.ReadFile(test)
		if err != nil {
			t.Fatal(err)
		}
		named = append(named, regexp.MustCompile(`examples/[\w-]+`).FindAllString(string(code), -1)...)
	}
	entries, err := os.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if example := "examples/" + entry.Name(); entry.IsDir() && !slices.Contains(named, example) {
			t.Errorf("no test in e2e/ names %s; add one that runs it", example)
		}
	}
}
