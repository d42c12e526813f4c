package worker

import (
	"fmt"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

// sendWrittenFiles sends the files that an apply has left. A refusal never fails the apply, whose changes are made.
func (r *relay) sendWrittenFiles(result *run.Result) error {
	err := r.sendArtifact(protocol.WrittenFiles)
	if !refused(err) {
		return err
	}
	r.warn(result, fmt.Sprintf("The server refused the files that the apply wrote, so the next plan lacks them: %v", err))
	return nil
}

// warn adds a warning to the log and the result of a job whose runner has ended.
func (r *relay) warn(result *run.Result, warning string) {
	result.Warnings = append(result.Warnings, warning)
	if log, err := r.s.OpenLog(); err == nil {
		fmt.Fprintf(log, "\nWarning: %s\n", warning)
		log.Close()
	}
}
