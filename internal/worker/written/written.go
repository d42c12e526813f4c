// Package written keeps the files that an apply leaves in its tree, so that the next plan finds them as it would in
// a plain checkout. They may be private keys.
//
// The archive is a tar.gz with exact modes and times. Its paths start at the root module, and may begin with "..",
// since that is how the state names such files: they stay in place when the root module moves within its source.
package written

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Limits bound what is kept for one workspace.
type Limits struct {
	Bytes   int64
	Entries int
}

// DefaultLimits are those that the manual states.
var DefaultLimits = Limits{Bytes: 128 << 20, Entries: 10_000}

// modulesDir is where init puts the modules that it downloads, relative to the root module.
const modulesDir = ".terraform/modules"

// engineFile matches state, and the files that would change what the engine is told without a commit.
var engineFile = regexp.MustCompile(
	`\.(tf|tofu|tfvars)(\.json)?$|\.tfstate(\..*)?$|^\.terraform(\.lock\.hcl)?$`,
)

// inModules splits a path from the root module into the directory of a downloaded module, and the rest.
func inModules(name string) (dir, rest string, ok bool) {
	below, ok := strings.CutPrefix(name, modulesDir+"/")
	first, rest, _ := strings.Cut(below, "/")
	return path.Join(modulesDir, first), rest, ok
}

// keepable reports whether a path from the root module may be kept.
func keepable(name string) bool {
	if _, rest, ok := inModules(name); ok {
		first, _, _ := strings.Cut(rest, "/")
		// The repository that a module was cloned from may hold credentials.
		if rest == "" || first == ".git" || first == ".hg" {
			return false
		}
		name = rest
	}
	return !slices.ContainsFunc(strings.Split(name, "/"), engineFile.MatchString)
}

// leadsToModules reports whether a directory that is not kept itself may have a module's written files below it.
func leadsToModules(name string) bool {
	_, rest, ok := inModules(name)
	return name == path.Dir(modulesDir) || name == modulesDir || ok && rest == ""
}
