package schedule

import (
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Containers often have no zone files.

	"furrow/internal/core/fault"
)

var (
	// zoneName matches an IANA name. It refuses names that only some machines have, such as localtime and right/UTC.
	zoneName = regexp.MustCompile(`^[A-Z][\w+-]{0,30}(/[A-Z][\w+-]{0,30}){0,2}$`)
	// zones maps names to *time.Location. It holds only zones that exist, so it stays small.
	zones sync.Map
)

// Zone returns the IANA time zone of that name, or UTC for "".
func Zone(name string) (*time.Location, error) {
	if name == "" {
		return time.UTC, nil
	}
	if zone := loadZone(name); zone != nil {
		return zone, nil
	}
	if strings.EqualFold(name, "Local") {
		return nil, fault.New(fault.Invalid,
			"time zone %q would differ from machine to machine; name one, such as Europe/Madrid or UTC", name)
	}
	if likely := likelyZone(name); likely != "" {
		return nil, fault.New(fault.Invalid, "time zone %.64q is unknown; try %q", name, likely)
	}
	return nil, fault.New(fault.Invalid, "time zone %.64q is unknown; give an IANA name, such as Europe/Madrid or UTC",
		name)
}

func loadZone(name string) *time.Location {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location)
	}
	if name == "Local" || !zoneName.MatchString(name) {
		return nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	zones.Store(name, zone)
	return zone
}

var (
	regions = []string{
		"Europe/", "America/", "Asia/", "Africa/", "Australia/", "Pacific/", "Atlantic/", "Indian/", "Antarctica/",
		"America/Argentina/", "US/", "",
	}
	abbreviations = map[string]string{
		"Z": "UTC", "BST": "Europe/London", "CEST": "Europe/Paris", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo",
		"EDT": "America/New_York", "CST": "America/Chicago", "CDT": "America/Chicago", "MDT": "America/Denver",
		"PST": "America/Los_Angeles", "PDT": "America/Los_Angeles", "AEST": "Australia/Sydney",
	}
	word = regexp.MustCompile(`[a-z]+`)
)

// likelyZone mends a name's case, spaces or region. It returns "" if that finds no zone.
func likelyZone(name string) string {
	name = strings.TrimSpace(name)
	upper := strings.ToUpper(name)
	city := strings.ReplaceAll(strings.ToLower(name[strings.LastIndex(name, "/")+1:]), " ", "_")
	city = word.ReplaceAllStringFunc(city, func(w string) string { return strings.ToUpper(w[:1]) + w[1:] })
	candidates := []string{abbreviations[upper], name, upper}
	for _, region := range regions {
		candidates = append(candidates, region+city)
	}
	for _, candidate := range candidates {
		if loadZone(candidate) != nil {
			return candidate
		}
	}
	return ""
}
