package discover

import (
	"path"
	"regexp"
	"strings"
)

// wrapperFiles are the files of tools that generate a module's backend, variables or code, with those tools' names.
var wrapperFiles = map[string]string{
	"terragrunt.hcl": "Terragrunt", "terragrunt.hcl.json": "Terragrunt", "terragrunt.stack.hcl": "Terragrunt",
	"cdktf.json": "CDK for Terraform", "atmos.yaml": "Atmos", "Terrafile": "Terrafile",
}

// wrapperSource finds a source in a Terragrunt file. Such a file cannot be evaluated without running its commands.
var wrapperSource = regexp.MustCompile(`(?m)^\s*(?:terraform\s*\{\s*)?source\s*=\s*"(.*)"`)

// readWrapper lists a file of another tool, and notes which modules are that tool's to run.
func (c *checkout) readWrapper(name string) {
	base, dir := path.Base(name), path.Dir(name)
	tool := wrapperFiles[base]
	switch {
	case strings.HasSuffix(base, ".tfdeploy.hcl"):
		c.note(name, "Furrow does not run Terraform Stacks. Give each deployment a root module, and a Workspace.")
	case tool == "Terragrunt":
		c.wrapped[dir] = true
		c.note(name, "Terragrunt generates the backend, providers or inputs here, so there is no document. "+
			"Write a Workspace with those that `terragrunt render` shows.")
	case tool != "":
		c.note(name, "%s generates or fetches files that the modules need, and Furrow does not run it. "+
			"Commit those files, or write the documents by hand.", tool)
	}
	// A unit often takes its source from a file that it includes.
	if path.Ext(base) != ".hcl" || strings.HasPrefix(base, ".") || strings.Contains(base, "test.") {
		return
	}
	for _, match := range wrapperSource.FindAllStringSubmatch(c.text(name), -1) {
		address, _, _ := strings.Cut(match[1], "?")
		c.wrappedCalls[c.resolve(path.Join(dir, strings.TrimPrefix(address, "git::")))] = true
		// The way to the top is often a function's result, as in ${get_repo_root()}/modules//vpc.
		if _, below, computed := strings.Cut(address, "}"); computed {
			for _, above := range upwards(dir) {
				c.wrappedCalls[c.resolve(path.Join(above, below))] = true
			}
		}
		c.wrappedCalls[c.resolve(subdirOf(address))] = true
	}
}

// subdirOf returns what follows the // of a remote source, or a path that leads nowhere if there is none.
func subdirOf(address string) string {
	address, _, _ = strings.Cut(address, "?")
	_, subdir, found := strings.Cut(strings.Replace(address, "://", ":", 1), "//")
	if !found {
		return ".."
	}
	return subdir
}
