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
	return slices.Concat(j.Inputs.Secrets, []string{j.Token}, j.own.Seen(), gitauth.Secrets(j.Inputs.GitCredentials))
}

// ownSecretsInState returns the worker's secrets that the job has left in the state or its outputs. The server has
// those already, and must be told what they are to hide them in outputs and comparisons.
func (j *engineSession) ownSecretsInState() []string {
	own := j.own.Seen()
	if len(own) == 0 {
		return nil
	}
	held, _ := os.ReadFile(j.spool.Output(protocol.State)) // Most jobs save no state.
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
