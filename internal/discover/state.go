package discover

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/core/backend"
	"furrow/internal/core/workspace"
)

const (
	localStateFile  = "terraform.tfstate"
	localWorkspaces = "terraform.tfstate.d"
	localScheme     = "file:"
)

// locatingArguments are the arguments of backends that say where a state is.
var locatingArguments = []string{
	"bucket", "key", "prefix", "workspace_key_prefix", "storage_account_name", "container_name", "address", "conn_str",
	"schema_name", "path", "secret_suffix", "organization",
}

// backendSettings are the arguments of a backend, of which some may be unknown.
type backendSettings map[string]cty.Value

func (s backendSettings) texts() map[string]string {
	texts := map[string]string{}
	for name, value := range s {
		if text, ok := textOf(value); ok {
			texts[name] = text
		}
	}
	return texts
}

// isRemote reports whether a kind of backend keeps state in HCP Terraform, or in a server like it.
func isRemote(kind string) bool { return kind == "cloud" || kind == "remote" }

// backendSettings returns what init would make of a root's block in an environment. Empty arguments are left out,
// since people write them to mark what the pipeline fills in.
func (c *checkout) backendSettings(root *module, env environment) backendSettings {
	settings := backendSettings{}
	if root.backend == nil {
		return settings
	}
	// OpenTofu allows variables and local values here.
	s := newScope(root, c.variables(root, env), env.cliWorkspace)
	for name, expr := range root.backend.arguments {
		settings[name] = s.value(expr)
	}
	for _, f := range env.backendFiles {
		maps.Copy(settings, f.values)
	}
	if env.project != nil {
		for name, text := range env.project.backendConfig {
			settings[name] = cty.StringVal(text)
		}
	}
	maps.DeleteFunc(settings, func(name string, value cty.Value) bool {
		return value.IsNull() || name != "workspace_key_prefix" && value.RawEquals(cty.StringVal(""))
	})
	return settings
}

// locationOf names a state in the same way for the root that writes it, and for those that read it. The name holds
// no credential. It is "" if the settings are not enough. A local state's path begins at dir.
func locationOf(kind string, settings backendSettings, cliWorkspace, dir string) string {
	texts := settings.texts()
	for _, name := range locatingArguments {
		if _, known := texts[name]; !known && settings[name] != cty.NilVal {
			return ""
		}
	}
	named := cmp.Or(cliWorkspace, backend.DefaultWorkspace) != backend.DefaultWorkspace
	switch {
	case (kind == "" || kind == "local") && named:
		return localScheme + path.Join(dir, cmp.Or(texts["workspace_dir"], localWorkspaces), cliWorkspace, localStateFile)
	case kind == "" || kind == "local":
		return localScheme + path.Join(dir, cmp.Or(texts["path"], localStateFile))
	case isRemote(kind):
		name := texts["workspaces.name"]
		if name == "" && named {
			name = texts["workspaces.prefix"] + cliWorkspace
		}
		return remoteLocation(texts["organization"], name)
	case len(backend.Missing(kind, slices.Collect(maps.Keys(texts)), nil)) > 0:
		return ""
	}
	config, _ := json.Marshal(texts) // A map of strings always encodes.
	target, err := backend.Recorded(kind, config, cliWorkspace, nil)
	if err != nil {
		return ""
	}
	return target.Location
}

// remoteLocation leaves the host out, since tfe_outputs has it from its provider.
func remoteLocation(organization, name string) string {
	if name == "" {
		return ""
	}
	return "remote:" + strings.ToLower(organization+"/"+name)
}

func (w *Workspace) stateDeclaredAt() string {
	if w.root.backend == nil {
		return w.root.dir
	}
	return w.root.backend.where
}

// placeState works out where a workspace's state is, and says what a person must do about it.
func (c *checkout) placeState(w *Workspace) {
	kind, settings := w.root.backendKind(), c.backendSettings(w.root, w.env)
	w.place = locationOf(kind, settings, w.env.cliWorkspace, w.root.dir)
	switch {
	case backend.IsOwn(kind):
		c.useOwnBackend(w, settings)
	case isRemote(kind):
		c.moveRemoteState(w, settings.texts())
	default:
		c.moveLocalState(w)
	}
}

func (c *checkout) useOwnBackend(w *Workspace, settings backendSettings) {
	b := w.root.backend
	// Written out, so that a Profile's backend can never take its place.
	w.Spec.Backend = workspace.ModuleBackend
	w.Spec.BackendConfigFiles = pathsFrom(w.root.dir, w.env.backendFiles)
	if w.place != "" {
		w.Remarks = append(w.Remarks, "State: "+w.place)
	}
	if missing := backend.Missing(b.kind, slices.Collect(maps.Keys(settings)), nil); len(missing) > 0 {
		w.note(b.where, "The %s backend lacks %s, so plans fail until spec.backendConfig has what your pipeline gives "+
			"to init. No two workspaces may get the same state.", b.kind, strings.Join(missing, " and "))
	}
	if w.env.cliWorkspace != "" && w.env.project == nil && w.env.varFiles != nil && !c.expectsCLIWorkspaces(w.root) {
		w.note(b.where, "The environments have one backend, so each is taken to be the CLI workspace of its name. "+
			"If your pipeline gives init a key for each, put that in spec.backendConfig, and remove spec.terraformWorkspace.")
	}
}

func (c *checkout) moveRemoteState(w *Workspace, settings map[string]string) {
	b := w.root.backend
	name := settings["workspaces.name"]
	short := cmp.Or(w.env.cliWorkspace, w.env.name)
	switch prefix := settings["workspaces.prefix"]; {
	case name == "" && prefix != "" && short != "":
		name = prefix + short
	case name == "" && w.env.cliWorkspace != "":
		name = w.env.cliWorkspace
	}
	w.place = remoteLocation(settings["organization"], name)
	// With its old name, the block and those who read the state need only a new hostname.
	w.env.chosenName = cmp.Or(w.env.chosenName, name)
	if name == "" {
		w.usualPlace = remoteLocation(settings["organization"], strings.TrimSuffix(path.Base(w.root.dir)+"-"+short, "-"))
		w.note(b.where, "The block does not name its workspaces. Check that there is a document for each one that it "+
			"selects, and that spec.terraformWorkspace has its old name if the module uses terraform.workspace.")
	} else if c.usesWorkspace(w.root) {
		w.Spec.TerraformWorkspace = name
	}
	w.note(b.where, "The state is at %s, with any variables and credentials that are stored there, and Furrow will "+
		"host it. Run `terraform state pull > old.tfstate`, and then `furrow state adopt NAME old.tfstate`.",
		cmp.Or(settings["hostname"], "HCP Terraform"))
}

func (c *checkout) moveLocalState(w *Workspace) {
	if w.Spec.TerraformWorkspace == "" && c.usesWorkspace(w.root) {
		// With hosted state, terraform.workspace would be the workspace's own name.
		w.Spec.TerraformWorkspace = backend.DefaultWorkspace
	}
	file := strings.TrimPrefix(w.place, localScheme)
	if w.place != "" && c.exists(file) {
		w.note(file, "This state is a local file, and Furrow will host it. Run `furrow state adopt NAME %s`.", file)
		return
	}
	w.note(w.stateDeclaredAt(), "No module calls this one, but it has no backend, and no state here. If it has been "+
		"applied, give its state to `furrow state adopt NAME FILE`. If it is an unused shared module, delete its document.")
}
