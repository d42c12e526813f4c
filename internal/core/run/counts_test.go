package run

import "testing"

func TestCountsAreWorded(t *testing.T) {
	for counts, want := range map[Counts][2]string{
		{}:                                  {"0 to add, 0 to change, 0 to destroy", ""},
		{Add: 4999, Destroy: 2, Outputs: 1}: {"4,999 to add, 0 to change, 2 to destroy", "+4999 ~0 -2"},
		{Change: 1, Import: 2, Forget: 3}: {
			"2 to import, 0 to add, 1 to change, 0 to destroy, 3 to forget", "+0 ~1 -0, 2 to import, 3 to forget",
		},
		{Import: 1, Move: 2}:     {"1 to import, 2 to move", "1 to import, 2 to move"},
		{Outputs: 1}:             {"1 output to change", "1 output to change"},
		{Refresh: 1, Outputs: 2}: {"1 to refresh, 2 outputs to change", "1 to refresh, 2 outputs to change"},
	} {
		if got := [2]string{counts.String(), counts.Short()}; got != want {
			t.Errorf("%#v is worded %q, want %q", counts, got, want)
		}
	}
}
