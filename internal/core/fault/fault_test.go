package fault

import (
	"errors"
	"fmt"
	"testing"
)

func TestMessageLeavesOutTheStepsAroundARefusal(t *testing.T) {
	refusal := New(Conflict, "the workspace is locked")
	wrapped := fmt.Errorf("start a run: %w", fmt.Errorf("lock the workspace: %w", refusal))
	for _, tc := range []struct {
		err  error
		want string
	}{
		{refusal, "the workspace is locked"},
		{wrapped, "the workspace is locked"},
		{errors.Join(errors.New("roll back"), wrapped), "the workspace is locked"},
		{fmt.Errorf("send: %w", errors.New("no route")), "send: no route"},
	} {
		var problems Problems
		problems.Check(tc.err)
		if got := Message(tc.err); got != tc.want || problems[0].Message != tc.want {
			t.Errorf("%q is shown as %q, and as the problem %q; want %q", tc.err, got, problems[0].Message, tc.want)
		}
	}
}
