package workspace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"furrow/internal/core/access"
	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/source"
	"furrow/internal/core/variable"
)

// Spec is what a user declares about a workspace. With neither Source nor Module it is CLI-driven.
type Spec struct {
	// Project is only how a document asks for a project. A stored workspace has ProjectID instead.
	Project string `json:"project,omitempty" doc:"Default: the one that the workspace is in, or else the default project"`

	RenamedFrom string `json:"renamedFrom,omitempty" doc:"The name that the workspace had before. It keeps its state, history, grants and dependents."`

	Source       string  `json:"source,omitempty" doc:"What a module block takes as its source, such as git::URL[//subdir][?ref=], a registry address with ?version=, or ./dir; or an archive at s3://, gs:// or azblob://."`
	SourceSecret string  `json:"sourceSecret,omitempty" doc:"A Secret for a private repository, web server or registry, with the key token, or username and password, or sshKey and knownHosts."`
	Upload       *Upload `json:"upload,omitempty" doc:"The stored copy of a local source. The furrow CLI fills this in."`
	Module       string  `json:"module,omitempty" doc:"The root module's HCL, inline."`
	// Files are added to the root module.
	Files            map[string]string `json:"files,omitempty" doc:"Extra files, by path relative to the root module."`
	Paths            []string          `json:"paths,omitempty" doc:"Globs, relative to the root module, of more files whose change starts a run. Furrow finds what runs read by itself."`
	WorkingDirectory string            `json:"workingDirectory,omitempty" doc:"Where the root module is within what the stock CLI uploads."`
	Engine           engine.Choice     `json:"engine,omitzero"`
	Execution        Execution         `json:"execution,omitempty" doc:"remote (default), or local: the stock CLI plans and applies by itself, and Furrow keeps the state."`
	ShareState       *Sharing          `json:"shareState,omitempty" doc:"Whose runs may read the state with terraform_remote_state. Default: nobody's"`

	Vars     map[string]json.RawMessage `json:"vars,omitempty" doc:"Input variables: any JSON value, with its type kept."`
	VarFiles []string                   `json:"varFiles,omitempty" doc:"Variable files, in HCL or JSON, relative to the root module. Later ones win, and every other variable wins over them."`
	TextVars map[string]string          `json:"textVars,omitempty" doc:"Input variables as text, read by their declared type as -var would."`
	VarsFrom map[string]Ref             `json:"varsFrom,omitempty" doc:"Input variables that come from an output or a Secret."`
	Refs     map[string]Ref             `json:"refs,omitempty" doc:"Values for ${{ refs.NAME }} in the strings of vars, at any depth."`

	DependsOn []string `json:"dependsOn,omitempty"`
	Profiles  []string `json:"profiles,omitempty" doc:"Later profiles win."`
	Pool      string   `json:"pool,omitempty" doc:"The pool whose workers run, fetch and check it. Default: default"`
	Class     string   `json:"class,omitempty" doc:"The folder of the state key; it also selects default profiles. Default: workspace"`
	StateKey  string   `json:"stateKey,omitempty" doc:"The whole key of existing state to adopt."`
	StateID   string   `json:"stateID,omitempty" doc:"The UUID in the key of existing state to adopt."`

	Backend            BackendChoice    `json:"backend,omitempty" enum:"module,profile,hosted" doc:"Whose backend keeps the state. Default: a Profile's, else the module's own, else hosted"`
	BackendConfig      backend.Settings `json:"backendConfig,omitempty" doc:"Settings for the module's backend block, as -backend-config gives them. No secrets."`
	BackendConfigFiles []string         `json:"backendConfigFiles,omitempty" doc:"Files of such settings, relative to the root module. Later ones win, and backendConfig wins over all."`
	TerraformWorkspace string           `json:"terraformWorkspace,omitempty" doc:"The CLI workspace within the backend, and the value of terraform.workspace."`

	Policy   Policy   `json:"policy,omitempty" doc:"full-control (default), apply, create-only or observe."`
	Approval Approval `json:"approval,omitempty" doc:"auto, destructive (default) or manual."`
	Timeout  Duration `json:"timeout,omitempty" doc:"The longest that a plan or an apply may take. Default: 12h"`
	Retry    *Retry   `json:"retry,omitempty"`
	Sync     *Sync    `json:"sync,omitempty"`
	Gateway  *bool    `json:"gateway,omitempty" doc:"false makes plans talk to providers directly, and every check a full plan. Default: true"`
}

// Upload is a local directory that the CLI has stored on the server, or a directory of a followed commit.
type Upload struct {
	Digest     string `json:"digest,omitempty"`
	Repository string `json:"repository,omitempty" doc:"In place of digest: the Repository whose applied commit is the code. Only that Repository sets this."`
	Subdir     string `json:"subdir,omitempty"`
	// StateFiles are never uploaded, but they show that the module has been applied.
	StateFiles []string `json:"stateFiles,omitempty"`
}

