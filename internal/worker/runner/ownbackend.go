package runner

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/core/backend"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/terraform/tfmodule"
	"furrow/internal/worker/workdir"
)

// backendSetup decides which backend a plan uses, and checks that the state there is the workspace's.
type backendSetup struct {
	*engineSession
	initializer *initializer
	initCache   *initCache
	locks       *stateLocks
}

// prepareBackend initialises the root module on the workspace's state.
// Afterwards j.Inputs.Backend is the place really used, and priorFile holds the state that is there.
func (j *backendSetup) prepareBackend(module *tfmodule.Module) error {
	lookup := j.Inputs.Backend.Lookup
	var err error
	switch {
	case lookup != nil && backend.IsOwn(module.Backend.Type):
		err = j.useModuleBackend(module.Backend, *lookup)
	case lookup != nil:
		err = j.fallBackToHosted(module, *lookup)
	default:
		err = j.replaceBackend(module)
	}
	if err != nil || j.Inputs.Backend.Hosted() {
		return err
	}
	return j.readPrior()
}

// replaceBackend initialises the module on the backend that the server chose.
func (j *backendSetup) replaceBackend(module *tfmodule.Module) error {
	target := j.Inputs.Backend
	if j.Mode != run.Speculative {
		if err := target.CheckLocking(j.result.Engine); err != nil {
			return err
		}
	}
	if own := module.Backend; backend.IsOwn(own.Type) && !target.FromModule && !j.Structured {
		j.say("The %s backend at %s is not used: this workspace keeps its state in %s.", own.Type, own.Where, target)
	}
	if err := j.initializer.overrideBackend(); err != nil {
		return err
	}
	if target.Hosted() {
		if err := j.seedState(module); err != nil {
			return err
		}
	}
	return j.initCache.initializeOrReuse(module)
}

// fallBackToHosted deals with a module that has no backend of its own.
func (j *backendSetup) fallBackToHosted(module *tfmodule.Module, lookup backend.Lookup) error {
	switch own := module.Backend; {
	case module.Invalid != nil && (lookup.Required || j.Pinned != nil):
		// The block may be in the file that cannot be read.
		return module.Invalid
	case lookup.Required && own.Type == "":
		return fault.New(
			fault.Invalid, "the spec asks for the module's own backend, but the root module has no backend block; "+
				"add one, or remove backend, backendConfig and backendConfigFiles from the spec",
		)
	case lookup.Required:
		return fault.New(
			fault.Invalid,
			"%s: the spec asks for the module's own backend, but Furrow hosts the state of a %s block; "+
				"remove backend, backendConfig and backendConfigFiles from the spec", own.Where,
			own.Type,
		)
	}
	if err := j.settleBackend(backend.Target{Workspace: j.Inputs.Backend.Workspace}); err != nil {
		return err
	}
	return j.replaceBackend(module)
}

// useModuleBackend runs init as the module's authors do, and learns from its record where that led.
// So variables, override files and partial settings all mean what they mean to the engine.
func (j *backendSetup) useModuleBackend(own tfmodule.Backend, lookup backend.Lookup) error {
	if err := j.checkComplete(own, lookup); err != nil {
		return err
	}
	workspace := j.Inputs.Backend.Workspace
	j.Inputs.Backend = backend.Target{Type: own.Type, Workspace: workspace}
	if err := j.initializer.initialize(!j.Structured, lookup.InitFlags()...); err != nil {
		return err
	}
	record := readBackendRecord(j.files(), j.progress.Root)
	found, err := backend.Recorded(record.Type, record.Config, workspace, j.Inputs.Env)
	if err != nil {
		return err
	}
	found.Location = j.mask.Text(found.Location)
	if !j.Structured {
		j.say("The state is in %s, by the backend block at %s.", found, own.Where)
	}
	return j.settleBackend(found)
}

