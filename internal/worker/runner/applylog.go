package runner

import (
	"bytes"

	"furrow/internal/terraform/enginelog"
)

// applyLines passes on what one masked line of the apply's output becomes in the log. The engine
// always writes JSON, which says what it has begun; a client that prints logs as they are gets text.
func (j *applyJob) applyLines(masked []byte, each func(line []byte)) {
	if enginelog.IsStateDump(masked) {
		each(
			[]byte(
				"The engine printed its state here, for want of another place. It holds secrets, and is left out of the log.",
			),
		)
		return
	}
	if !j.TextLog {
		each(enginelog.WithoutSensitiveOutputs(masked))
		return
	}
	for line := range bytes.Lines([]byte(enginelog.Text(masked))) {
		each(bytes.TrimSuffix(line, []byte("\n")))
	}
}
