package tfmodule

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/core/engine"
	"furrow/internal/core/ptr"
)

// Unseen names, with file and line, the first input of a plan that is not the tree, a variable, the state or a
// provider's answer. It returns "" if there is none. When in doubt, an input is unseen.
//
// root is the root module's directory, absolute or relative to tree, after init and before the plan.
// The cause names files relative to tree, and quotes no value from them.
// downloaded are the addresses of the modules that init fetched. The others were kept, and so cannot move.
func Unseen(tree, root string, binary engine.Binary, downloaded []string) (cause string, err error) {
	if filepath.IsAbs(root) {
		root, err = filepath.Rel(tree, root)
		if err != nil {
			return "", fmt.Errorf("scan module: %w", err)
		}
	}
	confined, err := os.OpenRoot(tree)
	if err != nil {
		return "", fmt.Errorf("scan module: %w", err)
	}
	defer confined.Close()
	s := &scan{tree: confined, root: filepath.Clean(root), tofu: binary != engine.Terraform, downloaded: downloaded,
		modules: map[string]*declarations{}, templates: map[string]bool{}}
	if err := s.run(); err != nil {
		return "", fmt.Errorf("scan module: %w", err)
	}
	if s.cause == "" && s.fileRead != "" && s.fileWriter != "" {
		return s.fileRead + " may read what " + s.fileWriter + " writes during the plan", nil
	}
	return s.cause, nil
}

// scan is the state of one call of Unseen. Its paths are relative to the tree unless said.
type scan struct {
	tree *os.Root
	root string
	tofu bool
	// installed are the modules that init installed, by their key.
	installed  map[string]installedModule
	downloaded []string
	// modules and templates are those already scanned.
	modules   map[string]*declarations
	templates map[string]bool

	cause string
	// fileRead is the first call that reads inside the tree, and fileWriter the first block that may write there.
	fileRead, fileWriter string
}

// installedModule is an entry of modules.json. Dir is relative to the root module.
type installedModule struct{ Key, Source, Version, Dir string }

// ModuleAddress returns the address, as a plan shows it, of the module with a key of modules.json.
func ModuleAddress(key string) string { return "module." + strings.ReplaceAll(key, ".", ".module.") }

func (s *scan) unseen(what string) { s.cause = cmp.Or(s.cause, what) }

func at(what string, where hcl.Range) string {
	return fmt.Sprintf("%s at %s:%d", what, where.Filename, where.Start.Line)
}

func (s *scan) run() error {
	entries, err := fs.ReadDir(s.tree.FS(), s.root)
	if err != nil {
		return fmt.Errorf("list the root module: %w", err)
	}
	for _, e := range entries {
		if strings.HasSuffix(strings.TrimSuffix(e.Name(), ".json"), ".tfvars") {
			s.read(filepath.Join(s.root, e.Name()))
		}
	}
	var manifest struct{ Modules []installedModule }
	name := filepath.Join(s.root, ".terraform", "modules", "modules.json")
	if _, err := s.tree.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		if src, ok := s.read(name); ok && json.Unmarshal(src, &manifest) != nil {
			s.unseen(name + ", which cannot be read")
		}
	}
	s.installed = map[string]installedModule{}
	for _, m := range manifest.Modules {
		s.installed[m.Key] = m
	}
	return s.module("", ".")
}

// read returns a regular file of the tree. It follows links only while they stay inside.
func (s *scan) read(name string) ([]byte, bool) {
	if info, err := s.tree.Stat(name); err == nil && info.Mode().IsRegular() {
		if src, err := s.tree.ReadFile(name); err == nil {
			return src, true
		}
	}
	s.unseen(name + ", which cannot be read inside the tree")
	return nil, false
}

// module scans a module and those that it calls. dir is its path.module, and prefix starts its calls' keys.
func (s *scan) module(prefix, dir string) error {
	d, err := s.moduleFiles(dir)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(d.calls)) {
		call := d.calls[name]
		child, ok := s.installed[prefix+name]
		_, inside := s.locate(child.Dir)
		switch what := at("module."+name, call.where); {
		case !ok:
			s.unseen(what + ", which is not installed")
		case !inside:
			s.unseen(what + ", which is not known to be inside the tree")
		case slices.Contains(s.downloaded, ModuleAddress(child.Key)) && !pinned(child, call.version):
			s.unseen(what + ", which is not pinned to one version or commit")
		}
		if s.cause != "" {
			break
		}
		if err := s.module(prefix+name+".", child.Dir); err != nil {
			return err
		}
	}
	return nil
}

