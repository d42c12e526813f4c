package store

import (
	"bytes"
	"fmt"
	"slices"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

// logChunkSize matches the stock CLI's reads, so that each opens at most two chunks.
const logChunkSize = 64 << 10

func chunkLabel(runID string, phase run.Phase, start int64) string {
	return fmt.Sprintf("%s/%s@%d", runID, phase, start)
}

// LogSize returns how many bytes a phase's log has.
func (tx *Tx) LogSize(runID string, phase run.Phase) (int64, error) {
	return first(column[int64](tx, `SELECT COALESCE(MAX(stop), 0) FROM log_chunks WHERE run_id = $1 AND phase = $2`,
		runID, string(phase)))
}

// AppendLog adds to the end of a phase's log.
func (tx *Tx) AppendLog(runID string, phase run.Phase, data []byte) error {
	start, err := tx.LogSize(runID, phase)
	if err != nil {
		return err
	}
	tx.notify(runID)
	for chunk := range slices.Chunk(data, logChunkSize) {
		stop := start + int64(len(chunk))
		sealed, err := tx.seal(chunkLabel(runID, phase, start), chunk)
		if err != nil {
			return err
		}
		const query = `INSERT INTO log_chunks (run_id, phase, start, stop, data) VALUES ($1, $2, $3, $4, $5)`
		if err := tx.exec(query, runID, string(phase), start, stop, sealed); err != nil {
			return err
		}
		start = stop
	}
	return nil
}

// AppendNote adds a paragraph of the server's own to a log. A job that goes on writing there
// does so after it.
func (tx *Tx) AppendNote(runID string, phase run.Phase, text string) error {
	note := []byte("\n" + text + "\n")
	// A plan's job writes to the plan's log, and every other kind to the apply's.
	const shift = `UPDATE jobs SET log_base = log_base + $2 WHERE subject_id = $1 AND (kind = $3) = $4`
	if err := tx.exec(shift, runID, len(note), string(protocol.JobPlan), phase == run.PlanPhase); err != nil {
		return err
	}
	return tx.AppendLog(runID, phase, note)
}

// ReadLog returns at most limit bytes of a phase's log, from an offset.
func (tx *Tx) ReadLog(runID string, phase run.Phase, offset, limit int64) ([]byte, error) {
	end := offset + limit
	parts, err := collect(tx, func(rows *resultRows) ([]byte, error) {
		var start, stop int64
		var sealed []byte
		if err := rows.Scan(&start, &stop, &sealed); err != nil {
			return nil, err
		}
		chunk, err := tx.open(chunkLabel(runID, phase, start), sealed)
		if IsDamage(err) {
			return logPlaceholder(min(stop, end) - max(start, offset)), nil
		}
		if err != nil {
			return nil, err
		}
		return chunk[max(offset-start, 0):min(end-start, int64(len(chunk)))], nil
	}, `SELECT start, stop, data FROM log_chunks WHERE run_id = $1 AND phase = $2 AND stop > $3 AND stop < $5
		AND start < $4 ORDER BY stop`,
		runID, string(phase), offset, end, end+logChunkSize)
	return bytes.Join(parts, nil), err
}
