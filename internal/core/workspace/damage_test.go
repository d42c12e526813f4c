package workspace

import (
	"fmt"
	"testing"
	"time"

	"furrow/internal/core/fault"
)

func TestAStatusShowsDamageWithoutTheStepsThatMetIt(t *testing.T) {
	var ws Workspace
	ws.StopForDamage(fmt.Errorf("read the Secrets: %w", fault.New(fault.Damaged, "the record is damaged")), time.Now())
	const want = "The record is damaged."
	if got := ws.Status.Message; got != want || ws.Status.Condition("Ready").Message != want {
		t.Errorf("the status is %+v, want the message %q", ws.Status, want)
	}
}
