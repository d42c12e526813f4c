package control

import (
	"context"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// RunLog reads a part of a phase's log. With wait, it waits a while for there to be something to say.
func (s *Service) RunLog(ctx context.Context, c access.Caller, id string, phase run.Phase, offset int64, wait bool) (protocol.Log, error) {
	if _, err := s.ReadRun(ctx, c, id); err != nil {
		return protocol.Log{}, err
	}
	var limit time.Duration
	if wait {
		limit = longPoll
	}
	part, err := s.readLog(ctx, id, phase, offset, protocol.MaxLogChunk, limit)
	return protocol.Log{Data: part.Data, Done: part.Closed && offset+int64(len(part.Data)) >= part.Size}, err
}

// LogPart is some of a log, and what is known of the whole.
type LogPart struct {
	Data []byte
	Size int64
	// Closed says that Size is final.
	Closed bool
}

// FollowLog reads a part of a phase's log. It waits a while for there to be bytes at the offset,
// or for the phase to end.
func (s *Service) FollowLog(
	ctx context.Context, c access.Caller, id string, phase run.Phase, offset, limit int64,
) (LogPart, error) {
	_, err := s.ReadRun(ctx, c, id)
	if err != nil {
		return LogPart{}, err
	}
	return s.readLog(ctx, id, phase, offset, min(limit, protocol.MaxLogChunk), longPoll)
}

func (s *Service) readLog(ctx context.Context, id string, phase run.Phase, offset, limit int64, wait time.Duration) (part LogPart, err error) {
	err = s.await(ctx, id, wait, func() (bool, error) {
		var followed *run.Run
		err := s.store.View(ctx, func(tx *store.Tx) error {
			r, err := tx.Run(id)
			if err != nil {
				return named(err, "run %q", id)
			}
			followed, part.Closed = r, r.PhaseOver(phase)
			if part.Size, err = tx.LogSize(id, phase); err != nil || offset >= part.Size {
				return err
			}
			part.Data, err = shownLog(tx, r, phase, offset, limit)
			return err
		})
		if err == nil {
			s.Follow(ctx, followed)
		}
		return part.Closed || part.Size > offset, err
	})
	return part, err
}
