package httpx

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
)

// Drain reads the rest of a refused body. A client that is cut off while it sends sees a network error in place of
// the refusal, and tries again for minutes.
func Drain(body io.Reader) {
	const mostToDrain = 4 << 30
	_, _ = io.CopyN(io.Discard, body, mostToDrain) // A client that has gone needs no answer.
}

// LimitUpload returns a reader of body that fails with UploadTooLarge after limit bytes.
func LimitUpload(body io.Reader, limit int64) io.Reader {
	return &limitedUpload{rest: io.LimitedReader{R: body, N: limit + 1}, limit: limit}
}

type limitedUpload struct {
	rest  io.LimitedReader
	limit int64
}

func (u *limitedUpload) Read(p []byte) (int, error) {
	n, err := u.rest.Read(p)
	switch {
	case u.rest.N == 0:
		Drain(u.rest.R)
		return 0, UploadTooLarge(u.limit)
	case errors.Is(err, io.EOF):
		return n, io.EOF
	case err != nil:
		return n, fmt.Errorf("read the request's body: %w", err)
	}
	return n, nil
}

// SizedReader is content whose size is known before it is read.
type SizedReader interface {
	io.Reader
	Size() int64
}

// WriteStream answers with content. If that fails part-way, the client sees that it got less than the stated length.
func WriteStream(w http.ResponseWriter, contentType string, content SizedReader) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.FormatInt(content.Size(), 10))
	_, _ = io.Copy(w, content) // It is too late to send an error.
}
