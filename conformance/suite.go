package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/testenv"
)

const (
	modulePath = "github.com/hashicorp/go-tfe"
	// moduleVersion is the last that has the tests.
	moduleVersion = "v1.109.0"
	fileSuffix    = "_integration_test.go"
)

// groups are the test files that a self-hosted server can answer. The others need site administration,
// GitHub, a registry or Stacks, and are never run.
var groups = []struct {
	name  string
	files []string
}{
	{
		"core",
		[]string{
			"workspace", "run", "run_event", "plan", "apply", "configuration_version", "state_version",
			"state_version_output",
			"variable", "variable_set", "variable_set_variable", "organization", "organization_tags", "projects",
		},
	},
	{"identity", []string{"user", "user_token", "team", "team_member", "team_access", "team_project_access", "team_token",
		"organization_token", "organization_membership"}},
	{"optional", []string{"run_trigger", "comment", "query_runs", "notification_configuration", "policy", "policy_check",
		"agent_pool", "agent_token", "ssh_key", "workspace_resources"}},
}

// test is one top-level test function.
type test struct{ group, file, name string }

// compile returns go-tfe's test binary, which it builds once, and the module's directory.
func compile(ctx context.Context) (binary, dir string, err error) {
	listing, err := exec.CommandContext(ctx, "go", "mod", "download", "-json", modulePath+"@"+moduleVersion).Output()
	var module struct{ Dir string }
	if err != nil || json.Unmarshal(listing, &module) != nil {
		return "", "", fmt.Errorf("download %s: %s", modulePath, listing)
	}
	binary = filepath.Join(testenv.Root(), ".tools", "conformance", "go-tfe-"+moduleVersion+".test")
	if _, err := os.Stat(binary); err == nil {
		return binary, module.Dir, nil
	}
	partial := fmt.Sprintf("%s.%d", binary, os.Getpid())
	build := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-ldflags=-w", "-o", partial, ".")
	build.Dir = module.Dir
	if output, err := build.CombinedOutput(); err != nil {
		return "", "", fmt.Errorf("compile the tests of %s: %s", modulePath, output)
	}
	return binary, module.Dir, os.Rename(partial, binary)
}

// selectTests returns the tests of the groups that match any selector: a group, a file without its suffix,
// or a regular expression that starts with Test.
func selectTests(module string, selectors []string) (chosen []test, err error) {
	var all []test
	function := regexp.MustCompile(`(?m)^func (Test\w+)\(t \*testing\.T\)`)
	for _, group := range groups {
		for _, file := range group.files {
			source, err := os.ReadFile(filepath.Join(module, file+fileSuffix))
			if errors.Is(err, fs.ErrNotExist) {
				// Those of variable sets are named so.
				source, err = os.ReadFile(filepath.Join(module, file+"_test.go"))
			}
			if err != nil {
				return nil, err
			}
			for _, match := range function.FindAllSubmatch(source, -1) {
				all = append(all, test{group.name, file, string(match[1])})
			}
		}
	}
	if len(selectors) == 0 {
		return all, nil
	}
	for _, selector := range selectors {
		pattern, err := regexp.Compile("^(" + selector + ")")
		if err != nil {
			return nil, fmt.Errorf("read the selector %q: %w", selector, err)
		}
		matched := false
		for _, t := range all {
			if selector == t.group || strings.TrimSuffix(selector, fileSuffix) == t.file || pattern.MatchString(t.name) {
				matched = true
				if !slices.Contains(chosen, t) {
					chosen = append(chosen, t)
				}
			}
		}
		if !matched {
			return nil, fmt.Errorf(
				"%q matches no test; give a group, a file such as variable_set, or a pattern such as TestVariablesList",
				selector,
			)
		}
	}
	return chosen, nil
}
