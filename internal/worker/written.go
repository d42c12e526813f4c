package worker

import (
	"fmt"
	"os"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/worker/checkout"
	"furrow/internal/worker/spool"
	"furrow/internal/worker/written"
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

// dateAfterWrittenFiles makes the code newer than the files that earlier applies wrote, as a new clone would be.
// Otherwise make could take a kept build for that of a source which has changed since.
func (j *job) dateAfterWrittenFiles(s *spool.Spool, code *checkout.Checkout) error {
	// A check has the code that was applied, so it has nothing to build.
	if !j.Run.HasWrittenFiles || j.Run.Trace || j.Run.VerdictOnly {
		return nil
	}
	packed, err := os.Open(s.Input(protocol.WrittenFiles))
	if err != nil {
		return err
	}
	defer packed.Close()
	newest, err := written.Newest(packed)
	if err != nil {
		return fmt.Errorf("read the files that the last apply wrote: %w", err)
	}
	// Only just newer, so that an apply does not build again what its own plan has built.
	earliest := newest.Add(time.Millisecond)
	if now := time.Now(); earliest.After(now) {
		earliest = now
	}
	return code.DateFrom(earliest)
}
