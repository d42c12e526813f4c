package run

// The limits on the log of one plan, apply or test, in bytes.
const (
	// LogHead is how much of its start is kept, and LogTail how much of its end.
	LogHead = 64 << 20
	LogTail = 4 << 20
	// MaxLogLine is the longest line that is kept.
	MaxLogLine = 16 << 20
	// MaxLog is the most that a server takes. A worker that keeps to the other limits stays below it.
	MaxLog = 128 << 20
)
