package web

import (
	"testing"

	"furrow/internal/core/workspace"
)

func TestAFailingCheckBlockIsNotCalledAChangeOutside(t *testing.T) {
	for kind, want := range map[string]string{
		"Ready":        "Up to date, but not healthy",
		"Synchronized": "A check block fails",
	} {
		got := conditionLook(workspace.Condition{Type: kind, Status: "False", Reason: workspace.ReasonAssertionFailed})
		if got.Word != want {
			t.Errorf("%s reads %q, want %q", kind, got.Word, want)
		}
	}
}
