package manifest

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/core/document"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/filesys"
	"furrow/internal/manifest/node"
	"furrow/internal/opa"
)

// policySetSpec is a PolicySet's spec as it is written. Files become modules.
type policySetSpec struct {
	stage.PolicySet
	Files []string `json:"files,omitempty" doc:"Rego files, or directories of them with any policies.hcl, relative to this document."`
}

// policyReader completes one PolicySet from local files, and compiles it.
type policyReader struct {
	*draft.Draft
	origin draft.Origin
	set    stage.PolicySet
	// shown maps each module that came from a file to the name that messages use. queries has the position of each
	// query that came from a policies.hcl.
	shown   map[string]string
	queries map[int]node.Pos
	failed  bool
}

func readPolicySet(d *draft.Draft, origin draft.Origin) {
	meta, spec := decode[policySetSpec](d, origin)
	p := &policyReader{
		Draft:   d,
		origin:  origin,
		set:     spec.PolicySet,
		shown:   map[string]string{},
		queries: map[int]node.Pos{},
	}
	for i, name := range spec.Files {
		p.readFiles(name, origin.Find("spec", "files", strconv.Itoa(i)))
	}
	if p.failed {
		return
	}
	if p.set.Validate() == nil {
		p.compile()
	}
	d.Add(document.PolicySet, meta, p.set, origin)
}

func (p *policyReader) fail(pos node.Pos, format string, args ...any) {
	p.ErrorAt(pos, format, args...)
	p.failed = true
}

// readFiles takes a file, or all that is below a directory.
func (p *policyReader) readFiles(name string, at *node.Node) {
	root, shown := name, name
	if !filepath.IsAbs(name) {
		root = filepath.Join(p.origin.Dir, name)
		shown = filepath.Join(filepath.Dir(at.File), name)
	}
	root, before := p.FS.Resolve(root), len(p.shown)
	err := fs.WalkDir(filesys.Below(p.FS, root), ".", func(below string, entry fs.DirEntry, err error) error {
		file := filepath.Join(root, below)
		switch rel := relative(root, file); {
		case err != nil:
			return err
		case rel != "" && strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case !entry.IsDir():
			p.readFile(file, path.Join(filepath.ToSlash(name), rel), filepath.Join(shown, rel))
		}
		return nil
	})
	if err != nil {
		p.fail(at.Pos, "%s: %s %v", at.Path(), name, node.Unreadable(err))
	} else if len(p.shown) == before && !p.failed {
		p.fail(at.Pos, "%s: %s adds no Rego; name a .rego file or a directory of them, relative to this document",
			at.Path(), name)
	}
}

func (p *policyReader) readFile(file, module, shown string) {
	base := strings.ToLower(filepath.Base(file))
	isList := base == "policies.hcl"
	if base == "sentinel.hcl" || strings.HasSuffix(base, ".sentinel") {
		p.fail(node.Pos{File: shown}, stage.SentinelRefusal)
	}
	if !isList && (!strings.HasSuffix(base, ".rego") || strings.HasSuffix(base, "_test.rego")) {
		return
	}
	data, err := filesys.ReadFile(p.FS, file)
	text, isText := p.DecodeText(shown, data)
	switch _, twice := p.set.Modules[module]; {
	case err != nil:
		p.fail(node.Pos{File: shown}, "%v", err)
	case !isText:
		p.failed = true
	case twice:
		p.fail(node.Pos{File: shown}, "the set has a module %s already; name it once", module)
	case isList:
		p.readList(shown, []byte(text))
		p.shown[module] = shown
	default:
		if p.set.Modules == nil {
			p.set.Modules = map[string]string{}
		}
		p.set.Modules[module] = text
		p.shown[module] = shown
	}
}

// readList adds the policies of a policies.hcl, which is how HCP Terraform lists those of a repository.
func (p *policyReader) readList(shown string, text []byte) {
	var list struct {
		Policies []struct {
			Name        string    `hcl:"name,label"`
			Query       string    `hcl:"query"`
			QueryRange  hcl.Range `hcl:"query,attr_range"`
			Level       string    `hcl:"enforcement_level,optional"`
			Description string    `hcl:"description,optional"`
		} `hcl:"policy,block"`
	}
	file, problems := hclsyntax.ParseConfig(text, shown, hcl.InitialPos)
	if !problems.HasErrors() {
		problems = gohcl.DecodeBody(file.Body, nil, &list)
	}
	for _, problem := range problems {
		p.fail(node.Pos{
			File: shown,
			Line: ptr.Deref(problem.Subject, hcl.Range{}).Start.Line,
		}, "%s: %s", problem.Summary, problem.Detail)
	}
	if problems.HasErrors() {
		return
	}
	for _, listed := range list.Policies {
		at := node.Pos{File: shown, Line: listed.QueryRange.Start.Line}
		// In this file, unlike in a document, a policy is advisory unless it says otherwise.
		policy := stage.Policy{
			Name:        listed.Name,
			Query:       listed.Query,
			Description: listed.Description,
			Enforcement: cmp.Or(run.Enforcement(listed.Level), run.Advisory),
		}
		for _, problem := range policy.Validate() {
			p.fail(at, "policy %s: %s", listed.Name, problem.Message)
		}
		p.queries[len(p.set.Policies)] = at
		p.set.Policies = append(p.set.Policies, policy)
	}
}

func (p *policyReader) compile() {
	program, problems := opa.Compile(p.set.Modules)
	for _, problem := range problems {
		if shown, ok := p.shown[problem.Module]; ok {
			p.ErrorAt(node.Pos{File: shown, Line: problem.Line}, "%s", problem.Message)
		} else {
			at := p.origin.Find("spec", "modules", problem.Module)
			p.ErrorAt(at.TextPos(max(problem.Line, 1)), "%s: invalid Rego on its line %d: %s",
				at.Path(), problem.Line, problem.Message)
		}
	}
	for i := 0; program != nil && i < len(p.set.Policies); i++ {
		if err := program.CheckQuery(p.set.Policies[i].Query); err != nil {
			at := cmp.Or(p.queries[i], p.origin.Find("spec", "policies", strconv.Itoa(i), "query").Pos)
			p.ErrorAt(at, "policy %s: %v", p.set.Policies[i].Name, err)
		}
	}
}
