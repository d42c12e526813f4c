package manifest

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"furrow/internal/core/engine"
	"furrow/internal/core/workspace"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/node"
	"furrow/internal/terraform/tfmodule"
)

// withVarFiles returns the tree with the workspace's variable files, which a monorepo often keeps above its modules.
func (s *sources) withVarFiles(d *draft.Draft, t *tree, spec *workspace.Spec, origin draft.Origin) *tree {
	if t.file != "" {
		return t
	}
	wider := *t
	for i := range spec.VarFiles {
		path := s.varFile(d, t, spec, i, origin)
		if path == "" || wider.holds(path) {
			continue
		}
		wider.files = append(slices.Clip(wider.files), path, resolve(path))
		for _, file := range wider.files {
			for !within(wider.root, file) && wider.root != filepath.Dir(wider.root) {
				wider.root = filepath.Dir(wider.root)
			}
		}
	}
	return &wider
}

// varFile returns the path of one of a workspace's variable files, or "" if it is not a file beside the module.
func (s *sources) varFile(d *draft.Draft, t *tree, spec *workspace.Spec, i int, origin draft.Origin) string {
	name := spec.VarFiles[i]
	if _, inSpec := spec.Files[name]; inSpec || filepath.IsAbs(name) {
		return ""
	}
	path := filepath.Join(t.module, filepath.FromSlash(name))
	if info, err := s.fsys.Stat(path); err != nil || !info.Mode().IsRegular() {
		d.Errorf(origin.Find("spec", "varFiles", strconv.Itoa(i)),
			"%s has no file %s; give its path relative to the root module", spec.Source, name)
		return ""
	}
	return path
}

// inspect reads a local module. It records in the spec the state files that are not uploaded, and warns the user of
// variables that the module does not declare.
func (t *tree) inspect(d *draft.Draft, spec *workspace.Spec, origin draft.Origin) {
	if t.file != "" {
		return
	}
	var declared []string
	// A profile on the server may choose between the engines.
	for _, binary := range []engine.Binary{engine.Terraform, engine.Tofu} {
		root, err := tfmodule.ReadRoot(t.module, binary)
		if err != nil {
			return
		}
		declared = slices.AppendSeq(declared, maps.Keys(root.Types))
		spec.Upload.StateFiles = root.StateFiles(t.module, os.ReadFile)
	}
	warnOfUndeclared(d, spec, origin, declared)
}

func inspectInline(d *draft.Draft, spec *workspace.Spec, origin draft.Origin) {
	if spec.Module != "" {
		warnOfUndeclared(d, spec, origin, tfmodule.DeclaredVariables("main.tf", []byte(spec.Module)))
	}
}

func warnOfUndeclared(d *draft.Draft, spec *workspace.Spec, origin draft.Origin, declared []string) {
	for name, content := range spec.Files {
		if draft.IsConfiguration(name) {
			declared = append(declared, tfmodule.DeclaredVariables(name, []byte(content))...)
		}
	}
	slices.Sort(declared)
	for _, name := range spec.VariableNames() {
		if slices.Contains(declared, name) {
			continue
		}
		field := "vars"
		if _, ok := spec.VarsFrom[name]; ok {
			field = "varsFrom"
		} else if _, ok := spec.TextVars[name]; ok {
			field = "textVars"
		}
		advice := "check the spelling"
		if nearest := node.Nearest(name, declared); nearest != "" {
			advice = "did you mean " + strconv.Quote(nearest) + "?"
		}
		d.Warnf(origin.Find("spec", field, name), "the module declares no variable %s, so this value is not used; %s",
			name, advice)
	}
}
