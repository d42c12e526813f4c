package source

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/lfs"
)

// pullLFS replaces the LFS pointers in the tree and its submodules with their files, or fails and names them.
func (g *git) pullLFS(ctx context.Context) error {
	unused := lfs.ParseUnused(g.env[lfs.UnusedVariable])
	pointers, err := g.neededPointers(unused)
	if err != nil || len(pointers) == 0 {
		return err
	}
	program, ok := g.env.lookPath("git-lfs")
	if !ok {
		return fmt.Errorf("%s, and git-lfs is not on the worker's PATH; install it. %s",
			lfs.Describe(pointers), lfs.UnusedAdvice)
	}
	client := *g.vcsClient
	withLFS := git{vcsClient: &client}
	client.box = client.box.Reading(program)
	client.options = slices.Clone(client.options)
	// git-lfs writes no file unless its filter is set up.
	withLFS.configure("filter.lfs.process=git-lfs filter-process",
		"filter.lfs.smudge=git-lfs smudge -- %f", "filter.lfs.clean=git-lfs clean -- %f")

	failure := "git-lfs leaves a pointer alone unless it is committed, and .gitattributes gives it filter=lfs"
	for _, repository := range g.repositoriesOf(pointers) {
		inside := client
		inside.tree = filepath.Join(g.tree, repository)
		// These flags override lfs.fetchinclude and lfs.fetchexclude, which would leave pointers behind.
		include, exclude := "--include="+includedIn(repository, pointers), "--exclude="+excludedIn(repository, unused)
		if _, err := inside.run(ctx, "lfs", "pull", include, exclude); err != nil {
			failure = err.Error()
		}
	}
	pointers, err = g.neededPointers(unused)
	if err != nil || len(pointers) == 0 {
		return err
	}
	return fmt.Errorf("%s: %s. Push the content with `git lfs push --all`. %s",
		lfs.Describe(pointers), strings.TrimSuffix(failure, "."), lfs.UnusedAdvice)
}

func (g *git) neededPointers(unused lfs.Unused) ([]string, error) {
	files, err := g.files()
	if err != nil {
		return nil, err
	}
	pointers, err := lfs.Find(files)
	return slices.DeleteFunc(pointers, unused.Covers), err
}

// repositoriesOf returns the directories of the repositories that hold the files: "." or submodules.
func (g *git) repositoriesOf(files []string) []string {
	var repositories []string
	for _, file := range files {
		dir := path.Dir(file)
		for ; dir != "."; dir = path.Dir(dir) {
			if _, err := os.Lstat(filepath.Join(g.tree, dir, ".git")); err == nil {
				break
			}
		}
		repositories = append(repositories, dir)
	}
	slices.Sort(repositories)
	return slices.Compact(repositories)
}

// specialInPattern matches what git-lfs may not take literally in a list of patterns.
var specialInPattern = regexp.MustCompile(`[^\w./-]+`)

// includedIn returns patterns for the pointers of the top repository, whose working tree may hold only a commit's
// changes. They may match more. With none, git-lfs pulls everything.
func includedIn(repository string, pointers []string) string {
	if repository != "." || len(pointers) > mostNamedPaths {
		return ""
	}
	var patterns []string
	for _, name := range pointers {
		patterns = append(patterns, "/"+specialInPattern.ReplaceAllString(name, "*"))
	}
	return strings.Join(patterns, ",")
}

// excludedIn returns the unused paths in a repository, as patterns for git-lfs.
func excludedIn(repository string, unused lfs.Unused) string {
	var patterns []string
	for _, name := range unused {
		if inside, ok := strings.CutPrefix(name, repository+"/"); ok || repository == "." {
			patterns = append(patterns, "/"+inside)
		}
	}
	return strings.Join(patterns, ",")
}
