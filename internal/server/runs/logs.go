package runs

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// RunLog reads a part of a phase's log. With wait, it is a long poll for new bytes or the phase's end.
func (s *Service) RunLog(
	ctx context.Context, c access.Caller, id string, phase run.Phase, offset int64, wait bool,
) (protocol.Log, error) {
	if _, err := s.ReadRun(ctx, c, id); err != nil {
		return protocol.Log{}, err
	}
	var limit time.Duration
	if wait {
		limit = usecase.LongPoll
	}
	part, err := s.readLog(ctx, id, phase, offset, protocol.MaxLogChunk, limit)
	return protocol.Log{Data: part.Data, Done: part.Closed && offset+int64(len(part.Data)) >= part.Size}, err
}

// LogPart is a part of a log, with the size of the whole log.
type LogPart struct {
	Data []byte
	Size int64
	// Closed says that Size is final.
	Closed bool
}

// FollowLog reads a part of a phase's log. It is a long poll, which ends once there are bytes at the offset or the
// phase has ended.
func (s *Service) FollowLog(
	ctx context.Context, c access.Caller, id string, phase run.Phase, offset, limit int64,
) (LogPart, error) {
	_, err := s.ReadRun(ctx, c, id)
	if err != nil {
		return LogPart{}, err
	}
	return s.readLog(ctx, id, phase, offset, min(limit, protocol.MaxLogChunk), usecase.LongPoll)
}

func (s *Service) readLog(
	ctx context.Context, id string, phase run.Phase, offset, limit int64, wait time.Duration,
) (part LogPart, err error) {
	err = s.Await(ctx, id, wait, func() (bool, error) {
		var followed *run.Run
		err := s.Store.View(ctx, func(tx *store.Tx) error {
			r, err := tx.Run(id)
			if err != nil {
				return authz.NameNotFound(err, "run %q", id)
			}
			followed = r
			part.Closed = r.PhaseOver(phase)
			part.Size, err = tx.LogSize(id, phase)
			if err != nil || offset >= part.Size {
				return err
			}
			part.Data, err = views.ShownLog(tx, r, phase, offset, limit)
			return err
		})
		if err == nil {
			s.Follow(ctx, followed)
		}
		return part.Closed || part.Size > offset, err
	})
	return part, err
}

// maxLogExcerpt bounds what LogExcerpt reads to find its lines.
const maxLogExcerpt = 8 << 20

// LogExcerpt is some lines of a log. The first may lack its beginning, if it is very long.
type LogExcerpt struct {
	LogPart
	// Start is where in the log the excerpt begins.
	Start int64
}

// LogExcerpt reads the lines of a phase's log that come before an offset, or the last lines if the offset is zero.
func (s *Service) LogExcerpt(
	ctx context.Context, c access.Caller, runID string, phase run.Phase, before int64, lines int,
) (LogExcerpt, error) {
	var followed *run.Run
	excerpt, err := views.ReadRun(ctx, s.Env, c, runID, func(tx *store.Tx, r views.Run) (LogExcerpt, error) {
		followed = r.Run
		return readExcerpt(tx, r.Run, phase, before, lines)
	})
	if err == nil {
		s.Follow(ctx, followed)
	}
	return excerpt, err
}

// readExcerpt reads backwards, in steps that double, until it has enough lines. Then it drops the surplus.
func readExcerpt(tx *store.Tx, r *run.Run, phase run.Phase, before int64, lines int) (e LogExcerpt, err error) {
	e.Size, err = tx.LogSize(r.ID, phase)
	if err != nil {
		return e, fmt.Errorf("measure the log: %w", err)
	}
	e.Closed = r.PhaseOver(phase)
	e.Start = min(cmp.Or(before, e.Size), e.Size)
	newline := []byte("\n")
	step := int64(128 << 10)
	for e.Start > 0 && len(e.Data) < maxLogExcerpt && bytes.Count(e.Data, newline) <= lines {
		size := min(step, e.Start)
		earlier, err := views.ShownLog(tx, r, phase, e.Start-size, size)
		if err != nil {
			return e, err
		}
		e.Data = append(earlier, e.Data...)
		e.Start -= size
		step *= 2
	}
	for range bytes.Count(e.Data, newline) - lines {
		skip := bytes.IndexByte(e.Data, '\n') + 1
		e.Data = e.Data[skip:]
		e.Start += int64(skip)
	}
	return e, nil
}
