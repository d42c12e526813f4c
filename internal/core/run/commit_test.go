package run

import (
	"strings"
	"testing"
	"time"
)

func TestACommitIsMadePlain(t *testing.T) {
	got := Commit{Author: " A\u202e\x1b\nB\xff", Subject: strings.Repeat("é", 500), Time: time.Unix(1<<40, 0)}.Plain()
	if want := (Commit{Author: "A B\ufffd", Subject: strings.Repeat("é", 199) + "…"}); got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
