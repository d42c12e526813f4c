package stage

import (
	"maps"
	"slices"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// RunInput is what a policy reads as input.run. It has the shape that HCP Terraform gives it.
type RunInput struct {
	ID           string                   `json:"id"`
	CreatedAt    time.Time                `json:"created_at"`
	CreatedBy    string                   `json:"created_by"`
	Message      string                   `json:"message"`
	CommitSHA    string                   `json:"commit_sha,omitempty"`
	IsDestroy    bool                     `json:"is_destroy"`
	Refresh      bool                     `json:"refresh"`
	RefreshOnly  bool                     `json:"refresh_only"`
	ReplaceAddrs []string                 `json:"replace_addrs,omitempty"`
	TargetAddrs  []string                 `json:"target_addrs,omitempty"`
	Speculative  bool                     `json:"speculative"`
	Variables    map[string]variableInput `json:"variables"`
	Organization Named                    `json:"organization"`
	Project      Named                    `json:"project"`
	Workspace    workspaceInput           `json:"workspace"`
	// Trigger is Furrow's own.
	Trigger run.Trigger `json:"trigger"`
}

// Named is an organization or a project.
type Named struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
}

type variableInput struct {
	Category  string `json:"category"`
	Sensitive bool   `json:"sensitive"`
}

type workspaceInput struct {
	Named
	CreatedAt        time.Time    `json:"created_at"`
	Description      *string      `json:"description"`
	AutoApply        bool         `json:"auto_apply"`
	Tags             []string     `json:"tags"`
	TagBindings      []tagBinding `json:"tag_bindings"`
	WorkingDirectory *string      `json:"working_directory"`
	// VCSRepo is always null.
	VCSRepo *struct{} `json:"vcs_repo"`
}

type tagBinding struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Nullable returns nil for "", where HCP Terraform writes null.
func Nullable(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// NewRunInput describes a run to its policies. It holds no variable's value.
func NewRunInput(r *run.Run, in run.Inputs, ws *workspace.Workspace, org string, project Named) RunInput {
	input := RunInput{
		ID: r.ID, CreatedAt: r.CreatedAt(), CreatedBy: r.Timeline[0].By, Message: r.Comment,
		CommitSHA: r.Revision, Trigger: r.Trigger(),
		IsDestroy: r.Options.Destroy, Refresh: !r.Options.SkipRefresh, RefreshOnly: r.Options.RefreshOnly,
		ReplaceAddrs: r.Options.Replace, TargetAddrs: r.Options.Targets, Speculative: r.Mode == run.Speculative,
		Variables: map[string]variableInput{}, Organization: Named{Name: org}, Project: project,
		Workspace: workspaceInput{
			Named:            Named{ws.ID, ws.Name},
			CreatedAt:        ws.CreatedAt,
			Description:      Nullable(ws.Settings.Description),
			AutoApply:        ws.Settings.AutoApply,
			Tags:             []string{},
			TagBindings:      []tagBinding{},
			WorkingDirectory: Nullable(ws.WorkingDirectory()),
		},
	}
	for name, value := range in.Env {
		input.Variables[name] = variableInput{"env", slices.Contains(in.Secrets, value)}
	}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(in.Vars)), maps.Keys(in.TextVars)) {
		input.Variables[name] = variableInput{"terraform", slices.Contains(in.SecretVars, name)}
	}
	for _, key := range slices.Sorted(maps.Keys(ws.Labels)) {
		if value := ws.Labels[key]; value == "" {
			input.Workspace.Tags = append(input.Workspace.Tags, key)
		} else {
			input.Workspace.TagBindings = append(input.Workspace.TagBindings, tagBinding{key, value})
		}
	}
	return input
}
