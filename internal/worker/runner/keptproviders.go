package runner

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"furrow/internal/core/shortlist"
	"furrow/internal/worker/providers"
)

func (j *engineSession) lockPath() string { return filepath.Join(j.progress.Root, providers.LockFile) }

// readLockFile returns nil if the root module has no lock file.
func (j *engineSession) readLockFile() ([]byte, error) {
	lock, err := j.files().ReadFile(j.lockPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return lock, err
}

// keepProviders comes before init. It locks the providers of the earlier run that the code's lock file does not list.
func (j *initializer) keepProviders() error {
	if j.Options.Upgrade {
		j.warnOfCommittedLock()
	}
	earlier := j.Inputs.Earlier
	// Whoever sets -lockfile=readonly wants init to fail unless the committed file is complete.
	readOnly := strings.Contains(j.Inputs.Env["TF_CLI_ARGS_init"], "-lockfile=readonly")
	if earlier == nil || !earlier.KeepProviders || readOnly {
		return nil
	}
	committed, err := j.readLockFile()
	if err != nil {
		return err
	}
	j.kept = providers.KeepLock(committed, *earlier, j.engine.Choice())
	if j.kept == nil {
		return nil
	}
	return j.files().WriteFile(j.lockPath(), j.kept.Bytes(), 0o644)
}

// warnOfCommittedLock says what an upgrade leaves alone. Were it to overrule the repository's lock file, the plain
// CLI would go on running older providers on a state that newer ones have written.
func (j *initializer) warnOfCommittedLock() {
	var locked []string
	for _, l := range providers.ReadLock(j.progress.Root) {
		locked = append(locked, l.Address+" "+l.Version)
	}
	if len(locked) > 0 {
		j.warn("The committed %s holds %s, and --upgrade leaves what that file lists. "+
			"To move those providers, run `%s init -upgrade` and commit the lock file.",
			providers.LockFile, shortlist.Join(locked, 3), j.engine.Binary)
	}
}

// pinFlags keep a run that repeats another from upgrading because of TF_CLI_ARGS. The later flag wins.
func (j *initializer) pinFlags() []string {
	repeats := j.Inputs.Earlier == nil && (j.Inputs.LockFile != "" || j.Inputs.Modules.Tree != "")
	if !repeats {
		return nil
	}
	return []string{"-upgrade=false"}
}

// initOutput collects what init prints, and logs it as it comes if verbose is set.
type initOutput struct {
	lastLines
	verbose bool
	log     func(line []byte)
	// holdErrors keeps an error out of the log until flush, since the next attempt may not have it.
	holdErrors bool
	held       lastLines
}

func (o *initOutput) take(line []byte) {
	o.add(line)
	switch {
	case !o.verbose:
	case o.holdErrors && (len(o.held.lines) > 0 || bytes.HasPrefix(line, []byte("Error: "))):
		o.held.add(line)
	default:
		o.log(line)
	}
}

func (o *initOutput) flush() { o.held.drain(o.log) }

// reset forgets the output of an attempt that is to be repeated.
func (o *initOutput) reset() {
	o.lastLines = lastLines{}
	o.held = lastLines{}
}

// retryUnlocked repeats a failed init for as long as it fails on providers that only Furrow has locked, and that the
// configuration no longer allows. Each time it unlocks just those.
func (j *initializer) retryUnlocked(c call, e *ending, output *initOutput) (*ending, error) {
	for attempt := 2; j.kept != nil && e.Code != 0; attempt++ {
		released := j.kept.Release(output.lines)
		if len(released) == 0 {
			break
		}
		if err := j.providerInstall().Unlink(released); err != nil {
			return nil, err
		}
		if err := j.files().WriteFile(j.lockPath(), j.kept.Bytes(), 0o644); err != nil {
			return nil, err
		}
		output.reset()
		j.say("The last apply's version of %s cannot be kept, so init chooses another.", strings.Join(released, ", "))
		c.name = fmt.Sprintf("init-%d", attempt)
		var err error
		e, err = j.exec(j.ctx, c)
		if err != nil {
			return nil, err
		}
	}
	return e, nil
}

// adviseUpgrade explains a failed init whose lock file is not the one in the code. It reports whether that is so.
func (j *initializer) adviseUpgrade(f *failure, output [][]byte) bool {
	if j.kept == nil || !j.kept.Blames(output) {
		return false
	}
	advice := "Furrow keeps the providers of the last apply. If that version cannot be had any longer, " +
		"`furrow run " + j.PresentName() + " --upgrade` chooses again."
	j.say("%s", advice)
	f.message += "\n" + advice
	return true
}
