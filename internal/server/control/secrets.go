package control

import (
	"bytes"
	"encoding/json"
	"slices"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
)

// maxFormerSecrets bounds what is masked for a state that Furrow cannot look into.
const maxFormerSecrets = 200

// attemptedInputs returns those of the last apply, which are empty if there was none.
func (u *unit) attemptedInputs() (run.Inputs, error) {
	return optional(inputsOf(u.ws.AttemptedRunID).Get(u.tx))
}

// formerSecrets returns the secrets of earlier applies that the state may still hold, newest first.
// One that the inputs now give in the open is a secret no more.
func (u *unit) formerSecrets(in run.Inputs) ([]string, error) {
	earlier, err := u.attemptedInputs()
	former := slices.DeleteFunc(slices.Concat(earlier.Secrets, earlier.FormerSecrets), func(secret string) bool { return slices.Contains(in.Secrets, secret) })
	if err != nil || len(former) == 0 {
		return nil, err
	}
	given, err := json.Marshal(run.Inputs{Vars: in.Vars, TextVars: in.TextVars, Env: in.Env})
	if err != nil {
		return nil, err
	}
	stored, err := optional(u.tx.Blob(stateBlob(u.ws.State.VersionID)))
	// An encrypted state, like one in the user's own backend, may hold anything.
	readable := bytes.Contains(stored, []byte(`"resources"`))
	inClear := mask.New(in.Secrets).Line(given)
	former = slices.DeleteFunc(former, func(secret string) bool {
		masker := mask.New([]string{secret})
		return masker.Contains(inClear) || readable && !masker.In(string(stored))
	})
	return former[:min(len(former), maxFormerSecrets)], err
}

// latestOutputs returns the outputs in the latest state. Each that holds one of the inputs' secrets
// is marked as sensitive, whatever the module says.
func (u *unit) latestOutputs(in run.Inputs) (state.Outputs, error) {
	summary, err := latestSummary(u.tx, u.ws)
	masker, marked := mask.New(slices.Concat(in.Secrets, in.FormerSecrets)), state.Outputs{}
	for name, output := range summary.Outputs {
		output.Sensitive = output.Sensitive || masker.Contains(output.Value)
		marked[name] = output
	}
	return marked, err
}
