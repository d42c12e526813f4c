package discover

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/terraform/tfmodule"
)

// module is what a directory's configuration files declare, with override files merged in.
type module struct {
	dir   string
	files []string
	// backend is nil if there is no backend or cloud block.
	backend *block
	// variables, calls and readers are by their names. Readers are the data sources that read another state.
	variables, calls, readers map[string]*block
	locals                    arguments
	requiredVersion           string
	// tofuOnly says that Terraform could not run the module, and usesWorkspace that it reads terraform.workspace.
	tofuOnly, usesWorkspace bool
	// notes matter only if the module is run.
	notes []Note
}

type arguments map[string]hcl.Expression

// block is a block of HCL. A backend's workspaces block is flattened into arguments such as workspaces.name.
type block struct {
	kind string
	// where is its file and line.
	where     string
	arguments arguments
}

var (
	moduleSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"},
		{Type: "locals"},
		{Type: "variable", LabelNames: []string{"name"}},
		{Type: "module", LabelNames: []string{"name"}},
		{Type: "data", LabelNames: []string{"type", "name"}},
	}}
	terraformSchema = &hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "required_version"}},
		Blocks: []hcl.BlockHeaderSchema{
			{Type: "cloud"}, {Type: "encryption"}, {Type: "backend", LabelNames: []string{"type"}},
		},
	}
	workspacesSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "workspaces"}}}

	// workspaceUse finds terraform.workspace on a line, before any comment.
	workspaceUse = regexp.MustCompile(`(?m)^(?:[^#/\n]|/[^/\n]|://)*\b(?:terraform|tofu)\.workspace\b`)
)

func (c *checkout) readModule(dir string) {
	// The walk reports a directory that cannot be listed.
	names, _ := tfmodule.ConfigurationFiles(c.absolute(dir), true)
	if len(names) == 0 {
		return
	}
	m := newModule(dir)
	for _, name := range names {
		file := path.Join(dir, name)
		m.files = append(m.files, file)
		if target := c.resolve(file); target != file {
			c.linked[target] = true
		}
		body, problem := c.parse(file)
		if problem != nil {
			m.notes = append(m.notes, *problem)
		}
		m.merge(body)
		m.tofuOnly = m.tofuOnly || strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tofu")
		text := c.text(file)
		m.usesWorkspace = m.usesWorkspace || strings.Contains(text, ".workspace") && workspaceUse.MatchString(text)
	}
	c.modules[dir] = m
}

func newModule(dir string) *module {
	return &module{
		dir: dir, locals: arguments{},
		variables: map[string]*block{}, calls: map[string]*block{}, readers: map[string]*block{},
	}
}

func (m *module) merge(body hcl.Body) {
	content, _, _ := body.PartialContent(moduleSchema) // What is invalid is for the engine to report.
	for _, b := range content.Blocks {
		switch b.Type {
		case "terraform":
			m.mergeSettings(b.Body)
		case "locals":
			maps.Copy(m.locals, argumentsOf(b.Body))
		case "variable":
			mergeBlock(m.variables, b)
		case "module":
			mergeBlock(m.calls, b)
		case "data":
			if b.Labels[0] == "terraform_remote_state" || b.Labels[0] == "tfe_outputs" {
				mergeBlock(m.readers, b)
			}
		}
	}
}

func (m *module) mergeSettings(body hcl.Body) {
	content, _, _ := body.PartialContent(terraformSchema)
	if version := content.Attributes["required_version"]; version != nil {
		m.requiredVersion = constantText(version.Expr)
	}
	for _, b := range content.Blocks {
		if b.Type == "encryption" {
			m.tofuOnly = true
			continue
		}
		m.backend = newBlock(b)
		m.backend.arguments = backendArguments(b.Body)
	}
}

func backendArguments(body hcl.Body) arguments {
	all := argumentsOf(body)
	content, _, _ := body.PartialContent(workspacesSchema)
	for _, inner := range content.Blocks {
		for name, expr := range argumentsOf(inner.Body) {
			all["workspaces."+name] = expr
		}
	}
	return all
}

func newBlock(b *hcl.Block) *block {
	kind := b.Type
	if len(b.Labels) > 0 {
		kind = b.Labels[0]
	}
	where := fmt.Sprintf("%s:%d", b.DefRange.Filename, b.DefRange.Start.Line)
	return &block{kind: kind, where: where, arguments: arguments{}}
}

// mergeBlock follows the rule of override files, which replace only the arguments that they set.
func mergeBlock(into map[string]*block, b *hcl.Block) {
	name := strings.Join(b.Labels, ".")
	if into[name] == nil {
		into[name] = newBlock(b)
	}
	maps.Copy(into[name].arguments, argumentsOf(b.Body))
}

func argumentsOf(body hcl.Body) arguments {
	attributes, _ := body.JustAttributes() // A nested block is an error, beside the attributes.
	all := arguments{}
	for name, attribute := range attributes {
		all[name] = attribute.Expr
	}
	return all
}

func sortedBlocks(blocks map[string]*block) []*block {
	var sorted []*block
	for _, name := range slices.Sorted(maps.Keys(blocks)) {
		sorted = append(sorted, blocks[name])
	}
	return sorted
}

func (m *module) backendKind() string {
	if m.backend == nil {
		return ""
	}
	return m.backend.kind
}

// callee returns the module of the checkout that a source names by a local path, or nil.
func (c *checkout) callee(caller, address string) *module {
	address = strings.ReplaceAll(address, `\`, "/")
	if !strings.HasPrefix(address, "./") && !strings.HasPrefix(address, "../") {
		return nil
	}
	return c.modules[c.resolve(path.Join(caller, address))]
}

// family returns a root, and the local modules that it calls, directly or not.
func (c *checkout) family(root *module) []*module {
	all := []*module{root}
	for i := 0; i < len(all); i++ {
		for _, call := range sortedBlocks(all[i].calls) {
			child := c.callee(all[i].dir, newScope(all[i], nil, "").text(call.arguments["source"]))
			if child != nil && !slices.Contains(all, child) {
				all = append(all, child)
			}
		}
	}
	return all
}

func (c *checkout) usesWorkspace(root *module) bool {
	return slices.ContainsFunc(c.family(root), func(m *module) bool { return m.usesWorkspace })
}
