package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"furrow/internal/protocol"
)

// localError is a failure of this worker's own disk during a transfer. Asking the server again would not mend it.
type localError struct{ error }

// transfer is retry for a request that streams to the disk.
func (j *job) transfer(ctx context.Context, what string, request func(context.Context) error) error {
	var failure error
	err := j.worker.retry(ctx, what, transferTimeout, func(ctx context.Context) error {
		err := request(ctx)
		if local, ok := errors.AsType[localError](err); ok {
			failure = local.error
			return nil
		}
		return err
	})
	if failure != nil {
		return failure
	}
	return err
}

// store passes what the server sends to write. An error that the connection did not cause becomes a localError.
func store(content io.Reader, write func(io.Reader) error) error {
	watched := &watchedReader{source: content}
	err := write(watched)
	if err != nil && !watched.broken {
		return localError{err}
	}
	return err
}

type watchedReader struct {
	source io.Reader
	broken bool
}

func (r *watchedReader) Read(into []byte) (int, error) {
	n, err := r.source.Read(into)
	r.broken = err != nil && !errors.Is(err, io.EOF)
	return n, err
}

// download streams an artifact into a file.
func (j *job) download(name protocol.Artifact, path string) error {
	err := j.transfer(j.wanted, "download an input", func(ctx context.Context) error {
		content, err := j.lease.Open(ctx, name)
		if err != nil {
			return err
		}
		defer content.Close()
		return store(content, func(r io.Reader) error {
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
			if err != nil {
				return err
			}
			_, err = io.Copy(file, r)
			return errors.Join(err, file.Close())
		})
	})
	if err != nil {
		return fmt.Errorf("download the %s: %w", name, err)
	}
	return nil
}
