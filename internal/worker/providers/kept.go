package providers

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
)

func registryOf(binary engine.Binary) string { return binary.Registry() + "/" }

// shortName leaves out a default registry, so that a provider has the same name under both engines.
func shortName(address string) string {
	address = strings.TrimPrefix(address, registryOf(engine.Terraform))
	return strings.TrimPrefix(address, registryOf(engine.Tofu))
}

// KeptLock is a lock file that holds providers where an earlier run had them. The lock file that came with the
// code wins for each provider that it lists.
type KeptLock struct {
	committed []byte
	// earlier has the entries that are taken from the earlier run.
	earlier *hclwrite.File
}

// KeepLock returns the lock for a run of the engine, or nil if the earlier run adds nothing to the committed file.
func KeepLock(committed []byte, earlier run.Resolved, now engine.Choice) *KeptLock {
	entries := parseLock([]byte(earlier.LockFile))
	if len(entries) == 0 {
		return nil
	}
	file, diags := hclwrite.ParseConfig([]byte(earlier.LockFile), LockFile, hcl.InitialPos)
	if diags.HasErrors() {
		return nil
	}
	k := &KeptLock{committed: committed, earlier: file}
	for _, l := range entries {
		// The other engine's registry has other builds of the same versions, so only the version carries over.
		twin := registryOf(now.Binary) + shortName(l.Address)
		switched := earlier.Engine != now.Binary && strings.HasPrefix(l.Address, registryOf(earlier.Engine))
		if switched && !k.Holds(twin) {
			file.Body().AppendNewBlock("provider", []string{twin}).Body().SetAttributeValue("version", cty.StringVal(l.Version))
		}
	}
	for _, l := range parseLock(committed) {
		k.remove(func(address string) bool { return address == l.Address })
		if now.Has(engine.ReadsTerraformLocks) && strings.HasPrefix(l.Address, registryOf(engine.Terraform)+"hashicorp/") {
			k.remove(func(address string) bool { return address == registryOf(engine.Tofu)+shortName(l.Address) })
		}
	}
	if len(file.Body().Blocks()) == 0 {
		return nil
	}
	return k
}

// Holds reports whether the provider's entry is one from the earlier run.
func (k *KeptLock) Holds(address string) bool {
	return k.earlier.Body().FirstMatchingBlock("provider", []string{address}) != nil
}

// remove drops the earlier run's entries that match, and returns their addresses.
func (k *KeptLock) remove(matches func(address string) bool) (removed []string) {
	for _, block := range k.earlier.Body().Blocks() {
		if labels := block.Labels(); len(labels) == 1 && matches(labels[0]) {
			k.earlier.Body().RemoveBlock(block)
			removed = append(removed, labels[0])
		}
	}
	return removed
}

// Bytes returns the lock file to give to init.
func (k *KeptLock) Bytes() []byte {
	if len(k.committed) == 0 {
		return k.earlier.Bytes()
	}
	return slices.Concat(k.committed, []byte("\n"), k.earlier.Bytes())
}

var (
	ruledOut = regexp.MustCompile(`locked provider (\S+) \S+ does not match configured version constraint`)
	// withdrawn names the provider without the engine's default registry.
	withdrawn = regexp.MustCompile(`provider (\S+): the previously-selected version \S+ is no longer available`)
)

// Release drops the earlier run's entries for the providers that a failed init says it must choose again,
// and returns their addresses. The engine is left to judge this, since only it knows every module's constraints.
func (k *KeptLock) Release(output [][]byte) []string {
	words := unwrap(output)
	var names []string
	for _, match := range ruledOut.FindAllSubmatch(words, -1) {
		names = append(names, shortName(string(match[1])))
	}
	for _, match := range withdrawn.FindAllSubmatch(words, -1) {
		// A version that only carried over from the other engine's registry may never have been in this one.
		if name := shortName(string(match[1])); k.carriedOver(name) {
			names = append(names, name)
		}
	}
	return k.remove(func(address string) bool { return slices.Contains(names, shortName(address)) })
}

func (k *KeptLock) carriedOver(name string) bool {
	return slices.ContainsFunc(parseLock(k.earlier.Bytes()), func(l Locked) bool {
		return shortName(l.Address) == name && len(l.Hashes) == 0
	})
}

// Blames reports whether a failed init's output names a provider whose entry is from the earlier run.
func (k *KeptLock) Blames(output [][]byte) bool {
	words := unwrap(output)
	_, failure, _ := bytes.Cut(words, []byte("Error: "))
	return slices.ContainsFunc(parseLock(k.earlier.Bytes()), func(l Locked) bool {
		return bytes.Contains(failure, []byte(shortName(l.Address)))
	})
}

// unwrap joins the lines that the engine has wrapped.
func unwrap(output [][]byte) []byte {
	return bytes.Join(bytes.Fields(bytes.Join(output, []byte(" "))), []byte(" "))
}

// Unlink removes what Link has put in place for the providers, so that init finds none of their old versions.
func (in *Install) Unlink(addresses []string) error {
	for _, l := range ReadLock(in.Dir) {
		if !slices.Contains(addresses, l.Address) {
			continue
		}
		if err := in.Work.RemoveAll(l.installed(in.Dir)); err != nil {
			return err
		}
	}
	return nil
}

// VersionChanges names the providers that have another version in the lock file than in the earlier run's.
func VersionChanges(earlier run.Resolved, lock []byte) []run.VersionChange {
	before := parseLock([]byte(earlier.LockFile))
	var changes []run.VersionChange
	for _, l := range parseLock(lock) {
		i := slices.IndexFunc(before, func(b Locked) bool { return b.Address == l.Address })
		if i < 0 {
			i = slices.IndexFunc(before, func(b Locked) bool { return shortName(b.Address) == shortName(l.Address) })
		}
		if i >= 0 && before[i].Version != l.Version {
			changes = append(changes, run.VersionChange{
				Kind: run.ProviderDependency, Name: l.Address, From: before[i].Version, To: l.Version,
			})
		}
	}
	return changes
}
