package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"furrow/internal/core/backend"
	coreengine "furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/protocol"
	"furrow/internal/terraform/tfmodule"
	"furrow/internal/worker/sandbox"
)

const (
	defaultWorkspace = backend.DefaultWorkspace
	localStateFile   = "terraform.tfstate"
)

// engineWorkspace is the value of terraform.workspace.
func (j *engineSession) engineWorkspace() string {
	return j.Inputs.Backend.EngineWorkspace(j.WorkspaceName)
}

// statePath is where the engine keeps hosted state. The local backend puts the default
// workspace at its path, and any other under its workspace_dir.
func (j *engineSession) statePath() string {
	return j.progress.Work.Path(stateDir, j.engineWorkspace(), localStateFile)
}

// target is the backend that the engine must use.
func (j *engineSession) target() backend.Target {
	if !j.Inputs.Backend.Hosted() {
		return j.Inputs.Backend.ForEngine(j.result.Engine)
	}
	// A relative path is the same in every workspace, so that they can share what init makes of it.
	dir, _ := filepath.Rel(j.progress.Root, j.progress.Work.Path(stateDir)) // Both are absolute.
	return backend.Target{Type: "local", HCL: fmt.Sprintf(
		"terraform {\n  backend \"local\" {\n    path          = \"%s\"\n    workspace_dir = \"%s\"\n  }\n}\n",
		filepath.Join(dir, defaultWorkspace, localStateFile), dir,
	)}
}

// overrideBackend replaces whatever backend or cloud block the module has.
func (j *initializer) overrideBackend() error {
	names, err := listDir(j.progress.Root)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(j.progress.Root, overrideName(names)), []byte(j.target().HCL), 0o600)
}

// seedState puts hosted state where the engine will look for it. Even a first run gets a file:
// without one, OpenTofu's intermediate copies hold only the last resource.
func (j *backendSetup) seedState(module *tfmodule.Module) error {
	if name := j.engineWorkspace(); !filepath.IsLocal(name) || filepath.Base(name) != name {
		return fault.New(fault.Invalid, "%q is not a workspace name", name)
	}
	if err := os.MkdirAll(filepath.Dir(j.statePath()), 0o700); err != nil {
		return err
	}
	seed := state.Blank(uuid.NewString())
	if j.HasState {
		var err error
		seed, err = os.ReadFile(j.spool.Input(protocol.State))
		if err != nil {
			return err
		}
	} else if module.Encrypted || j.encryptsByEnv() {
		return nil // The engine would refuse a file in clear.
	}
	return errors.Join(
		os.WriteFile(j.statePath(), seed, 0o600), os.WriteFile(j.progress.Work.Path(priorFile), seed, 0o600),
	)
}

func (j *engineSession) encryptsByEnv() bool {
	return j.engine.Binary == coreengine.Tofu && j.Inputs.Env["TF_ENCRYPTION"] != ""
}

// backendRecord is the backend that init settled on.
type backendRecord struct {
	Type   string          `json:"type"`
	Config json.RawMessage `json:"config"`
}

// readBackendRecord returns the zero backendRecord if init has left none in dir.
func readBackendRecord(files sandbox.Dir, dir string) backendRecord {
	var recorded struct {
		Backend backendRecord `json:"backend"`
	}
	data, _ := files.ReadFile(filepath.Join(dir, ".terraform", localStateFile))
	_ = json.Unmarshal(data, &recorded)
	return recorded.Backend
}

// verifyBackend checks that init, in dir, settled on the wanted backend.
func verifyBackend(files sandbox.Dir, dir string, want backend.Target) error {
	const remedy = "so state would go astray; remove the backend from the module's override files"
	record := readBackendRecord(files, dir)
	if record.Type != want.Type {
		return fault.New(fault.Invalid, "the engine chose the backend %q instead of %q, %s", record.Type, want.Type, remedy)
	}
	var config map[string]json.RawMessage
	_ = json.Unmarshal(record.Config, &config) // The type alone has been checked, then.
	for name, value := range want.Strings() {
		var got string
		if json.Unmarshal(config[name], &got) == nil && got != value {
			return fault.New(fault.Invalid, "the backend's %s is not the one that Furrow set, %s", name, remedy)
		}
	}
	return nil
}

// stateFile is a state and its summary. The zero stateFile stands for none.
type stateFile struct {
	raw []byte
	state.Summary
}

func parseState(raw []byte) (stateFile, error) {
	if len(bytes.TrimSpace(raw)) == 0 {
		return stateFile{}, nil
	}
	summary, err := state.Parse(raw)
	if err != nil {
		return stateFile{}, err
	}
	return stateFile{raw, summary}, nil
}

// readState returns the zero stateFile unless path holds a whole state.
func readState(files sandbox.Dir, path string) stateFile {
	raw, _ := files.ReadFile(path)
	s, _ := parseState(raw)
	return s
}

// pull makes a call of `state pull`.
func (j *engineSession) pull(ctx context.Context, c call) (stateFile, error) {
	raw, err := j.output(ctx, c)
	if err != nil {
		return stateFile{}, err
	}
	return parseState(raw)
}

func (j *engineSession) pullRoot(ctx context.Context) (stateFile, error) {
	return j.pull(ctx, j.inRoot("pull", j.withVars("state", "pull", "-no-color")...))
}

// checkLineage refuses state that is not the one which the workspace last used.
func (j *engineSession) checkLineage(found stateFile, where backend.Target) error {
	if j.Lineage == "" || found.Lineage == j.Lineage {
		return nil
	}
	problem := fmt.Sprintf("is another one (lineage %s, not %s)", found.Lineage, j.Lineage)
	// Some backends make a blank state wherever they find none.
	if found.blank() {
		problem = "has vanished"
	}
	return fault.New(
		fault.Invalid,
		"the state at %s %s, so a run could create everything twice; "+
			"restore it, or run `furrow state migrate %[3]s` if it has moved, "+
			"or `furrow state migrate %[3]s --accept` to go on with what is there",
		where, problem, j.PresentName(),
	)
}

// blank reports whether the state records nothing.
func (s stateFile) blank() bool { return !s.Encrypted && len(s.Resources) == 0 && len(s.Outputs) == 0 }
