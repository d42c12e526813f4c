package firestartr

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"furrow/internal/core/workspace"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/filesys"
	"furrow/internal/manifest/node"
	"furrow/internal/terraform/tfmodule"
)

// code returns a spec with the claim's source or module.
func (t *Translator) code(tf terraform, block *node.Node, origin draft.Origin, inFile bool) (spec workspace.Spec) {
	d, at := t.draft, block.Get("source")
	switch inline := strings.EqualFold(tf.Source, "inline"); {
	case inline && tf.Module != "":
		spec.Module = tf.Module
	case inline && inFile:
		spec.Module = t.joinModule(origin, at)
	case inline:
		d.Errorf(at,
			"a claim on standard input has no directory to take .tf files from; add module, or apply it from its file")
	case !strings.EqualFold(tf.Source, "remote"):
		d.Errorf(at, "%.64q is unknown; write Inline or Remote", tf.Source)
	case d.Require(block, "module"):
		var err error
		spec.Source, err = translateAddress(tf.Module)
		if err != nil {
			d.Errorf(block.Get("module"), "%v", err)
		}
	}
	return spec
}

// joinModule joins every .tf file beneath the claim's directory, in the order of their paths.
func (t *Translator) joinModule(origin draft.Origin, at *node.Node) string {
	d := t.draft
	var names []string
	err := fs.WalkDir(filesys.Below(d.FS, origin.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && path.Ext(name) == ".tf":
			names = append(names, name)
		}
		return nil
	})
	if err != nil {
		d.Errorf(at, "the claim's directory %v", node.Unreadable(err))
		return ""
	}
	slices.Sort(names)
	var module strings.Builder
	sound := true
	for _, name := range names {
		text, ok := t.readHCL(filepath.Join(origin.Dir, name), filepath.Join(filepath.Dir(origin.Root.File), name))
		sound = sound && ok
		module.WriteString(strings.TrimSuffix(text, "\n") + "\n")
		if module.Len() > node.MaxSize {
			d.Errorf(at, "the .tf files beneath the claim pass the limit of %d MiB; use a Remote source", node.MaxSize>>20)
			return ""
		}
	}
	if !sound {
		return ""
	}
	if strings.TrimSpace(module.String()) == "" {
		d.Errorf(at, "an Inline claim needs code; add module, or put .tf files beside the claim")
	}
	return module.String()
}

func (t *Translator) readHCL(file, name string) (string, bool) {
	data, err := filesys.ReadFile(t.draft.FS, file)
	if err != nil {
		t.draft.ErrorAt(node.Pos{File: name}, "%v", err)
		return "", false
	}
	if err, ok := errors.AsType[*tfmodule.SyntaxError](tfmodule.CheckSyntax(name, data)); ok {
		t.draft.ErrorAt(node.Pos{File: name, Line: err.Line}, "invalid HCL: %s", err.Cause)
		return "", false
	}
	// A byte-order mark is valid only at the start of a file.
	return strings.TrimPrefix(string(data), "\ufeff"), true
}

type file struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
}

func (t *Translator) addFiles(spec *workspace.Spec, p pending) {
	d := t.draft
	spec.Files = map[string]string{}
	for i, f := range p.settings.Files {
		at := p.block.Get("files").Items[i]
		if !d.Require(at, "source", "destination") {
			continue
		}
		destination := path.Clean(f.Destination)
		_, twice := spec.Files[destination]
		data, err := filesys.ReadFile(t.draft.FS, filepath.Join(p.origin.Dir, f.Source))
		switch {
		case !fs.ValidPath(destination) || destination == ".":
			d.Errorf(at.Get("destination"), "Path traversal detected: %s; give a file's path inside the workspace",
				f.Destination)
		case twice:
			d.Errorf(at.Get("destination"), "another file has this destination; keep one")
		case err != nil:
			d.Errorf(at.Get("source"), "%s %v", f.Source, err)
		case !utf8.Valid(data):
			d.Errorf(at.Get("source"), "%s is not UTF-8 text; put binary files in a Remote module", f.Source)
		default:
			spec.Files[destination] = string(data)
			p.origin.Fields["spec.files."+destination] = at.Get("source")
		}
	}
}
