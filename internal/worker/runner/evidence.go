package runner

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/terraform/planjson"
	"furrow/internal/terraform/tfmodule"
)

// defaultCloudHost is where a cloud or remote block leads if it names no host.
const defaultCloudHost = "app.terraform.io"

// evidenceCollector gathers what the server needs in order to decide whether a plan must wait for a person.
type evidenceCollector struct {
	*engineSession
	// root is the root module as it came. beginEvidence sets it.
	root *tfmodule.Root
}

// beginEvidence notes what the module shows as it came, before Furrow's backend hides its own.
func (j *evidenceCollector) beginEvidence(root *tfmodule.Root) {
	j.root = root
	j.result.Evidence = &run.Evidence{
		Outputs:     root.Outputs,
		Environment: j.environmentSettings(),
		StateFiles:  root.StateFiles(j.progress.Root, j.files().ReadFile),
	}
	switch root.BackendType {
	case "", "local":
	case "cloud", "remote":
		// If a cloud block has no hostname, the stock CLI took it from its own environment, which runs do not get.
		host := cmp.Or(root.Hostname, j.Inputs.Hostname, j.Inputs.Env["TF_CLOUD_HOSTNAME"], defaultCloudHost)
		if !slices.Contains(j.ownHostnames(), strings.ToLower(host)) {
			j.result.Evidence.ModuleHost = host
		}
	default:
		j.result.Evidence.ModuleBackend = root.BackendType
	}
}

// completeEvidence adds what the plan shows.
func (j *evidenceCollector) completeEvidence(shown []byte) (err error) {
	j.result.Assertions, err = planjson.Assertions(shown, j.mask)
	if err != nil {
		return err
	}
	prior := readState(j.files(), j.progress.Work.Path(priorFile))
	found, err := planjson.Examine(shown, prior.Resources, j.mask)
	if err != nil {
		return err
	}
	e := j.result.Evidence
	e.Gone = found.Gone
	e.Undone = found.Undone
	e.MovedProviders = found.MovedProviders
	e.Providers = j.providerSettings(found)
	e.Variables = map[string]run.Input{}
	given := j.givenVariables()
	for name := range j.root.Types {
		input := run.Input{Defaulted: !given[name]}
		if value, ok := found.Variables[name]; ok {
			input.Digest = j.digest(canonical(value))
		}
		e.Variables[name] = input
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, declared := j.root.Types[name]; !declared && !run.IsContextVariable(name) {
			e.Undeclared = append(e.Undeclared, name)
		}
	}
	return nil
}

// canonical spells a scalar alike whether it came as text, as from the environment, or with its type.
func canonical(value []byte) string { return strings.Trim(string(value), `"`) }

// givenVariables returns the names to which anything gives a value.
func (j *evidenceCollector) givenVariables() map[string]bool {
	given := map[string]bool{}
	for _, name := range j.Inputs.VariableNames() {
		given[name] = true
	}
	for _, name := range tfmodule.NamesInVarFiles(j.progress.Root, j.Inputs.VarFiles, j.files().ReadFile) {
		given[name] = true
	}
	for _, entry := range j.Inputs.Context.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		given[strings.TrimPrefix(name, run.InputPrefix)] = true
	}
	return given
}

// digest hashes values that may be secret. Digests can be compared only within one workspace.
func (j *evidenceCollector) digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", j.WorkspaceID, parts))
	return fmt.Sprintf("%x", sum[:8])
}
