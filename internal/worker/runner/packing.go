package runner

import (
	"bytes"
	"context"
	"errors"
	"io"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
)

// The runner is outside its job's limits, so what it packs and unpacks for the job needs bounds of its own.

// errPlanTooLarge is the error of an archive that has outgrown the size which pack was given.
var errPlanTooLarge = fault.New(fault.TooLarge, "the plan's files, with its home and /tmp, are over the limit of "+
	"%d MiB when packed; keep large files out of them, or make those files during the apply", protocol.MaxArtifact>>20)

// pack returns the archive of a directory. It gives up once the archive is over limit bytes, or ctx has ended.
func pack(ctx context.Context, dir string, options archive.PackOptions, limit int) ([]byte, error) {
	buffer := &boundedBuffer{ctx: ctx, limit: limit}
	err := archive.Pack(buffer, dir, options)
	if errors.Is(err, errPlanTooLarge) {
		return nil, errPlanTooLarge
	}
	return buffer.held.Bytes(), err
}

type boundedBuffer struct {
	ctx   context.Context
	limit int
	held  bytes.Buffer
}

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if b.ctx.Err() != nil {
		return 0, context.Cause(b.ctx)
	}
	if b.held.Len()+len(data) > b.limit {
		return 0, errPlanTooLarge
	}
	return b.held.Write(data)
}

// interruptibleReader fails once ctx has ended. A small archive can hold far more than the job's limit of
// disk, and unpacking must stop when the job is interrupted for that.
type interruptibleReader struct {
	ctx    context.Context
	source io.Reader
}

func (r interruptibleReader) Read(into []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	return r.source.Read(into)
}
