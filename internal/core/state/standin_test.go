package state

import (
	"strings"
	"testing"
)

func TestAStandInCannotBecomeAState(t *testing.T) {
	file, err := StandIn("s3://states/app", Outputs{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Parse(file); err == nil || !strings.Contains(err.Error(), "only stands in") {
		t.Fatalf("got %v", err)
	}
}