// checkComplete names what a partial backend block lacks. Given no input, some engines name only the first, or none.
func (j *backendSetup) checkComplete(own tfmodule.Backend, lookup backend.Lookup) error {
	given := slices.AppendSeq(slices.Clone(own.Arguments), maps.Keys(lookup.Config))
	for _, name := range lookup.Files {
		src, err := j.readBackendFile(name)
		if err != nil {
			return err
		}
		arguments, err := tfmodule.BackendFileArguments(name, src)
		if err != nil {
			return err
		}
		given = append(given, arguments...)
	}
	missing := backend.Missing(own.Type, given, j.Inputs.Env)
	if len(missing) == 0 {
		return nil
	}
	return fault.New(
		fault.Invalid,
		"%s: the %s backend is incomplete, and lacks %s; give what the plain CLI gets by -backend-config in "+
			"spec.backendConfig or spec.backendConfigFiles, or set spec.backend to hosted if there is no state yet",
		own.Where, own.Type, strings.Join(missing, ", "),
	)
}

func (j *backendSetup) readBackendFile(name string) ([]byte, error) {
	path := filepath.Join(j.progress.Root, name)
	if !strings.HasPrefix(path, j.progress.Work.Path(workdir.Tree)+"/") {
		return nil, fault.New(fault.Invalid, "the file %q in spec.backendConfigFiles is outside the source; "+
			"make the source a directory that holds it, and name the root module after //", name)
	}
	src, err := j.files().ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.Invalid,
			"the file %q in spec.backendConfigFiles does not exist; give a path relative to the root module", name)
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "the file %q in spec.backendConfigFiles cannot be read: %v", name, err)
	}
	return src, nil
}

// settleBackend reports where the lookup led, and stops if the workspace's state is elsewhere.
func (j *backendSetup) settleBackend(found backend.Target) error {
	j.Inputs.Backend = found
	j.result.Backend = &found
	if j.leavesState() && (!j.MayMove || found.Hosted()) {
		return j.movedError()
	}
	return nil
}

func (j *backendSetup) leavesState() bool { return j.Pinned != nil && !j.Pinned.Same(j.Inputs.Backend) }

func (j *backendSetup) movedError() error {
	return fault.New(fault.Invalid, "%s", backend.MovedAdvice(j.PresentName(), *j.Pinned, j.Inputs.Backend))
}

// readPrior reads the state in the user's own backend, which others may have written since the last run.
func (j *backendSetup) readPrior() error {
	prior, err := parseState(j.initCache.pulled)
	if j.initCache.pulled == nil {
		prior, err = j.pullRoot(j.ctx)
	}
	if err != nil {
		return err
	}
	return j.acceptPrior(prior)
}

func (j *backendSetup) acceptPrior(prior stateFile) error {
	j.result.State = nil
	if !j.leavesState() {
		if err := j.checkLineage(prior, j.Inputs.Backend); err != nil {
			return err
		}
	} else if prior.blank() {
		return j.movedError()
	}
	j.result.State = &prior.Summary
	if j.Lineage == "" && prior.blank() {
		// Some backends make up a lineage for a state that is not there.
		j.result.State = &state.Summary{}
	}
	return j.files().WriteFile(j.progress.Work.Path(priorFile), prior.raw, 0o600)
}

// afterPlanning deals with others who use the same backend. planErr is how the plan ended.
func (j *backendSetup) afterPlanning(planErr error) error {
	if j.Inputs.Backend.Hosted() {
		return planErr
	}
	if planErr != nil {
		return j.locks.explainLock(planErr)
	}
	// The state was read before the plan took its lock, so another apply may have ended in between.
	if serial, ok := j.plannedSerial(); ok && serial == j.result.State.Serial {
		return nil
	}
	prior, err := j.pull(j.ctx, j.inRoot("pull-again", j.withVars("state", "pull", "-no-color")...))
	if err != nil {
		return err
	}
	return j.acceptPrior(prior)
}

// plannedSerial returns the serial of the state that the plan was made from. An encrypted plan does not tell.
func (j *backendSetup) plannedSerial() (int64, bool) {
	data, err := j.files().ReadFile(j.progress.Work.Path(planFile))
	if err != nil {
		return 0, false
	}
	plan, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return 0, false
	}
	file, err := plan.Open("tfstate")
	if err != nil {
		return 0, false
	}
	defer file.Close()
	var planned struct {
		Serial int64 `json:"serial"`
	}
	err = json.NewDecoder(file).Decode(&planned)
	return planned.Serial, err == nil
}
