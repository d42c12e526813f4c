package runner

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/opa"
	"furrow/internal/terraform/planjson"
)

// PolicyCommand is the argument with which the runner starts its own program again, to call opa.Serve.
const PolicyCommand = "runner-policies"

// evaluatePolicies adds the verdicts of the run's policies to its result. Doing that here spares
// a second job, and the plan a second trip.
func (j *describer) evaluatePolicies(shown []byte) error {
	if j.Policies == nil {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	marked, err := planjson.Secrets(shown)
	if err != nil {
		return err
	}
	input, err := json.Marshal(struct {
		Plan json.RawMessage `json:"plan"`
		Run  stage.RunInput  `json:"run"`
	}{shown, j.Policies.Run})
	if err != nil {
		return fmt.Errorf("encode the policies' input: %w", err)
	}
	start := func(cmd *exec.Cmd) error { return j.group.Start(cmd, j.spool.Settings.Sandbox.StartBare) }
	for _, set := range j.Policies.Sets {
		req := opa.Request{
			Modules: set.Modules,
			Data:    set.Data,
			Input:   input,
			Secrets: slices.Concat(j.secrets(), marked),
			Timeout: set.Timeout,
			Memory:  opa.MaxMemory,
		}
		j.limitPolicies(&req)
		for _, p := range set.Policies {
			req.Queries = append(req.Queries, p.Query)
		}
		answers, err := opa.Evaluate(j.ctx, []string{self, PolicyCommand}, start, req)
		if err != nil {
			return err
		}
		for i, answer := range answers {
			j.result.Policies = append(j.result.Policies, run.Evaluation{
				SetID:    set.ID,
				Policy:   set.Policies[i].Name,
				Status:   answer.Status,
				Messages: answer.Messages,
			})
		}
	}
	return nil
}

// limitPolicies keeps the evaluator below the run's own limit, so that a greedy policy fails alone, and not the plan.
func (j *describer) limitPolicies(req *opa.Request) {
	room := j.spool.Settings.Limits.Memory / 2
	if room > 0 && room < req.Memory {
		req.Memory = room
		req.MemoryAdvice = "That is half of a run's limit; raise --run-memory on the worker."
	}
}
