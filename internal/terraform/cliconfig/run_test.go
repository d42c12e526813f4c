package cliconfig

import (
	"strings"
	"testing"
)

func TestForRunNamesEachUsableHostOnce(t *testing.T) {
	text, err := ForRun("http://127.0.0.1:1", "secret", []string{
		"Furrow.example.com:443", "furrow.example.com", "localhost:8080", "", "[::1]:80", "a b", `a"}`,
		"xn--bcher-kva.example", "host:99999", "-a.example",
	})
	if err != nil {
		t.Fatal(err)
	}
	items, err := parse("run.tfrc", []byte(text))
	var got []string
	for _, it := range items {
		got = append(got, strings.Join(it.keys, " "))
	}
	const want = "host furrow.example.com, credentials furrow.example.com, host localhost:8080, credentials localhost:8080"
	if err != nil || strings.Join(got, ", ") != want {
		t.Errorf("the blocks are %q (%v), want %s", got, err, want)
	}
}
