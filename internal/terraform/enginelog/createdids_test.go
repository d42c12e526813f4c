package enginelog_test

import (
	"maps"
	"testing"

	"furrow/internal/terraform/enginelog"
)

// The apply log of a run from the remote backend is kept as text.
func TestATextLogTellsTheIDsOfWhatWasCreated(t *testing.T) {
	var d enginelog.Digest
	for _, line := range []string{
		`x.a[" [id=k]"]: Creating...`, `x.b: Creating...`, `x.c: Creating...`, `x.d: Modifying... [id=old]`,
		`x.e: Creating...`,
		`x.a[" [id=k]"]: Creation complete after 1m2s [id=a[0]]`,
		`x.b: Creation complete after 0s [name=b]`,
		`x.c: Creation complete after 0s`,
		`x.d: Modifications complete after 0s [id=old]`,
		`x.e: Creation complete after 0s [id=cut sho`,
	} {
		d.Add([]byte(line + "\n"))
	}
	if got, want := d.CreatedIDs(), map[string]string{`x.a[" [id=k]"]`: "a[0]"}; !maps.Equal(got, want) {
		t.Errorf("the IDs are %q, want %q", got, want)
	}
}
