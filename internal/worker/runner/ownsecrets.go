package runner

import (
	"os"
	"slices"

	"furrow/internal/core/mask"
	"furrow/internal/protocol"
	"furrow/internal/worker/gitauth"
)

// secrets returns all that the job masks: the run's secrets and token, and the worker's own.
func (j *engineSession) secrets() []string {
	return slices.Concat(
		j.Inputs.Secrets, j.Inputs.Preview.Secrets(), []string{j.Token}, j.own.Seen(),
		gitauth.Secrets(j.Inputs.GitCredentials),
	)
}

// ownSecretsInState returns the worker's secrets, and those for applies only, that the job has left in the state or its
// outputs. No run's inputs name them, so the server must be told in order to hide them in outputs and later plans.
func (j *engineSession) ownSecretsInState() []string {
	own := slices.Concat(j.own.Seen(), j.ApplySecrets)
	if len(own) == 0 {
		return nil
	}
	held, _ := os.ReadFile(j.spool.Output(protocol.State)) // Most jobs save no state.
	held = append(held, j.pulledAfterApply...)
	if summary := j.result.State; summary != nil {
		for _, output := range summary.Outputs {
			held = append(held, output.Value...)
		}
		for _, assertion := range summary.Assertions {
			held = append(held, assertion.Message...)
		}
	}
	return mask.Within(own, string(held))
}