// Ref names another workspace's output, or one key of a Secret.
type Ref struct {
	Workspace string `json:"workspace,omitempty"`
	Output    string `json:"output,omitempty"`
	Secret    string `json:"secret,omitempty"`
	Key       string `json:"key,omitempty"`
}

// Retry bounds the retries of transient failures.
type Retry struct {
	MaxAttempts int `json:"maxAttempts,omitempty" doc:"Failures in a row after which a person must step in. Default: no limit, but one for a failed provisioner or other script"`
}

// DefaultClass is the class of a workspace that names none.
const DefaultClass = "workspace"

// RefPlaceholder matches ${{ refs.NAME }}, and captures NAME.
var RefPlaceholder = regexp.MustCompile(`\$\{\{\s*refs\.([A-Za-z0-9_-]+)\s*\}\}`)

// Declared reports whether the spec says where the code comes from.
func (s Spec) Declared() bool { return s.Source != "" || s.Module != "" }

// WithDefaults returns the spec with policy and approval written out, and aliases resolved.
func (s Spec) WithDefaults() Spec {
	s.Policy = cmp.Or(s.Policy.canonical(), FullControl)
	s.Approval = cmp.Or(s.Approval, ApproveDestructive)
	return s
}

// UsesGateway reports whether the workspace's plans may go through the gateway.
func (s Spec) UsesGateway() bool { return s.Gateway == nil || *s.Gateway }

// ClassName returns the workspace's class.
func (s Spec) ClassName() string { return cmp.Or(s.Class, DefaultClass) }

// AllRefs returns every output and Secret that the spec's variables use.
func (s Spec) AllRefs() []Ref {
	return slices.AppendSeq(slices.Collect(maps.Values(s.VarsFrom)), maps.Values(s.Refs))
}

// OutputsUsed returns the sorted names of the upstream's outputs that the spec reads.
func (s Spec) OutputsUsed(upstream string) []string {
	used := map[string]bool{}
	for _, ref := range s.AllRefs() {
		if ref.Workspace == upstream {
			used[ref.Output] = true
		}
	}
	return slices.Sorted(maps.Keys(used))
}

