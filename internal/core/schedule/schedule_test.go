package schedule_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/schedule"
)

type vector struct {
	Expr, TZ string
	From     time.Time
	Next     []time.Time
	Error    bool
}

func vectors(t testing.TB) []vector {
	t.Helper()
	data, err := os.ReadFile("testdata/cron-vectors.json")
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Cases []vector }
	if err := json.Unmarshal(data, &file); err != nil || len(file.Cases) != 253 {
		t.Fatalf("read %d vectors: %v", len(file.Cases), err)
	}
	return file.Cases
}

func TestAgreesWithCronParser(t *testing.T) {
	for _, v := range vectors(t) {
		s, err := schedule.Parse(v.Expr, v.TZ)
		if v.Error != fault.Is(err, fault.Invalid) {
			t.Errorf("%q: got error %v", v.Expr, err)
			continue
		}
		at := v.From
		for _, want := range v.Next {
			if got := s.Next(at); !got.Equal(want) {
				t.Errorf("%q in %s after %s: got %s, want %s", v.Expr, v.TZ, at, got.UTC(), want)
			}
			at = want
		}
	}
}

func TestNextAtTheEdges(t *testing.T) {
	for name, c := range map[string]struct{ expr, zone, from, want string }{
		"fraction of a second":       {"* * * * * *", "", "2026-01-01T00:00:00.5Z", "2026-01-01T00:00:01Z"},
		"longest wait":               {"0 0 * 2 0#5", "Europe/Madrid", "2088-03-01T00:00:00Z", "2128-02-29T00:00:00+01:00"},
		"end of a distant leap year": {"0 12 1 1 *", "Europe/Madrid", "2040-12-31T12:00:00Z", "2041-01-01T12:00:00+01:00"},
		"midnight skipped":           {"@daily", "America/Havana", "2026-03-07T12:00:00Z", "2026-03-08T01:00:00-04:00"},
		"two hours skipped": {
			"0 2,3 * * *", "Antarctica/Troll", "2026-03-29T00:00:00Z", "2026-03-29T03:00:00+02:00",
		},
		"half an hour repeated": {
			"0 9 * * *", "Australia/Lord_Howe", "2026-04-04T00:00:00Z", "2026-04-05T09:00:00+10:30",
		},
		"half an hour skipped": {
			"*/20 * * * *", "Australia/Lord_Howe", "2026-10-03T15:10:00Z", "2026-10-04T02:40:00+11:00",
		},
	} {
		s, err := schedule.Parse(c.expr, c.zone)
		if err != nil {
			t.Fatal(err)
		}
		from, _ := time.Parse(time.RFC3339, c.from)
		if got := s.Next(from).Format(time.RFC3339Nano); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for _, c := range []struct{ expr, zone, want string }{
		{"0 0 0 * *", "", `in the day of month field, "0" is not a number from 1 to 31`},
		{"0 9 * * Monday", "", `in the weekday field, "Monday" is not a number from 0 to 7 or a name from SUN to SAT`},
		{"0 9 * * FRI-MON", "", "as in 5-6,0-1"},
		{"H * * * *", "", `in the minute field, "H"`},
		{"0 0 30 2 *", "", "never fires: no month in 2 has day of month 30"},
		{"15 2 * 10 0#1", "Australia/Lord_Howe", "never fires: clocks in Australia/Lord_Howe skip"},
		{"CRON_TZ=UTC 0 9 * * *", "", "give that as the timezone"},
		{strings.Repeat(" ", 2000), "", "the limit is 1024"},
		{"@daily", "Madrid", `try "Europe/Madrid"`},
		{"@daily", "europe/new york", `try "America/New_York"`},
		{"@daily", "utc", `try "UTC"`},
		{"@daily", "PST", `try "America/Los_Angeles"`},
		{"@daily", "Local", "differ from machine to machine"},
		{"@daily", "localtime", "give an IANA name"},
		{"@daily", "Europe", "give an IANA name"},
	} {
		if _, err := schedule.Parse(c.expr, c.zone); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30q in %q: got %v, want %q", c.expr, c.zone, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, v := range vectors(f) {
		f.Add(v.Expr, v.TZ, uint32(v.From.Unix()))
	}
	f.Fuzz(func(t *testing.T, expr, zone string, unix uint32) {
		s, err := schedule.Parse(expr, zone)
		if err != nil {
			if !fault.Is(err, fault.Invalid) {
				t.Errorf("%v is not for users", err)
			}
			return
		}
		after := time.Unix(int64(unix), 0)
		next := s.Next(after)
		if !next.After(after) {
			t.Fatalf("after %s comes %s", after, next)
		}
		if zone == "UTC" && !s.Next(next.Add(-time.Second)).Equal(next) {
			t.Errorf("%s is not found from the second before it", next)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for b.Loop() {
		if _, err := schedule.Parse("*/15 8-18 * * MON-FRI", "Europe/Madrid"); err != nil {
			b.Fatal(err)
		}
	}
}
