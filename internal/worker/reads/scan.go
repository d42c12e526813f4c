package reads

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/core/readset"
	"furrow/internal/terraform/partial"
	"furrow/internal/worker/providers"
)

// scan reads a job's configuration for what watching cannot show.
type scan struct {
	*findings
	job    Job
	failed bool
	// opened are the files that the job was seen to open.
	opened []string

	// configs has each module's blocks by its place, and modules each call of one.
	configs map[string]*partial.Config
	modules []module

	// expected has the files that the configuration names exactly, with the way to them.
	expected map[string]bool
	// computed has the regions from which it reads files by paths that are not known.
	computed []readset.Listing
	// searched has the directories that the engine lists, for only some names.
	searched []readset.Listing
	// listsAnywhere says that a provider is given a directory that is not known.
	listsAnywhere bool

	templates int
	scripts   []script
}

func newScan(job Job, found *findings, opened []string, failed bool) *scan {
	return &scan{
		findings: found, job: job, failed: failed, opened: opened,
		configs: map[string]*partial.Config{}, expected: map[string]bool{},
	}
}

func (s *scan) run() {
	s.addWayToRoot()
	if s.job.Root == "" {
		return
	}
	s.addFixedFiles()
	s.addEnvironment()
	s.loadModules()
	for _, m := range s.modules {
		for _, block := range m.Blocks {
			s.block(block, block, m.Scope(block))
		}
	}
	s.addScripts()
}

func (s *scan) addWayToRoot() {
	subdir := path.Clean("./" + s.job.Subdir)
	place := s.reach(".", subdir)
	if place == s.job.Root {
		return
	}
	// The subdirectory is missing, or is a pattern.
	s.addFile(place)
	if strings.ContainsAny(subdir, `*?[\`) {
		s.addListing(s.listing(".", globRegion(subdir)))
	}
}

// expect counts a file that is named exactly, whether or not it exists, and returns its place.
func (s *scan) expect(from, name string) string {
	place := s.reach(from, name)
	s.addFile(place)
	s.expected[place] = true
	return place
}

// search counts the files of a directory whose names match a pattern, and any more that might.
func (s *scan) search(dir, pattern string) {
	l := readset.Listing{Dir: dir, Pattern: pattern}
	s.addListing(l)
	s.searched = append(s.searched, l)
	for _, entry := range s.entries(dir) {
		if lists(l, path.Join(dir, entry.Name())) {
			s.expect(dir, entry.Name())
		}
	}
}

// addFixedFiles counts what the engine or Furrow looks for by name.
func (s *scan) addFixedFiles() {
	root := s.job.Root
	// A state file beside the module makes a plan wait.
	named := []string{providers.LockFile, "terraform.tfvars", "terraform.tfvars.json", "terraform.tfstate"}
	for _, name := range slices.Concat(named, s.job.VarFiles, s.job.BackendFiles) {
		s.expect(root, name)
	}
	s.search(root, "*.auto.tfvars")
	s.search(root, "*.auto.tfvars.json")
	s.addSubtree(s.reach(root, "terraform.tfstate.d"))
	s.addSubtree(s.reach(root, "terraform.d"))
	// init loads the tests, to install what they need.
	for _, dir := range []string{root, s.reach(root, "tests")} {
		s.search(dir, "*test.hcl")
		s.search(dir, "*test.json")
	}
	for dir := root; ; dir = path.Dir(dir) {
		if s.exists(s.expect(dir, s.job.Binary.VersionFile())) || dir == "." {
			break
		}
	}
}

var fileOption = regexp.MustCompile(`-var-file[=\s]+["']?([^\s"']+)`)

// addEnvironment counts the paths in the engine's extra options, and the variables whose value is a relative path.
func (s *scan) addEnvironment() {
	for name, value := range s.job.Env {
		switch {
		case strings.HasPrefix(name, "TF_CLI_ARGS"):
			for _, match := range fileOption.FindAllStringSubmatch(value, -1) {
				s.expect(s.job.Root, match[1])
			}
		case isRelativePath(value) && !s.job.IsSecret(name, value):
			s.addPresence(s.reach(s.job.Root, value))
		}
	}
}

func isRelativePath(text string) bool {
	return (strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../")) && !strings.Contains(text, "\n")
}

// block scans a block that is top, or is nested in it.
func (s *scan) block(top, block *partial.Block, scope partial.Scope) {
	for _, call := range scope.Calls(block) {
		s.call(call, nil)
	}
	if isScript(block) {
		s.scripts = append(s.scripts, newScript(block, scope))
	} else if isForProvider(top, block) {
		s.arguments(top, block, scope)
	}
	for _, nested := range block.Blocks {
		s.block(top, nested, scope.Nested(nested))
	}
}
