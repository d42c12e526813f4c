package stage

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"furrow/internal/core/run"
)

// Rule is a stored policy set or run task.
type Rule struct {
	ID, Name   string
	Generation int64
	// Exactly one of these is set.
	PolicySet *PolicySet
	RunTask   *RunTask
	// ProjectIDs keep a project in the scope when it is renamed.
	ProjectIDs []string
}

// Scope returns where the rule applies.
func (r Rule) Scope() Scope {
	if r.PolicySet != nil {
		return r.PolicySet.Scope
	}
	return r.RunTask.Scope
}

func (r Rule) mandatory() bool {
	if r.PolicySet != nil {
		return slices.ContainsFunc(r.PolicySet.Policies, func(p Policy) bool { return p.Level() == run.Mandatory })
	}
	return r.RunTask.Level() == run.Mandatory
}

// For returns what the rules ask of a workspace's runs.
func For(ws Subject, all []Rule) (rules run.Rules) {
	covering := slices.DeleteFunc(slices.Clone(all), func(r Rule) bool { return !r.Covers(ws) })
	slices.SortFunc(covering, func(a, b Rule) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	var versions []byte
	for _, r := range covering {
		if r.mandatory() {
			versions = fmt.Appendf(versions, "%s@%d ", r.ID, r.Generation)
		}
	}
	if versions != nil {
		rules.Digest = fmt.Sprintf("%.12x", sha256.Sum256(versions))
	}
	for _, name := range stageNames {
		s := run.Stage{Name: name, Status: run.StagePending}
		for _, r := range covering {
			if r.PolicySet != nil && name == run.PostPlan {
				s.PolicySets = append(s.PolicySets, r.pendingSet())
			} else if r.RunTask != nil && slices.Contains(r.RunTask.At(), name) {
				s.Tasks = append(s.Tasks, r.pendingTask(name))
			}
		}
		if len(s.PolicySets)+len(s.Tasks) > 0 {
			rules.Stages = append(rules.Stages, s)
		}
	}
	return rules
}

func (r Rule) pendingSet() run.PolicySetResult {
	set := run.PolicySetResult{ID: r.ID, Name: r.Name, Description: run.OneLine(r.PolicySet.Description), Overridable: r.PolicySet.Overridable}
	for _, p := range r.PolicySet.Policies {
		set.Policies = append(set.Policies, run.PolicyResult{
			Name: p.Name, Description: run.OneLine(p.Description), Query: p.Query, Enforcement: p.Level(), Status: run.StagePending,
		})
	}
	return set
}

func (r Rule) pendingTask(at run.StageName) run.TaskResult {
	task := run.TaskResult{
		TaskID: r.ID, Name: r.Name, Enforcement: r.RunTask.Level(), Status: run.StagePending,
		Timeout: r.RunTask.Timeout.Or(DefaultTaskTimeout),
	}
	if at == run.PostApply {
		task.Enforcement = run.Advisory
	}
	return task
}
