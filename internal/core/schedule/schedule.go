// Package schedule finds the instants of a cron expression in a time zone.
//
// The dialect is that of the cron-parser library, which Firestartr uses. The fields are second, minute,
// hour, day of month, month and weekday; missing ones are taken from the left. L is a month's last day,
// 5L its last Friday and 5#2 its second. If both day of month and weekday are restricted, either may match.
package schedule

import "time"

// Schedule is a cron expression in a time zone.
type Schedule struct {
	seconds, minutes, hours, days, months, weekdays set
	anyDay, anyWeekday                              bool
	zone                                            *time.Location
}

const (
	// horizonYears outlasts the longest wait, 40 years for a given fifth weekday in February.
	horizonYears     = 41
	everyHour    set = 1<<24 - 1
)

// Next returns the first instant later than after, in the schedule's zone, or zero if there is none.
//
// A time in an hour that clocks skip fires an hour late, and a time in an hour that they repeat fires
// the first time only. Neither holds if after is past the change, or if the schedule names every hour.
func (s *Schedule) Next(after time.Time) time.Time {
	// The search takes one period of constant UTC offset at a time. Within a period, a wall-clock time is represented
	// as a time in UTC, where no hour is skipped or repeated.
	at := after.In(s.zone)
	from := at.UTC().Truncate(time.Second).Add(offsetAt(at) + time.Second)
	var late time.Time
	for horizon := at.AddDate(horizonYears, 0, 0); at.Before(horizon); {
		offset, end := offsetAt(at), stretchEnd(at, horizon)
		until := end.UTC().Add(offset)
		if reading, ok := s.match(from, until); ok && (late.IsZero() || reading.Add(-offset).Before(late)) {
			return reading.Add(-offset).In(s.zone)
		}
		if !late.IsZero() {
			return late.In(s.zone)
		}
		shift := offsetAt(end) - offset
		if shift >= time.Hour && s.hours != everyHour {
			if reading, ok := s.match(until, until.Add(shift)); ok {
				late = reading.Add(-offset)
			}
		}
		at = end
		from = until
		if shift > 0 || s.hours == everyHour {
			from = until.Add(shift)
		}
	}
	return time.Time{}
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

func stretchEnd(at, horizon time.Time) time.Time {
	_, end := at.ZoneBounds()
	switch {
	case end.IsZero():
		return horizon
	case !end.After(at):
		// Beyond a zone's table, ZoneBounds ends a leap year a day early.
		return at.Truncate(time.Second).Add(24 * time.Hour)
	}
	return end
}

// match returns the first clock reading in [from, until) that the fields select.
func (s *Schedule) match(from, until time.Time) (time.Time, bool) {
	for t := from; t.Before(until); {
		year, month, day := t.Date()
		hour, minute, second := t.Clock()
		switch {
		case !s.months.has(int(month)):
			month = month + 1
			day = 1
			hour = 0
			minute = 0
			second = 0
		case !s.matchesDay(t):
			day = day + 1
			hour = 0
			minute = 0
			second = 0
		case !s.hours.has(hour):
			hour = min(s.hours.from(hour), 24)
			minute = 0
			second = 0
		case !s.minutes.has(minute):
			minute = min(s.minutes.from(minute), 60)
			second = 0
		case !s.seconds.has(second):
			second = min(s.seconds.from(second), 60)
		default:
			return t, true
		}
		t = time.Date(year, month, day, hour, minute, second, 0, time.UTC)
	}
	return time.Time{}, false
}

func (s *Schedule) matchesDay(t time.Time) bool {
	year, month, day := t.Date()
	left := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day() - day
	weekday := int(t.Weekday())
	byDay := s.days.has(day) || left == 0 && s.days.has(lastDay)
	byWeekday := s.weekdays.has((day-1)/7*7+weekday) || left < 7 && s.weekdays.has(7*lastWeek+weekday)
	if s.anyDay || s.anyWeekday {
		return byDay && byWeekday
	}
	return byDay || byWeekday
}
