package sandbox

// Support is the version of Landlock that a system has, or 0.
type Support int

// The versions that brought what the sandbox uses.
const (
	withRename   Support = 2
	withTruncate Support = 3
	withTCP      Support = 4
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

// Mounts says how a worker can give each run a /tmp of its own, or why it cannot.
type Mounts struct {
	// Privileged says that the worker may mount.
	Privileged bool `json:"privileged,omitempty"`
	// UserNamespace says that it may do so only in a user namespace.
	UserNamespace bool `json:"userNamespace,omitempty"`
	// Obstacle says why it may do neither.
	Obstacle string `json:"obstacle,omitempty"`
}

// Usable reports whether runs get a /tmp of their own.
func (m Mounts) Usable() bool { return m.Privileged || m.UserNamespace }

// Advice tells an operator what is missing, and what to do about it.
func (m Mounts) Advice() string {
	return "Runs have no /tmp of their own, because " + m.Obstacle + ". They can write $TMPDIR and $HOME. " +
		"Run the worker as an ordinary user who may make user namespaces, " +
		"or list /tmp in FURROW_SANDBOX_ALLOW for all runs to share."
}
