package stage

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// Rule is a stored policy set or run task.
type Rule struct {
	ID, Name string
	// Exactly one of these is set.
	PolicySet *PolicySet
	RunTask   *RunTask
	// ProjectIDs keep a project in the scope when it is renamed.
	ProjectIDs []string
	// Managed is nil for a rule that a document declares.
	Managed *Managed
	// StillJudges are the IDs of workspaces whose destroy the rule judges, whatever its scope says.
	StillJudges []string
}

// Subject is what a rule can see of a workspace.
type Subject struct {
	ID, Name, Project, ProjectID string
	Labels                       map[string]string
	Deleting                     bool
}

// Scope returns where the rule applies.
func (r Rule) Scope() Scope {
	if r.PolicySet != nil {
		return r.PolicySet.Scope
	}
	return r.RunTask.Scope
}

func (r Rule) covers(ws Subject) bool {
	if ws.Deleting && slices.Contains(r.StillJudges, ws.ID) {
		return true
	}
	s := r.Scope()
	whole := s.All || slices.Contains(r.ProjectIDs, ws.ProjectID)
	if m := r.Managed; m != nil {
		return !m.Disabled && !slices.Contains(m.ExceptIDs, ws.ID) && (whole || slices.Contains(m.WorkspaceIDs, ws.ID))
	}
	return !slices.Contains(s.Except, ws.Name) && (whole || slices.Contains(s.Workspaces, ws.Name) ||
		slices.Contains(s.Projects, ws.Project) || len(s.Labels) > 0 && workspace.HasLabels(ws.Labels, s.Labels))
}

// For returns what the rules ask of a workspace's runs. The digest leaves scopes out, so that adding one workspace to a
// rule does not outdate the plans of other workspaces.
func For(ws Subject, all []Rule) (rules run.Rules) {
	all = slices.SortedFunc(slices.Values(all), func(a, b Rule) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	type demand struct {
		Stage run.StageName
		Set   *PolicySet
		Task  *RunTask
	}
	var mandatory []demand
	for _, name := range stageNames {
		s := run.Stage{Name: name, Status: run.StagePending}
		for _, r := range all {
			if r.PolicySet != nil && name == run.PostPlan && len(r.PolicySet.Policies) > 0 && r.covers(ws) {
				s.PolicySets = append(s.PolicySets, r.pendingSet())
				if set := *r.PolicySet; slices.ContainsFunc(set.Policies, func(p Policy) bool {
					return p.Level() == run.Mandatory
				}) {
					set.Scope = Scope{}
					mandatory = append(mandatory, demand{Stage: name, Set: &set})
				}
			}
			if task, ok := r.pendingTask(ws, name); ok {
				s.Tasks = append(s.Tasks, task)
				if task.Enforcement == run.Mandatory {
					spec := *r.RunTask
					spec.Scope = Scope{}
					mandatory = append(mandatory, demand{Stage: name, Task: &spec})
				}
			}
		}
		if len(s.PolicySets)+len(s.Tasks) > 0 {
			rules.Stages = append(rules.Stages, s)
		}
	}
	if mandatory != nil {
		encoded, _ := json.Marshal(mandatory) // The rules were stored as JSON.
		rules.Digest = fmt.Sprintf("%.12x", sha256.Sum256(encoded))
	}
	return rules
}

func (r Rule) pendingSet() run.PolicySetResult {
	set := run.PolicySetResult{
		ID:          r.ID,
		Name:        r.Name,
		Description: run.OneLine(r.PolicySet.Description),
		Overridable: r.PolicySet.Overridable,
	}
	for _, p := range r.PolicySet.Policies {
		set.Policies = append(set.Policies, run.PolicyResult{
			Name:        p.Name,
			Description: run.OneLine(p.Description),
			Query:       p.Query,
			Enforcement: p.Level(),
			Status:      run.StagePending,
		})
	}
	return set
}

// pendingTask returns the call that the rule asks for at a stage, if any. An attachment can add to
// what the task's own scope asks, and never take from it.
func (r Rule) pendingTask(ws Subject, at run.StageName) (task run.TaskResult, called bool) {
	if r.RunTask == nil {
		return task, false
	}
	task = run.TaskResult{
		TaskID:  r.ID,
		Name:    r.Name,
		Status:  run.StagePending,
		Timeout: r.RunTask.Timeout.Or(DefaultTaskTimeout),
	}
	if r.covers(ws) && slices.Contains(r.RunTask.At(), at) {
		task.Enforcement = r.RunTask.Level()
	}
	if a := r.Managed.AttachmentTo(ws.ID); a != nil && !r.Managed.Disabled && slices.Contains(a.Stages, at) &&
		task.Enforcement != run.Mandatory {
		task.AttachmentID = a.ID
		task.Enforcement = a.Enforcement
	}
	called = task.Enforcement != ""
	if at == run.PostApply {
		task.Enforcement = run.Advisory
	}
	return task, called
}
