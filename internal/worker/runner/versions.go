package runner

import (
	"fmt"

	"furrow/internal/core/run"
	"furrow/internal/worker/modules"
	"furrow/internal/worker/providers"
)

// warn adds a warning to the job's log, and to its run.
func (j *engineSession) warn(format string, args ...any) {
	warning := j.mask.Text(fmt.Sprintf(format, args...))
	j.say("Warning: %s", warning)
	j.result.Warnings = append(j.result.Warnings, warning)
}

// noteVersionChanges comes after init. It names what init has resolved otherwise than for the last apply.
func (j *planJob) noteVersionChanges() error {
	earlier := j.Inputs.Earlier
	if earlier == nil {
		return nil
	}
	lock, err := j.readLockFile()
	if err != nil {
		return err
	}
	changes := modules.VersionChanges(earlier.Modules, j.modules.installed.Modules)
	changes = append(changes, providers.VersionChanges(*earlier, lock)...)
	if len(changes) > 0 {
		j.say("\nThis plan changes these versions:")
	} else if j.Options.Upgrade {
		j.say("\nThe upgrade changes the version of no module or provider.")
	}
	for _, change := range changes {
		j.say("  %s", change)
		j.result.VersionChanges = append(j.result.VersionChanges, run.VersionChange{
			Kind: change.Kind, Name: j.mask.Text(change.Name), From: j.mask.Text(change.From), To: j.mask.Text(change.To),
		})
	}
	return nil
}