// VariablesFrom returns the sorted names of the variables that use an output of the upstream.
func (s Spec) VariablesFrom(upstream string) []string {
	var names []string
	for name, ref := range s.VarsFrom {
		if ref.Workspace == upstream {
			names = append(names, name)
		}
	}
	for name, value := range s.Vars {
		usesUpstream := func(match [][]byte) bool { return s.Refs[string(match[1])].Workspace == upstream }
		if slices.ContainsFunc(RefPlaceholder.FindAllSubmatch(value, -1), usesUpstream) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// VariableNames returns the sorted names of the variables that the spec gives.
func (s Spec) VariableNames() []string {
	names := slices.Collect(maps.Keys(s.Vars))
	names = slices.AppendSeq(names, maps.Keys(s.TextVars))
	names = slices.AppendSeq(names, maps.Keys(s.VarsFrom))
	slices.Sort(names)
	return names
}

// Upstreams returns the sorted names of the workspaces that must be applied first.
func (s Spec) Upstreams() []string {
	names := slices.Clone(s.DependsOn)
	for _, ref := range s.AllRefs() {
		if ref.Workspace != "" {
			names = append(names, ref.Workspace)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Validate returns everything wrong with the spec that needs no other document to see.
func (s Spec) Validate() (problems fault.Problems) {
	if s.Project != "" {
		problems.Check(access.CheckGroupName(s.Project), "project")
	}
	if s.RenamedFrom != "" {
		problems.Check(ident.CheckName(s.RenamedFrom), "renamedFrom")
	}
	s.validateCode(&problems)
	s.validateVars(&problems)
	s.validateExecution(&problems)
	s.validateBackend(&problems)
	for i, name := range s.DependsOn {
		problems.Check(ident.CheckName(name), "dependsOn", strconv.Itoa(i))
	}
	for i, name := range s.Profiles {
		problems.Check(ident.CheckName(name), "profiles", strconv.Itoa(i))
	}
	if s.Pool != "" {
		problems.Check(ident.CheckName(s.Pool), "pool")
	}
	if s.Class != "" {
		problems.Check(ident.CheckName(s.Class), "class")
	}
	if s.StateID != "" && uuid.Validate(s.StateID) != nil {
		problems.Add(fmt.Sprintf("%q is not a UUID; for any other key use stateKey", s.StateID), "stateID")
	}
	if s.StateID != "" && s.StateKey != "" {
		problems.Add("give stateKey or stateID, not both", "stateID")
	}
	problems.Check(s.Policy.validate(), "policy")
	problems.Check(fault.OneOf(s.Approval, ApproveAuto, ApproveDestructive, ApproveReviewed, ApproveManual), "approval")
	validateRunSettings(&problems, s.Engine, s.Timeout, s.Retry, s.Sync)
	if s.Sync != nil && s.Policy.validate() == nil {
		problems.Check(s.Sync.allowedBy(s.WithDefaults().Policy), "sync", "policy")
	}
	return problems
}

// Warnings returns what is valid in the spec but probably not meant.
func (s Spec) Warnings() (warnings []string) {
	if s.Sync.On() && !s.Sync.Repairs() && s.Sync.Policy != "" && s.Sync.Policy.canonical() != Observe {
		warnings = append(
			warnings,
			fmt.Sprintf("sync.policy %s only reports drift; write exactly `apply` to repair it", s.Sync.Policy),
		)
	}
	address, _ := source.Parse(s.Source) // A bad address is for Validate to report.
	if address.Unencrypted() && address.Checksum == "" {
		warnings = append(warnings,
			"source is fetched without encryption, so anyone on the way can change the code; use https:// or ssh")
	}
	return warnings
}

func (s Spec) validateCode(problems *fault.Problems) {
	var address source.Address
	if s.Source != "" {
		var err error
		address, err = source.Parse(s.Source)
		problems.Check(err, "source")
		if s.Module != "" {
			problems.Add("give source or module, not both", "module")
		}
	}
	if s.SourceSecret != "" {
		problems.Check(ident.CheckName(s.SourceSecret), "sourceSecret")
		if !address.Kind.TakesSecret() {
			problems.Add("only a repository, web server or registry takes a Secret; "+
				"a cloud store uses the worker's identity or a Profile's environment", "sourceSecret")
		}
	}
	if s.Upload != nil {
		problems.Check(CheckSubdir(s.Upload.Subdir), "upload", "subdir")
		if address.Kind != source.Local && !s.RunsFollowedCommit() {
			problems.Add("upload goes with a local source such as ./dir; remove it", "upload")
		}
	}
	s.validatePaths(problems, address)
	problems.Check(CheckSubdir(s.WorkingDirectory), "workingDirectory")
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		if clean := path.Clean(name); !fs.ValidPath(clean) || clean == "." {
			problems.Add("a file's path must stay inside the module", "files", name)
		}
	}
}

func (s Spec) validateVars(problems *fault.Problems) {
	s.validateVarFiles(problems)
	given := map[string]string{}
	declare := func(field string, names []string) {
		for _, name := range names {
			problems.Check(variable.CheckName(name), field, name)
			if other, twice := given[name]; twice {
				problems.Add("this variable is also in "+other+"; keep one", field, name)
			}
			given[name] = field
		}
	}
	declare("vars", slices.Sorted(maps.Keys(s.Vars)))
	declare("textVars", slices.Sorted(maps.Keys(s.TextVars)))
	declare("varsFrom", slices.Sorted(maps.Keys(s.VarsFrom)))
	for _, name := range slices.Sorted(maps.Keys(s.VarsFrom)) {
		problems.Check(s.VarsFrom[name].validate(), "varsFrom", name)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Refs)) {
		problems.Check(s.Refs[name].validate(), "refs", name)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Vars)) {
		for _, match := range RefPlaceholder.FindAllSubmatch(s.Vars[name], -1) {
			if _, ok := s.Refs[string(match[1])]; !ok {
				problems.Add(fmt.Sprintf("refs has no entry %s", match[1]), "vars", name)
			}
		}
	}
}

// maxVarFiles keeps the engine's command line far below what a system allows.
const maxVarFiles = 64

func (s Spec) validateVarFiles(problems *fault.Problems) {
	if len(s.VarFiles) > maxVarFiles {
		problems.Add(fmt.Sprintf("the limit is %d files", maxVarFiles), "varFiles")
	}
	for i, name := range s.VarFiles {
		if path.IsAbs(name) || path.Clean(name) == "." || strings.ContainsAny(name, "\\\x00") {
			problems.Add("give a file's path relative to the root module, with / between its parts, as in env/prod.tfvars",
				"varFiles", strconv.Itoa(i))
		}
	}
}

func (r Ref) validate() error {
	switch {
	case r.Workspace != "" && r.Output != "" && r.Secret == "" && r.Key == "":
		return ident.CheckName(r.Workspace)
	case r.Secret != "" && r.Key != "" && r.Workspace == "" && r.Output == "":
		return ident.CheckName(r.Secret)
	}
	return fault.New(fault.Invalid, "give either workspace and output, or secret and key")
}

// validateRunSettings checks the fields that a Spec and a Profile share.
func validateRunSettings(problems *fault.Problems, choice engine.Choice, timeout Duration, retry *Retry, sync *Sync) {
	problems.Check(engine.Choice{Binary: choice.Binary}.Validate(), "engine", "binary")
	problems.Check(choice.Allow(engine.Supported), "engine", "version")
	problems.Check(timeout.validate(), "timeout")
	if retry != nil && retry.MaxAttempts < 0 {
		problems.Add("give a positive number, or 0 for no limit", "retry", "maxAttempts")
	}
	if sync != nil {
		problems.Nest(sync.validate(), "sync")
	}
}

// CheckSubdir returns an error unless dir is empty or a relative path that stays inside its tree.
func CheckSubdir(dir string) error {
	if !fs.ValidPath(path.Clean(dir)) {
		return fault.New(fault.Invalid, "%q leaves the configuration; give a relative path without '..'", dir)
	}
	return nil
}
