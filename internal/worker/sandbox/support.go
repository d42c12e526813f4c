package sandbox

// Support is the version of Landlock that a system has, or 0.
type Support int

// The versions that brought what the sandbox uses.
const (
	withRename   Support = 2
	withTruncate Support = 3
	withIoctl    Support = 5
	withSignals  Support = 6
	withSockets  Support = 9
)

// Usable reports whether runs can be confined. The first version forbids moving a file between directories.
func (s Support) Usable() bool { return s >= withRename }

// Gaps lists what a confined run can still do, which a newer kernel would stop.
func (s Support) Gaps() []string {
	var gaps []string
	if s < withTruncate {
		gaps = append(gaps, "truncate any file of this user")
	}
	if s < withSignals {
		gaps = append(gaps, "signal this user's processes")
	}
	if s < withSockets {
		gaps = append(gaps, "connect to any Unix socket whose path it knows")
	}
	return gaps
}
