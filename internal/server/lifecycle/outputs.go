package lifecycle

import (
	"fmt"

	"furrow/internal/core/run"
)

// PublishLatest publishes the outputs of the workspace's latest state. The inputs say which values are secrets.
func PublishLatest(wtx *WorkspaceTx, in run.Inputs) error {
	outputs, err := wtx.LatestOutputs(in)
	if err != nil {
		return fmt.Errorf("read the latest outputs: %w", err)
	}
	wtx.Workspace.PublishOutputs(outputs)
	return nil
}

// PublishWritten publishes the outputs of a person's write, once the workspace is unlocked.
func PublishWritten(wtx *WorkspaceTx) error {
	ws := wtx.Workspace
	if !ws.State.Unpublished || ws.Lock != nil {
		return nil
	}
	in, err := wtx.AttemptedInputs()
	if err != nil {
		return err
	}
	ws.State.Unpublished = false
	return PublishLatest(wtx, in)
}
