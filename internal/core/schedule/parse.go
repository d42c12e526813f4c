package schedule

import (
	"errors"
	"strings"
	"time"

	"furrow/internal/core/fault"
)

// MaxLength is the most bytes in an expression.
const MaxLength = 1024

var macros = map[string]string{
	"@yearly":   "0 0 1 1 *",
	"@annually": "0 0 1 1 *",
	"@monthly":  "0 0 1 * *",
	"@weekly":   "0 0 * * 0",
	"@daily":    "0 0 * * *",
	"@hourly":   "0 * * * *",
	"@minutely": "* * * * *",
	"@secondly": "* * * * * *",
	"@weekdays": "0 0 * * 1-5",
	"@weekends": "0 0 * * 0,6",
}

// probe is where Parse looks for a first instant. It is fixed, so that the answer does not depend on the day.
var probe = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// Parse reads a cron expression for a time zone, which is UTC if "". It refuses one that never fires.
func Parse(expr, zone string) (*Schedule, error) {
	location, err := Zone(zone)
	if err != nil {
		return nil, err
	}
	texts, err := split(expr)
	if err != nil {
		return nil, err
	}
	s := &Schedule{zone: location, anyDay: isWildcard(texts[3]), anyWeekday: isWildcard(texts[5])}
	for i, f := range []struct {
		name   string
		item   func(string) (set, error)
		values *set
	}{
		{secondField.name, secondField.item, &s.seconds},
		{minuteField.name, minuteField.item, &s.minutes},
		{hourField.name, hourField.item, &s.hours},
		{dayField.name, dayItem, &s.days},
		{monthField.name, monthField.item, &s.months},
		{weekdayField.name, weekdayItem, &s.weekdays},
	} {
		*f.values, err = list(texts[i], f.item)
		if err == nil && strings.Contains(texts[i], "#") && strings.Contains(texts[i], ",") {
			err = errors.New("a weekday with # must stand alone")
		}
		if err != nil {
			return nil, fault.New(fault.Invalid, "schedule %q: in the %s field, %v", expr, f.name, err)
		}
	}
	if s.Next(probe).IsZero() {
		if s.anyWeekday {
			return nil, fault.New(fault.Invalid,
				"schedule %q never fires: no month in %s has day of month %s; L is a month's last day", expr, texts[4], texts[3])
		}
		return nil, fault.New(fault.Invalid, "schedule %q never fires: clocks in %s skip that time; choose another hour",
			expr, zone)
	}
	return s, nil
}

// split returns all six fields of an expression.
func split(expr string) ([]string, error) {
	if len(expr) > MaxLength {
		return nil, fault.New(fault.Invalid, "the schedule has %d bytes, and the limit is %d", len(expr), MaxLength)
	}
	text := strings.TrimSpace(expr)
	if strings.HasPrefix(text, "@") {
		text = macros[text]
		if text == "" {
			return nil, fault.New(
				fault.Invalid, "schedule %q is no known macro; use @yearly, @annually, @monthly, @weekly, @daily, "+
					"@hourly, @minutely, @secondly, @weekdays or @weekends, or give a period instead",
				expr,
			)
		}
	}
	if strings.Contains(text, "TZ=") {
		return nil, fault.New(fault.Invalid, "schedule %q names a time zone; give that as the timezone instead", expr)
	}
	given, texts := strings.Fields(text), []string{"0", "*", "*", "*", "*", "*"}
	if len(given) > len(texts) {
		return nil, fault.New(
			fault.Invalid, "schedule %q has %d fields; give minute, hour, day of month, month and weekday, "+
				"with or without a second before them", expr,
			len(given),
		)
	}
	copy(texts[len(texts)-len(given):], given)
	return texts, nil
}
