package runner

import (
	"bytes"
	"context"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/run"
)

// lockProbe, with probeAddress, takes the state's lock and changes nothing. `state pull` takes none.
var lockProbe = []string{"state", "rm", "-no-color", "-dry-run"}

const probeAddress = "furrow_lock.probe"

// stateLock is a backend's lock, as an engine describes one that is in its way.
type stateLock struct {
	id, who string
	created time.Time
}

var lockInfo = regexp.MustCompile(`(?s)Lock Info:\s+ID:\s+(\w\S*).*?Who:\s+(\S+).*?Created:\s+(\S+ \S+ \S+)`)

func parseLock(output []byte) (stateLock, bool) {
	match := lockInfo.FindSubmatch(output)
	if match == nil {
		return stateLock{}, false
	}
	created, err := time.Parse("2006-01-02 15:04:05 -0700", string(match[3]))
	return stateLock{id: string(match[1]), who: string(match[2]), created: created}, err == nil
}

// planLocks reports whether the job's plan takes the state's lock. Credentials that only read cannot take the lock of
// the user's own backend. That is safe, since the engine refuses a saved plan if the state has been written since.
func (j *engineSession) planLocks() bool {
	return j.Mode != run.Speculative && (j.Inputs.Backend.Hosted() || !j.Inputs.HasApplyEnv)
}

// lockingTime is how long an engine may be silent before it takes its lock.
const lockingTime = 10 * time.Second

// takenBy reports whether the lock is that of an engine which ran as who, within a job that began
// then, and last printed at lastOutput. If anyone else had held the lock then, the engine would have failed.
func (l stateLock) takenBy(who string, began, lastOutput time.Time) bool {
	return l.who == who && l.created.After(began) && l.created.Before(lastOutput.Add(lockingTime))
}

// releaseStaleStateLock frees the lock that the named call, whose engine is dead, has left in the user's own
// backend. It leaves any lock that it cannot show to be that one. What goes wrong is only logged.
func (j *stateLocks) releaseStaleStateLock(name string) {
	lastOutput, err := j.record(name).LastOutput()
	if err != nil || j.Inputs.Backend.Hosted() || name == planCall && !j.planLocks() || j.workLock == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), pullTimeout)
	defer cancel()
	// A request to kill was meant for the engine that is now dead, and must not stop these calls.
	unkillable := *j.engineSession
	unkillable.kill = nil
	cleaner := &stateLocks{&unkillable}
	probed := time.Now()
	lock, locked := cleaner.probeLock(ctx, "probe-lock")
	if !locked {
		return
	}
	// Some backends describe the probe's own attempt, and not the lock that is in its way.
	if lock.takenBy(self(), j.progress.Began, lastOutput) && lock.created.Before(probed) && !j.waitsForLocks() &&
		cleaner.succeed(
			ctx, j.inRoot("break-lock", append(j.withVars("force-unlock", "-no-color", "-force"), lock.id)...),
		) == nil {
		j.say("Freed the lock that the dead engine left on %s.", j.Inputs.Backend)
		return
	}
	j.say("%s is still locked, by %s. If that lock is dead, free it with `force-unlock %s`.",
		j.Inputs.Backend, lock.who, lock.id)
}

// probeLock returns the lock that is held on the state, if there is one. name is that of the call.
func (j *stateLocks) probeLock(ctx context.Context, name string) (stateLock, bool) {
	probe, err := j.exec(ctx, j.inRoot(name, append(j.withVars(slices.Clone(lockProbe)...), probeAddress)...))
	if err != nil {
		return stateLock{}, false
	}
	return parseLock(bytes.Join(probe.withheld.lines, []byte("\n")))
}

// waitsForLocks reports whether the run's engines may have waited for another's lock, or taken none.
func (j *stateLocks) waitsForLocks() bool {
	for name, value := range j.Inputs.Env {
		if strings.HasPrefix(name, "TF_CLI_ARGS") && strings.Contains(value, "-lock") {
			return true
		}
	}
	return false
}

// self is how an engine started by this process signs its locks.
func self() string {
	host, _ := os.Hostname() // The engines do without what they cannot find, too.
	if current, err := user.Current(); err == nil {
		return current.Username + "@" + host
	}
	return "@" + host
}
