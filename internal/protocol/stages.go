package protocol

import (
	"context"
	"encoding/json"
	"time"

	"furrow/internal/core/stage"
)

// PolicySet is a PolicySet document.
type PolicySet struct {
	Header
	Spec stage.PolicySet `json:"spec"`
}

// RunTask is a RunTask document.
type RunTask struct {
	Header
	Spec stage.RunTask `json:"spec"`
}

// PolicyJob asks a plan's runner to evaluate policies on that plan.
type PolicyJob struct {
	Run  stage.RunInput `json:"run"`
	Sets []PolicySetJob `json:"sets"`
}

// PolicySetJob is one policy set of a PolicyJob.
type PolicySetJob struct {
	ID       string                     `json:"id"`
	Modules  map[string]string          `json:"modules"`
	Data     map[string]json.RawMessage `json:"data,omitempty"`
	Policies []stage.Policy             `json:"policies"`
	// Timeout bounds each policy.
	Timeout time.Duration `json:"timeout"`
}

// Override lets a run go on in spite of its policies.
func (c *Client) Override(ctx context.Context, id, comment string) (Run, error) {
	return call[Run](ctx, c, c.post(OverrideRequest{Comment: comment}, "runs", id, "override"))
}
