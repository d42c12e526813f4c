package runner

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"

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
	var packed bytes.Buffer
	err := archive.Pack(&boundedWriter{ctx: ctx, room: limit, out: &packed}, dir, options)
	if errors.Is(err, errPlanTooLarge) {
		return nil, errPlanTooLarge
	}
	return packed.Bytes(), err
}

// writeBounded fills and closes a file of a plan. It gives up once that is over the limit, or ctx has ended.
func writeBounded(ctx context.Context, file *os.File, write func(io.Writer) error) error {
	out := bufio.NewWriterSize(&boundedWriter{ctx: ctx, room: protocol.MaxArtifact, out: file}, 64<<10)
	err := errors.Join(write(out), out.Flush(), file.Close())
	if errors.Is(err, errPlanTooLarge) {
		return errPlanTooLarge
	}
	return err
}

type boundedWriter struct {
	ctx  context.Context
	room int
	out  io.Writer
}

func (b *boundedWriter) Write(data []byte) (int, error) {
	if b.ctx.Err() != nil {
		return 0, context.Cause(b.ctx)
	}
	b.room -= len(data)
	if b.room < 0 {
		return 0, errPlanTooLarge
	}
	return b.out.Write(data)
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
