package enginelog

import (
	"bytes"
	"encoding/json"
	"slices"

	"furrow/internal/core/run"
)

// Tests gathers what `test -json` says of its verdict, and of the resources that it made.
type Tests struct {
	// Summary is nil until the engine has given one.
	Summary *run.TestSummary
	// Left are the addresses that the engine says it has not destroyed, or may not have.
	Left []string
	// Open are the files that have begun and not ended. What their run blocks made is in no saved state.
	Open []string
}

type testResource struct {
	Instance string `json:"instance"`
}

// Add reads one line.
func (t *Tests) Add(line []byte) {
	var e struct {
		Summary *run.TestSummary `json:"test_summary"`
		File    struct {
			Path     string `json:"path"`
			Progress string `json:"progress"`
		} `json:"test_file"`
		Cleanup struct {
			Failed []testResource `json:"failed_resources"`
		} `json:"test_cleanup"`
		Interrupt struct {
			State   []testResource            `json:"state"`
			States  map[string][]testResource `json:"states"`
			Planned []string                  `json:"planned"`
		} `json:"test_interrupt"`
	}
	if !bytes.Contains(line, []byte(`"test_`)) || json.Unmarshal(line, &e) != nil {
		return
	}
	if e.Summary != nil {
		t.Summary = e.Summary
	}
	switch e.File.Progress {
	case "starting":
		t.Open = append(t.Open, e.File.Path)
	case "complete":
		t.Open = slices.DeleteFunc(t.Open, func(path string) bool { return path == e.File.Path })
	}
	left := slices.Concat(e.Cleanup.Failed, e.Interrupt.State)
	for _, resources := range e.Interrupt.States {
		left = append(left, resources...)
	}
	for _, resource := range left {
		t.Left = append(t.Left, resource.Instance)
	}
	t.Left = append(t.Left, e.Interrupt.Planned...)
	slices.Sort(t.Left)
	t.Left = slices.Compact(t.Left)
}
