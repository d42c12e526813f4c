package providers

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/worker/sandbox"
)

// LockFile is the name of a root module's dependency lock file.
const LockFile = ".terraform.lock.hcl"

const (
	// Platform is that of the packages which this worker runs.
	Platform = runtime.GOOS + "_" + runtime.GOARCH
	// maxBrackets keeps the recursive HCL parser far from the end of its stack.
	maxBrackets = 10_000
	maxLockFile = 1 << 20
)

// Locked is one provider of a lock file.
type Locked struct {
	Address string   `hcl:"address,label" json:"address"`
	Version string   `hcl:"version" json:"version"`
	Hashes  []string `hcl:"hashes,optional" json:"hashes"`
	Rest    hcl.Body `hcl:",remain" json:"-"`
}

// slot is where the package lies in a directory of installed providers.
func (l Locked) slot() string { return filepath.Join(l.Address, l.Version, Platform) }

func (l Locked) valid() bool {
	rel := l.Address + "/" + l.Version
	return strings.Count(rel, "/") == 3 && !strings.Contains(l.Version, "/") && path.Clean(rel) == rel &&
		filepath.IsLocal(rel)
}

// ReadLock returns the providers in the lock file of the root module in dir.
// Whatever is invalid is passed over, for the engine to report in its own words.
func ReadLock(dir string) []Locked {
	path := filepath.Join(dir, LockFile)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxLockFile {
		return nil
	}
	src, _ := os.ReadFile(path)
	return parseLock(src)
}

func parseLock(src []byte) []Locked {
	if len(src) > maxLockFile || brackets(src) > maxBrackets {
		return nil
	}
	file, diags := hclsyntax.ParseConfig(src, LockFile, hcl.InitialPos)
	var content struct {
		Providers []Locked `hcl:"provider,block"`
		Rest      hcl.Body `hcl:",remain"`
	}
	if diags.HasErrors() || gohcl.DecodeBody(file.Body, nil, &content).HasErrors() {
		return nil
	}
	return slices.DeleteFunc(content.Providers, func(l Locked) bool { return !l.valid() })
}

func brackets(src []byte) int {
	n := 0
	for _, b := range src {
		if strings.IndexByte("{[(!-?", b) >= 0 {
			n++
		}
	}
	return n
}

// setHashes replaces the hashes of the given providers in a lock file that the engine has just written.
func setHashes(work sandbox.Dir, dir string, providers []Locked) error {
	if len(providers) == 0 {
		return nil
	}
	name := filepath.Join(dir, LockFile)
	src, err := work.ReadFile(name)
	if err != nil {
		return err
	}
	file, diags := hclwrite.ParseConfig(src, name, hcl.InitialPos)
	if diags.HasErrors() {
		return diags
	}
	for _, p := range providers {
		var hashes []cty.Value
		for _, hash := range p.Hashes {
			hashes = append(hashes, cty.StringVal(hash))
		}
		file.Body().FirstMatchingBlock(
			"provider", []string{p.Address},
		).Body().SetAttributeValue("hashes", cty.TupleVal(hashes))
	}
	return work.WriteFile(name, file.Bytes(), 0o644)
}
