package tfmodule

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
)

// Tree is a configuration's files, by clean, slash-separated paths.
type Tree interface {
	// Names lists the files in a directory.
	Names(dir string) []string
	ReadFile(name string) ([]byte, error)
}

const (
	// maxModuleCalls bounds the search of modules that call each other, or fan out without end.
	maxModuleCalls = 10_000
	maxModuleDepth = 50
	// maxMoves is the longest chain of moved blocks that is followed.
	maxMoves = 50
)

var (
	protectionSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "resource", LabelNames: []string{"type", "name"}},
		{Type: "removed"},
		{Type: "moved"},
	}}
	lifecycleSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "lifecycle"}}}
)

// Protections lists what the root module, and the modules that it calls, keep from being destroyed.
// A resource that a moved block renames is listed under its earlier addresses too.
// A module that is neither local nor installed is listed as run.MayProtect.
func Protections(tree Tree, root string, binary engine.Binary) []run.Protection {
	s := scanModules(tree, root, binary)
	return withEarlierAddresses(s.found, s.moves)
}

// Directories returns those of the root module, and of the modules in the tree that it calls, sorted.
func Directories(tree Tree, root string, binary engine.Binary) []string {
	return slices.Sorted(maps.Keys(scanModules(tree, root, binary).modules))
}

func scanModules(tree Tree, root string, binary engine.Binary) *protectionScan {
	s := &protectionScan{
		tree:      tree,
		tofu:      binary != engine.Terraform,
		installed: map[string]string{},
		modules:   map[string]*moduleProtections{},
	}
	var manifest struct{ Modules []installedModule }
	src, err := tree.ReadFile(path.Join(root, ".terraform/modules/modules.json"))
	if err == nil && json.Unmarshal(src, &manifest) == nil {
		for _, m := range manifest.Modules {
			s.installed[m.Key] = path.Join(root, m.Dir)
		}
	}
	s.visit(nil, path.Clean(root))
	return s
}

type protectionScan struct {
	tree Tree
	tofu bool
	// installed has the directory of each module that init installed, by its key.
	installed map[string]string
	// modules are those already read, by directory.
	modules map[string]*moduleProtections
	visits  int

	found []run.Protection
	moves []move
}

type move struct{ from, to string }

// moduleProtections is what one directory declares. Its addresses are relative to the module.
type moduleProtections struct {
	*declarations
	// lifecycles are by the address of their resource.
	lifecycles map[string]lifecycle
	others     []run.Protection
	moves      []move
}

type lifecycle struct{ preventDestroy, destroy hcl.Expression }

// visit reads the module in dir, which the calls with these names lead to.
func (s *protectionScan) visit(calls []string, dir string) {
	s.visits++
	m := s.read(dir)
	for _, p := range m.protections() {
		p.Address = inModule(calls, p.Address)
		s.found = append(s.found, p)
	}
	for _, moved := range m.moves {
		s.moves = append(s.moves, move{inModule(calls, moved.from), inModule(calls, moved.to)})
	}
	for _, name := range slices.Sorted(maps.Keys(m.calls)) {
		call := m.calls[name]
		deeper := append(slices.Clip(calls), name)
		child := s.installed[strings.Join(deeper, ".")]
		if strings.HasPrefix(call.source, "./") || strings.HasPrefix(call.source, "../") {
			child = path.Join(dir, call.source)
		}
		if child == "" || s.visits > maxModuleCalls || len(deeper) > maxModuleDepth {
			s.found = append(s.found, run.Protection{
				Address: inModule(deeper, ""),
				Rule:    run.MayProtect,
				Where:   "the module called at " + place(call.where),
			})
			continue
		}
		s.visit(deeper, child)
	}
}

func inModule(calls []string, address string) string {
	var parts []string
	for _, name := range calls {
		parts = append(parts, "module", name)
	}
	if address != "" {
		parts = append(parts, address)
	}
	return strings.Join(parts, ".")
}

func place(where hcl.Range) string { return fmt.Sprintf("%s:%d", where.Filename, where.Start.Line) }

