// Package httpx is what the HTTP faces share: authentication, bounded bodies and error statuses.
package httpx

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/usecase"
)

// MaxDocument is the size of the largest request that carries neither a state nor an archive.
const MaxDocument = 32 << 20

var statuses = map[fault.Code]int{
	fault.Invalid:         http.StatusUnprocessableEntity,
	fault.Unauthenticated: http.StatusUnauthorized,
	fault.Forbidden:       http.StatusForbidden,
	fault.NotFound:        http.StatusNotFound,
	fault.Conflict:        http.StatusConflict,
	fault.TooLarge:        http.StatusRequestEntityTooLarge,
	fault.LeaseLost:       http.StatusGone,
	fault.RateLimited:     http.StatusTooManyRequests,
	// The stock CLIs would retry a 5xx for minutes, and then not show its message.
	fault.Damaged: http.StatusFailedDependency,
}

// CommitUnknown is what a caller is told of usecase.ErrCommitUnknown.
const CommitUnknown = "the server lost its database while saving, so this change may or may not have been made; " +
	"look before you try again"

// Explain returns the status and body for an error. One that is not a refusal is logged, not shown.
func Explain(ctx context.Context, log *slog.Logger, err error) (int, protocol.ErrorBody) {
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return statuses[refusal.Code], protocol.ErrorBody{
			Code:     refusal.Code,
			Message:  refusal.Message,
			Problems: refusal.Problems,
		}
	}
	if ctx.Err() == nil {
		log.Error("a request failed", "error", err)
	}
	if errors.Is(err, usecase.ErrCommitUnknown) {
		return http.StatusInternalServerError, protocol.ErrorBody{Message: CommitUnknown}
	}
	return http.StatusInternalServerError, protocol.ErrorBody{Message: "the server failed; its log says why"}
}

// Handler is a handler that leaves its errors to its face.
type Handler func(http.ResponseWriter, *http.Request) error

// Authenticator returns the caller that a bearer token belongs to.
type Authenticator func(ctx context.Context, token string) (access.Caller, error)

// Face serves handlers for one API.
type Face struct {
	Log *slog.Logger
	// Authenticate may be nil for a face that has only public routes.
	Authenticate Authenticator
	// Right is the least that Private demands, before any body is read. The default is access.UseAPI.
	// Each use case still demands its own.
	Right access.Right
	// WriteError writes an error in the API's form. The default is the native form.
	WriteError func(w http.ResponseWriter, status int, body protocol.ErrorBody)
}

// Public serves h to anyone.
func (f Face) Public(h Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := h(w, r)
		if err == nil {
			return
		}
		status, body := Explain(r.Context(), f.Log, err)
		if f.WriteError != nil {
			f.WriteError(w, status, body)
		} else {
			WriteJSON(w, status, "application/json", body)
		}
	})
}

type callerKey struct{}

type identityKey struct{}

type identity struct {
	caller access.Caller
	err    error
}

// Identify returns whose token a request carries, and a request that remembers the answer.
func (f Face) Identify(r *http.Request) (*http.Request, access.Caller, error) {
	id, known := r.Context().Value(identityKey{}).(identity)
	if !known {
		token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		id.caller, id.err = f.Authenticate(r.Context(), token)
		r = r.WithContext(context.WithValue(r.Context(), identityKey{}, id))
	}
	return r, id.caller, id.err
}

// Private serves next to those with a token, whom Caller then names.
func (f Face) Private(next http.Handler) http.Handler {
	return f.Public(func(w http.ResponseWriter, r *http.Request) error {
		r, caller, err := f.Identify(r)
		if err == nil {
			err = caller.Require(cmp.Or(f.Right, access.UseAPI), access.Scope{})
		}
		if err == nil {
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
		}
		return err
	})
}

// Caller returns who sent a request. Outside Private, that is someone with no rights.
func Caller(ctx context.Context) access.Caller {
	caller, _ := ctx.Value(callerKey{}).(access.Caller)
	return caller
}

// NotFound is the handler of last resort.
func NotFound(_ http.ResponseWriter, r *http.Request) error {
	return fault.New(fault.NotFound, "there is no route %s %s", r.Method, r.URL.Path)
}

// WriteJSON writes an answer.
func WriteJSON[T any](w http.ResponseWriter, status int, contentType string, body T) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // A client that has gone cannot be told.
}

// WriteBytes writes a file.
func WriteBytes(w http.ResponseWriter, contentType string, data []byte) {
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(data) // A client that has gone cannot be told.
}

// ReadUpload reads a state or an archive, of at most limit bytes.
func ReadUpload(body io.Reader, limit int64) ([]byte, error) {
	return read(body, limit, UploadTooLarge(limit))
}

// UploadTooLarge is the refusal of a state or an archive of more than limit bytes.
func UploadTooLarge(limit int64) error {
	return fault.New(fault.TooLarge, "the upload is larger than the limit of %s; the server's --max-upload raises it",
		humanize.IBytes(uint64(limit)))
}

// ReadDocument reads any other body.
func ReadDocument(body io.Reader) ([]byte, error) {
	return read(
		body, MaxDocument,
		fault.New(fault.TooLarge, "the request is larger than the limit of %s", humanize.IBytes(MaxDocument)),
	)
}

func read(body io.Reader, limit int64, tooLarge error) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if err != nil {
		return nil, fmt.Errorf("read the request: %w", err)
	}
	if int64(len(data)) <= limit {
		return data, nil
	}
	Drain(body)
	return nil, tooLarge
}