var (
	exactVersion = regexp.MustCompile(`^\s*=?\s*v?\d+(\.\d+)*(-[\w.-]+)?\s*$`)
	fixedContent = regexp.MustCompile(
		`[?&](ref=([0-9a-f]{40}|[0-9a-f]{64}|((refs(/|%2F))?tags(/|%2F))?v?\d+\.\d+\.\d+)|checksum=\w+(:|%3A)[0-9a-f]+)(&|$)`,
	)
)

// pinned says whether the next init would install the same code. No lock file covers modules.
// A tag that names a full release is trusted not to move, as a registry's version is.
func pinned(m installedModule, constraint string) bool {
	if m.Version != "" {
		return exactVersion.MatchString(constraint)
	}
	return strings.HasPrefix(m.Source, "./") || strings.HasPrefix(m.Source, "../") || fixedContent.MatchString(m.Source)
}

func (s *scan) moduleFiles(dir string) (*declarations, error) {
	if d, ok := s.modules[dir]; ok {
		return d, nil
	}
	d := newDeclarations(s.tofu)
	s.modules[dir] = d
	place, inside := s.locate(dir)
	if !inside {
		s.unseen(place + ", which is a link")
		return d, nil
	}
	files, err := configFiles(filepath.Join(s.tree.Name(), place), s.tofu)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		name := filepath.Join(place, f.name)
		src, ok := s.read(name)
		if !ok {
			break
		}
		body, err := parse(name, src)
		if syntax, ok := errors.AsType[*SyntaxError](err); ok {
			s.unseen(fmt.Sprintf("%s at %s:%d", unreadable, name, syntax.Line))
			break
		}
		d.merge(f, body)
		s.blocks(body)
		s.file(name, src, body, dir)
	}
	return d, nil
}

const unreadable = "HCL that cannot be read"

var (
	inputSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"},
		{Type: "check", LabelNames: []string{"name"}},
		{Type: "variable", LabelNames: []string{"name"}},
		{Type: "output", LabelNames: []string{"name"}},
		{Type: "resource", LabelNames: []string{"type", "name"}},
		{Type: "data", LabelNames: []string{"type", "name"}},
		{Type: "ephemeral", LabelNames: []string{"type", "name"}},
	}}
	// readOnlyProviders have no data source that writes a file, except local_command. Any other provider's might.
	readOnlyProviders = []string{
		"aws", "awscc", "azapi", "azuread", "azurerm", "cloudflare", "cloudinit", "dns", "github", "gitlab",
		"google", "http", "kubernetes", "local", "null", "tfe", "tls", "vault",
	}
	// activeProviders have resources that run a program or build a file when they are refreshed or planned.
	activeProviders = []string{"archive", "docker", "external", "helm", "ko", "packer", "shell", "toolbox"}
)

// blocks finds the blocks whose mere presence gives the plan an unseen input.
func (s *scan) blocks(body hcl.Body) {
	content, _, diags := body.PartialContent(inputSchema)
	if diags.HasErrors() {
		s.unreadable(diags, body.MissingItemRange())
	}
	for _, block := range content.Blocks {
		address := strings.Join(block.Labels, ".")
		provider, _, _ := strings.Cut(address, "_")
		provider, _, _ = strings.Cut(provider, ".")
		switch block.Type {
		case "terraform":
			// The encryption key can be revoked, while a trace would go on holding the state's values without that key.
			for _, encryption := range blocks(block.Body, encryptionSchema) {
				s.unseen(at("state encryption", encryption.DefRange))
			}
		case "check":
			s.blocks(block.Body)
		case "variable", "output":
			if expr := argument(block.Body, "ephemeral"); expr != nil && !isFalse(expr) {
				s.unseen(at("ephemeral "+block.Type+" "+address, block.DefRange))
			}
		case "ephemeral":
			s.unseen(at("ephemeral."+address, block.DefRange))
		case "resource":
			if slices.Contains(activeProviders, provider) {
				s.fileWriter = cmp.Or(s.fileWriter, at(address, block.DefRange))
			}
		case "data":
			if provider == "terraform" {
				s.unseen(at("data."+address, block.DefRange))
			} else if !slices.Contains(readOnlyProviders, provider) || block.Labels[0] == "local_command" {
				s.fileWriter = cmp.Or(s.fileWriter, at("data."+address, block.DefRange))
			}
		}
	}
}

func (s *scan) unreadable(diags hcl.Diagnostics, fallback hcl.Range) {
	s.unseen(at(unreadable, ptr.Deref(diags[0].Subject, fallback)))
}
