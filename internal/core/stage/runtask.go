package stage

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/notify"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// DefaultTaskTimeout is how long a task may be silent, as in HCP Terraform.
const DefaultTaskTimeout = 10 * time.Minute

// RunTask is a RunTask document's spec.
type RunTask struct {
	Description string               `json:"description,omitempty"`
	URL         string               `json:"url,omitempty" doc:"Read back without its path and query, which may be secret."`
	URLFrom     *workspace.SecretKey `json:"urlFrom,omitempty" doc:"The URL, from a Secret."`
	HMACKey     *workspace.SecretKey `json:"hmacKey,omitempty" doc:"The key that signs each request, from a Secret."`
	Scope       Scope                `json:"scope"`
	Stages      []run.StageName      `json:"stages,omitempty" doc:"Default: post_plan"`
	Enforcement run.Enforcement      `json:"enforcement,omitempty" doc:"mandatory (default) or advisory."`
	Timeout     workspace.Duration   `json:"timeout,omitempty" doc:"How long the task may be silent. Default: 10m"`
}

var stageNames = []run.StageName{run.PrePlan, run.PostPlan, run.PreApply, run.PostApply}

// Validate returns everything wrong with the spec.
func (t RunTask) Validate() (problems fault.Problems) {
	if (t.URL == "") == (t.URLFrom == nil) {
		problems.Add("give exactly one of url and urlFrom", "url")
	} else if t.URL != "" {
		problems.Check(notify.CheckURL(t.URL), "url")
	} else {
		problems.Check(t.URLFrom.Validate(), "urlFrom")
	}
	if t.HMACKey != nil {
		problems.Check(t.HMACKey.Validate(), "hmacKey")
	}
	problems.Nest(t.Scope.Validate(), "scope")
	for i, name := range t.Stages {
		problems.Check(fault.OneOf(cmp.Or(name, "none"), stageNames...), "stages", strconv.Itoa(i))
	}
	problems.Check(fault.OneOf(t.Enforcement, run.Mandatory, run.Advisory), "enforcement")
	if t.Enforcement == run.Mandatory && !t.stops() {
		problems.Add("nothing is left to stop after an apply; leave enforcement out, or add an earlier stage", "enforcement")
	}
	problems.Check(checkTimeout(t.Timeout, run.MaxTaskTime), "timeout")
	problems.Check(checkDescription(t.Description), "description")
	return problems
}

// At returns the stages at which the task is called.
func (t RunTask) At() []run.StageName {
	if len(t.Stages) == 0 {
		return []run.StageName{run.PostPlan}
	}
	return t.Stages
}

// stops reports whether the task is called at a stage before the apply, where it can still stop the run.
func (t RunTask) stops() bool {
	return slices.ContainsFunc(t.At(), func(name run.StageName) bool { return name != run.PostApply })
}

// Level returns the task's enforcement, with its default.
func (t RunTask) Level() run.Enforcement {
	if !t.stops() {
		return run.Advisory
	}
	return cmp.Or(t.Enforcement, run.Mandatory)
}

// Redacted returns the spec as it may be read back.
func (t RunTask) Redacted() RunTask {
	t.URL = notify.Spec{URL: t.URL}.Redacted().URL
	return t
}