func (s *protectionScan) read(dir string) *moduleProtections {
	if m, ok := s.modules[dir]; ok {
		return m
	}
	m := &moduleProtections{declarations: newDeclarations(s.tofu), lifecycles: map[string]lifecycle{}}
	s.modules[dir] = m
	for _, f := range loadedFiles(s.tree.Names(dir), s.tofu) {
		name := path.Join(dir, f.name)
		src, err := s.tree.ReadFile(name)
		if err != nil {
			// A dangling link holds nothing.
			continue
		}
		body, err := parse(name, src)
		if err != nil && bytes.Contains(src, []byte("prevent_destroy")) {
			m.others = append(m.others, run.Protection{Rule: run.MayProtect, Where: name})
		}
		if body != nil {
			m.merge(f, body)
			m.mergeProtections(body)
		}
	}
	return m
}

func (m *moduleProtections) mergeProtections(body hcl.Body) {
	for _, block := range blocks(body, protectionSchema) {
		switch block.Type {
		case "resource":
			address := strings.Join(block.Labels, ".")
			m.lifecycles[address] = m.lifecycles[address].merge(block.Body)
		case "removed":
			from := addressIn(block.Body, "from")
			destroy := lifecycle{}.merge(block.Body).destroy
			// Unless the block says which, OpenTofu forgets and Terraform destroys.
			forgets := destroy == nil && m.tofu || destroy != nil && !isTrue(destroy)
			if from != "" && forgets {
				m.others = append(m.others, run.Protection{Address: from, Rule: run.ForgetOnly, Where: place(block.DefRange)})
			}
		case "moved":
			moved := move{addressIn(block.Body, "from"), addressIn(block.Body, "to")}
			if moved.from != "" && moved.to != "" {
				m.moves = append(m.moves, moved)
			}
		}
	}
}

// merge takes the arguments that a block's lifecycle sets, as an override file does.
func (l lifecycle) merge(body hcl.Body) lifecycle {
	for _, block := range blocks(body, lifecycleSchema) {
		if expr := argument(block.Body, "prevent_destroy"); expr != nil {
			l.preventDestroy = expr
		}
		if expr := argument(block.Body, "destroy"); expr != nil {
			l.destroy = expr
		}
	}
	return l
}

func (m *moduleProtections) protections() []run.Protection {
	var all []run.Protection
	for _, address := range slices.Sorted(maps.Keys(m.lifecycles)) {
		add := func(rule run.ProtectionRule, expr hcl.Expression) {
			all = append(all, run.Protection{Address: address, Rule: rule, Where: place(expr.Range())})
		}
		switch l := m.lifecycles[address]; {
		case l.destroy != nil && isFalse(l.destroy):
			add(run.ForgetOnly, l.destroy)
		case l.preventDestroy == nil || isFalse(l.preventDestroy):
		case isTrue(l.preventDestroy):
			add(run.PreventDestroy, l.preventDestroy)
		default:
			add(run.MayProtect, l.preventDestroy)
		}
	}
	return append(all, m.others...)
}

// addressIn returns the address that an argument gives, without instance keys, or "".
func addressIn(body hcl.Body, name string) string {
	expr := argument(body, name)
	if expr == nil {
		return ""
	}
	traversal, _ := hcl.AbsTraversalForExpr(expr) // An invalid address is empty.
	var names []string
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names = append(names, step.Name)
		case hcl.TraverseAttr:
			names = append(names, step.Name)
		}
	}
	return strings.Join(names, ".")
}

// withEarlierAddresses adds the addresses that the protected resources have in a state from before the moves.
func withEarlierAddresses(found []run.Protection, moves []move) []run.Protection {
	seen := map[run.Protection]bool{}
	for _, p := range found {
		seen[p] = true
	}
	fresh := found
	for range maxMoves {
		known := len(found)
		for _, p := range fresh {
			for _, moved := range moves {
				earlier, ok := moved.undo(p)
				if ok && !seen[earlier] && len(found) < maxModuleCalls {
					seen[earlier] = true
					found = append(found, earlier)
				}
			}
		}
		fresh = found[known:]
	}
	return found
}

// undo returns the protection as it applies before the move, if the move bears on it.
func (m move) undo(p run.Protection) (run.Protection, bool) {
	rest, inside := strings.CutPrefix(p.Address, m.to+".")
	switch {
	case inside:
		p.Address = m.from + "." + rest
	case p.Covers(m.to):
		p.Address = m.from
	default:
		return p, false
	}
	return p, true
}
