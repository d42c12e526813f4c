package providers

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/terraform/tfmodule"
)

// Needs is all that a configuration tells init. Editing a resource's arguments does not change it.
type Needs struct {
	// Text may hold secrets. It is only for comparing.
	Text []byte
	// Modules says that there may be modules to install.
	Modules bool

	sources [][]byte
}

var (
	configFile   = regexp.MustCompile(`^[^.].*\.(tf|tofu)(\.json)?$`)
	overrideFile = regexp.MustCompile(`(^|_)override\.`)
	// Tests and queries can need providers and modules too.
	otherFile = regexp.MustCompile(`\.(tftest|tofutest|tfmock|tfquery)\.(hcl|json)$`)
)

// ReadNeeds reads the root module in dir, and the modules that have been installed for it.
func ReadNeeds(dir string) (Needs, error) {
	var manifest struct {
		Modules []struct{ Key, Source, Version, Dir string }
	}
	data, err := os.ReadFile(filepath.Join(dir, ".terraform", "modules", "modules.json"))
	if err == nil {
		err = json.Unmarshal(data, &manifest)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Needs{}, fmt.Errorf("read the manifest of modules: %w", err)
	}
	var n Needs
	dirs, facts := []string{".", "tests"}, []string{}
	for _, m := range manifest.Modules {
		if m.Key != "" {
			dirs = append(dirs, m.Dir)
			facts = append(facts, fmt.Sprintf("%q", m))
		}
	}
	slices.Sort(dirs)
	for _, module := range slices.Compact(dirs) {
		path := module
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, module)
		}
		found, err := n.readDir(path)
		if err != nil {
			return Needs{}, err
		}
		for _, fact := range found {
			facts = append(facts, fmt.Sprintf("%q %q", module, fact))
		}
	}
	slices.Sort(facts)
	n.Text = []byte(strings.Join(slices.Compact(facts), "\n"))
	return n, nil
}

func (n *Needs) readDir(dir string) (facts []string, err error) {
	entries, _ := os.ReadDir(dir) // A missing module gives another Text, so it cannot match.
	var whole []string
	exact := false
	for _, e := range entries {
		name, path := e.Name(), filepath.Join(dir, e.Name())
		config := configFile.MatchString(name)
		if info, err := os.Stat(path); !config && !otherFile.MatchString(name) || err != nil || !info.Mode().IsRegular() {
			continue
		}
		src, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		n.sources = append(n.sources, src)
		// A file's name decides whether it is read, and in which order.
		facts = append(facts, name)
		whole = append(whole, name+"\n"+string(src))
		if !config || strings.HasSuffix(name, ".json") {
			n.Modules = n.Modules || !config || bytes.Contains(src, []byte("module")) || bytes.Contains(src, []byte(`\u`))
			facts = append(facts, whole[len(whole)-1])
			exact = exact || overrideFile.MatchString(name)
			continue
		}
		if err := tfmodule.CheckSyntax(name, src); err != nil {
			return nil, err
		}
		file, _ := hclsyntax.ParseConfig(src, name, hcl.InitialPos)
		for _, block := range file.Body.(*hclsyntax.Body).Blocks {
			n.Modules = n.Modules || block.Type == "module"
			// An override can change the provider of one resource, so every resource's name matters.
			exact = exact || overrideFile.MatchString(name) && block.Type != "terraform"
			if need := blockNeed(block, src); need != "" {
				facts = append(facts, name+"\n"+need)
			}
		}
	}
	if exact {
		return whole, nil
	}
	return facts, nil
}

// blockNeed returns the part of a block that matters to init: all of it, unless less is known to do.
func blockNeed(block *hclsyntax.Block, src []byte) string {
	with := func(subject string, arguments ...string) string {
		for _, name := range arguments {
			if a, ok := block.Body.Attributes[name]; ok {
				subject += "\n" + string(a.SrcRange.SliceBytes(src))
			}
		}
		return subject
	}
	switch kind := block.Type; {
	case kind == "variable" || kind == "locals" || kind == "output" || kind == "moved":
		return ""
	case (kind == "resource" || kind == "data" || kind == "ephemeral") && len(block.Labels) == 2:
		implied, _, _ := strings.Cut(block.Labels[0], "_")
		return with("resource "+implied, "provider")
	case (kind == "provider" || kind == "module") && len(block.Labels) == 1:
		return with(kind+" "+block.Labels[0], "source", "version", "alias", "providers")
	}
	return string(block.Range().SliceBytes(src))
}

var stateProvider = regexp.MustCompile(`provider\[\\"([^"\\]+)\\"\]`)

// Covers reports whether the lock file in dir has every provider that a state names.
// If not, init would install more than the configuration asks for.
func Covers(dir string, state []byte) bool {
	locked := []string{builtin}
	for _, l := range ReadLock(dir) {
		locked = append(locked, l.Address)
	}
	return !slices.ContainsFunc(stateProvider.FindAllSubmatch(state, -1), func(m [][]byte) bool {
		return !slices.Contains(locked, string(m[1]))
	})
}
