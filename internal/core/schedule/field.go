package schedule

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// set holds numbers below 64.
type set uint64

func (s set) has(n int) bool { return s&(1<<n) != 0 }

// from returns the least member that is n or more, or 64.
func (s set) from(n int) int { return bits.TrailingZeros64(uint64(s >> n << n)) }

// field is one position in an expression.
type field struct {
	name     string
	min, max int
	// names stand for the numbers from min on.
	names []string
}

var (
	secondField = field{name: "second", max: 59}
	minuteField = field{name: "minute", max: 59}
	hourField   = field{name: "hour", max: 23}
	dayField    = field{name: "day of month", min: 1, max: 31}
	monthField  = field{
		name:  "month",
		min:   1,
		max:   12,
		names: strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"),
	}
	weekdayField = field{name: "weekday", max: 7, names: strings.Fields("SUN MON TUE WED THU FRI SAT")}
)

func isWildcard(text string) bool { return text == "*" || text == "?" }

// list reads items joined by commas, none of which may repeat a value of another.
func list(text string, item func(string) (set, error)) (set, error) {
	var all set
	for part := range strings.SplitSeq(text, ",") {
		if part == "" {
			return 0, errors.New("an item is empty; remove the extra comma")
		}
		values, err := item(part)
		if err != nil {
			return 0, err
		}
		if all&values != 0 {
			return 0, fmt.Errorf("%q repeats a value; list each once", part)
		}
		all |= values
	}
	return all, nil
}

// item reads *, ?, N or A-B, with an optional /step.
func (f field) item(text string) (values set, err error) {
	span, stepText, stepped := strings.Cut(text, "/")
	step := 1
	if stepped {
		var ok bool
		step, ok = number(stepText)
		if !ok || step == 0 {
			return 0, fmt.Errorf("the step %q is not a number from 1 up", stepText)
		}
	}
	low, high := f.min, f.max
	if !isWildcard(span) {
		lowText, highText, ranged := strings.Cut(span, "-")
		low, err = f.value(lowText)
		if err != nil {
			return 0, err
		}
		if ranged {
			high, err = f.value(highText)
			if err != nil {
				return 0, err
			}
		} else if !stepped {
			high = low
		}
	}
	if low > high {
		return 0, fmt.Errorf("the range %s runs backwards; split it in two, as in %d-%d,%d-%d",
			span, low, f.lastDistinct(low), f.min, high)
	}
	for n := low; n <= high; n += step {
		values |= 1 << n
	}
	return values, nil
}

// lastDistinct is the end of a range from low that does not name Sunday a second time.
func (f field) lastDistinct(low int) int {
	if f.names == nil {
		return f.max
	}
	return max(low, f.min+len(f.names)-1)
}

func (f field) value(text string) (int, error) {
	if i := slices.Index(f.names, strings.ToUpper(text)); i >= 0 {
		return f.min + i, nil
	}
	n, ok := number(text)
	switch {
	case ok && f.min <= n && n <= f.max:
		return n, nil
	case f.names != nil:
		return 0, fmt.Errorf("%q is not a number from %d to %d or a name from %s to %s",
			text, f.min, f.max, f.names[0], f.names[len(f.names)-1])
	}
	return 0, fmt.Errorf("%q is not a number from %d to %d", text, f.min, f.max)
}

func number(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 30)
	return int(n), err == nil
}

// lastDay is the member that stands for L among the days of the month.
const lastDay = 0

func dayItem(text string) (set, error) {
	switch {
	case text == "L":
		return 1 << lastDay, nil
	case strings.ContainsAny(text, "LW"):
		return 0, fmt.Errorf("%q is not supported; L stands alone for the month's last day, and there is no W", text)
	}
	return dayField.item(text)
}

// A set of weekdays has seven members for each of the month's five weeks, and seven for its last days.
const (
	lastWeek  = 5
	everyWeek = 1 | 1<<7 | 1<<14 | 1<<21 | 1<<28
)

func weekdayItem(text string) (set, error) {
	if text == "L" {
		return 0, errors.New("put a weekday before L, as in 5L for the last Friday")
	}
	if day, ok := strings.CutSuffix(text, "L"); ok {
		n, err := weekdayField.value(day)
		return 1 << (7*lastWeek + n%7), err
	}
	if day, nth, ok := strings.Cut(text, "#"); ok {
		week, ok := number(nth)
		if !ok || week < 1 || week > 5 {
			return 0, fmt.Errorf("%q after # is not a number from 1 to 5", nth)
		}
		n, err := weekdayField.value(day)
		return 1 << (7*(week-1) + n%7), err
	}
	days, err := weekdayField.item(text)
	// Both 0 and 7 are Sunday.
	return (days&0x7f | days>>7) * everyWeek, err
}
