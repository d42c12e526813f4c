package hcpapi

import (
	"fmt"
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
)

func TestConflictsWhoseWordsTheCLIWouldReplaceAreForbidden(t *testing.T) {
	ws := workspace.Workspace{Name: "app", RestoredFrom: time.Now()}
	restored := ws.OrphanError()
	locked := fault.NewConflict(fault.Locked, "locked")
	for _, tc := range []struct {
		what    string
		convert func(error) error
		err     error
		want    fault.Code
	}{
		{"the delete of a restored workspace", deleteRefusal, restored, fault.Forbidden},
		{"the delete of a locked workspace", deleteRefusal, locked, fault.Conflict},
		{"the state of a restored workspace", restoreRefusal, restored, fault.Forbidden},
		{"the state of a locked workspace", restoreRefusal, locked, fault.Conflict},
	} {
		got := tc.convert(fmt.Errorf("step: %w", tc.err))
		if fault.CodeOf(got) != tc.want || fault.Message(got) != tc.err.Error() {
			t.Errorf("%s: got %s %q, want %s %q", tc.what, fault.CodeOf(got), fault.Message(got), tc.want, tc.err)
		}
	}
}
