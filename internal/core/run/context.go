package run

import "strings"

// Context is what a run is told about itself, under the names that HCP Terraform uses.
// A check or repair has that of the apply which it repeats, so a run's ID in a tag is no drift.
type Context struct {
	RunID         string `json:"runID"`
	Organization  string `json:"organization"`
	ProjectID     string `json:"projectID"`
	ProjectName   string `json:"projectName"`
	WorkspaceID   string `json:"workspaceID"`
	WorkspaceName string `json:"workspaceName"`
	// Commit is set for a source in git, and with it Branch or Tag if the source follows one.
	Commit string `json:"commit,omitempty"`
	Branch string `json:"branch,omitempty"`
	Tag    string `json:"tag,omitempty"`
}

// AtCommit returns the part of a context that describes code from git. ref is a full name, such as refs/heads/main, or
// empty.
func AtCommit(commit, ref string) Context {
	c := Context{Commit: commit}
	if branch, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
		c.Branch = branch
	}
	if tag, ok := strings.CutPrefix(ref, "refs/tags/"); ok {
		c.Tag = tag
	}
	return c
}

type contextVariable struct{ name, value string }

func (c Context) variables() []contextVariable {
	return []contextVariable{
		{"TFC_RUN_ID", c.RunID},
		{"TFC_PROJECT_ID", c.ProjectID},
		{"TFC_PROJECT_NAME", c.ProjectName},
		{"TFC_WORKSPACE_ID", c.WorkspaceID},
		{"TFC_WORKSPACE_NAME", c.WorkspaceName},
		{"TFC_WORKSPACE_SLUG", c.Organization + "/" + c.WorkspaceName},
		{"TFC_CONFIGURATION_VERSION_GIT_COMMIT_SHA", c.Commit},
		{"TFC_CONFIGURATION_VERSION_GIT_BRANCH", c.Branch},
		{"TFC_CONFIGURATION_VERSION_GIT_TAG", c.Tag},
	}
}

// Environ gives each value as an environment variable, and as an input variable of the same name.
// One that does not apply is left out, so that the module's default holds.
func (c Context) Environ() []string {
	if c == (Context{}) {
		return nil
	}
	var environ []string
	for _, v := range c.variables() {
		if v.value != "" {
			environ = append(environ, v.name+"="+v.value, InputPrefix+v.name+"="+v.value)
		}
	}
	return environ
}

// InputPrefix begins the name of an environment variable that sets an input variable.
const InputPrefix = "TF_VAR_"

// IsContextVariable reports whether Environ may set the environment variable.
func IsContextVariable(name string) bool {
	name = strings.TrimPrefix(name, InputPrefix)
	for _, v := range (Context{}).variables() {
		if v.name == name {
			return true
		}
	}
	return false
}
