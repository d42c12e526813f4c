package runner

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"furrow/internal/terraform/tfmodule"
	"furrow/internal/worker/plugin"
	"furrow/internal/worker/providers"
)

// evaluated matches a backend whose settings may depend on more than its text.
var evaluated = regexp.MustCompile(`[=\[{,?:]\s*(var|local|path|terraform)\.|\w\(`)

// initCache skips an init that would only repeat the last one.
type initCache struct {
	*engineSession
	initializer *initializer
	// pulled is the state in the user's own backend, if it had to be read to decide that.
	pulled []byte
}

func (j *initCache) initialized() providers.Initialized {
	return providers.Initialized{
		Store: j.providerStore(),
		Name:  j.WorkspaceID,
		Dir:   j.progress.Root,
		Work:  string(j.progress.Work),
	}
}

// initializeOrReuse initialises the root module for a plan, without init if that would do what it did last time.
func (j *initCache) initializeOrReuse(module *tfmodule.Module) error {
	if !j.mayReuse(module) {
		return j.initializer.initialize(!j.Structured)
	}
	lock, _ := j.files().ReadFile(filepath.Join(j.progress.Root, providers.LockFile)) // Having none is part of the key.
	if reused, err := j.reuse(j.initialized(), j.currentInitKey(lock)); reused || err != nil {
		return err
	}
	outdated := []providers.Initialized{j.initialized()}
	first, key := j.firstInit(lock)
	reused, err := j.reuse(first, key)
	if err == nil && !reused {
		if err = j.initializer.initialize(!j.Structured); key != nil {
			outdated = append(outdated, first)
		}
	}
	// What a preview resolves is not for a real run to reuse.
	if err != nil || j.Inputs.Preview != nil {
		return err
	}
	if needs, err := providers.ReadNeeds(j.progress.Root); err == nil {
		keyFor := func(lock []byte) ([]byte, error) { return j.initKey(needs, lock) }
		for _, record := range outdated {
			_ = record.Save(keyFor, lock) // A record that cannot be written only costs time.
		}
	}
	return nil
}

// firstInit returns the record that all new workspaces with the same needs and lock file share, and its key,
// which is nil if this one cannot. With no state, no modules to fetch and no backend of its own,
// init depends on nothing else, and starts no program that a workspace could choose.
func (j *initCache) firstInit(lock []byte) (record providers.Initialized, key []byte) {
	if j.HasState || !j.Inputs.Backend.Hosted() || j.initialized().Exists() {
		return record, nil
	}
	if needs, err := providers.ReadNeeds(j.progress.Root); err == nil && !needs.Modules {
		key, _ = j.initKey(needs, lock)
	}
	record = j.initialized()
	record.Name = string(key)
	return record, key
}

func (j *initCache) mayReuse(module *tfmodule.Module) bool {
	stray, _ := filepath.Glob(filepath.Join(globQuote.Replace(j.progress.Root), localStateFile+"*"))
	// Only the job that has locked the workspace's usual work directory may use its record of init.
	usualPlace := filepath.Base(string(j.progress.Work)) == j.WorkspaceID
	// Encrypted state does not show which providers it needs.
	return j.gatewayRefusal() == "" && j.initializer.providerInstall().Trusted && usualPlace && len(stray) == 0 &&
		module.Invalid == nil && !module.Encrypted && !j.encryptsByEnv() && !evaluated.MatchString(j.Inputs.Backend.HCL)
}

// initKey covers all that init depends on, except the state and the providers' files.
func (j *initCache) initKey(needs providers.Needs, lock []byte) ([]byte, error) {
	settings := j.spool.Settings
	root := strings.TrimPrefix(j.progress.Root, string(j.progress.Work))
	place := fmt.Appendf(nil, "%q", []string{
		string(j.engine.Binary), j.engine.Version, j.engine.Path, root, settings.ProviderInstallation,
	})
	return plugin.MemoryIn(settings.DataDir).KeyedHash(place, []byte(j.target().HCL), lock, needs.Text)
}

// reuse restores the result of the last init. On any problem it reports false, so that init runs and explains it.
func (j *initCache) reuse(record providers.Initialized, key []byte) (bool, error) {
	if key == nil {
		return false, nil
	}
	restored, undo := record.Restore(key)
	if !restored || !j.stateIsCovered() {
		return false, undo()
	}
	if !j.Structured {
		j.say("\nThe backend, the lock file and the providers needed are those of an earlier run, so init was skipped.")
	}
	return true, nil
}

// currentInitKey returns nil if no record could match. Modules are always installed afresh,
// since a source can change under the same name.
func (j *initCache) currentInitKey(lock []byte) []byte {
	if !j.initialized().Exists() {
		return nil
	}
	needs, err := providers.ReadNeeds(j.progress.Root)
	if err == nil && needs.Modules {
		if !j.quietly(j.inRoot("get", j.withVars("get", "-no-color")...)) {
			return nil
		}
		needs, err = providers.ReadNeeds(j.progress.Root)
	}
	if err != nil {
		return nil
	}
	key, _ := j.initKey(needs, lock)
	return key
}

// stateIsCovered reports whether the state needs no provider that the configuration does not.
func (j *initCache) stateIsCovered() bool {
	read := func() ([]byte, error) { return j.files().ReadFile(j.statePath()) }
	if !j.Inputs.Backend.Hosted() {
		c := j.inRoot("peek", j.withVars("state", "pull", "-no-color")...)
		c.capture = true
		if !j.quietly(c) {
			return false
		}
		read = j.record(c.name).Stdout
	}
	raw, err := read()
	if err != nil || !providers.Covers(j.progress.Root, raw) {
		return false
	}
	if !j.Inputs.Backend.Hosted() {
		j.pulled = raw
	}
	return true
}

// quietly makes a call and logs nothing of it. It reports whether the call succeeded.
func (j *initCache) quietly(c call) bool {
	e, err := j.exec(j.ctx, c)
	return err == nil && e.Code == 0
}
