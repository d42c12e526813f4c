// Package rest carries the requests of each host's client library. It alone holds the credentials, so that one place
// decides where they go, and it turns every failure into a forge.Error before a library can retry or quote it.
package rest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"furrow/internal/core/mask"
	"furrow/internal/forge"
)

const (
	// Timeout bounds one request, with its redirects and its answer.
	Timeout = 30 * time.Second
	// MaxAnswer has room for a page of a hundred long comments.
	MaxAnswer    = 32 << 20
	maxRedirects = 3
)

// Transport is an http.RoundTripper for one host's API. Only a successful answer is returned as a response.
type Transport struct {
	// API gives the one scheme, host and port that requests may go to.
	API *url.URL
	// Authorization returns the value of that header.
	Authorization func(context.Context) (string, error)
	// Rejected, unless it is nil, is called when the host does not take that value.
	Rejected func()
	Now      func() time.Time

	mu sync.Mutex
	// limit is the host's last refusal for too many requests.
	limit *forge.Error
}

// Fixed is the Authorization of a token that does not change.
func Fixed(value string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return value, nil }
}

// Client returns a client that uses the transport.
func (t *Transport) Client() *http.Client { return &http.Client{Transport: t} }

// RoundTrip sends the request once, and reads the whole answer.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	if !t.owns(req.URL) {
		return nil, &forge.Error{Kind: forge.ErrRefused, Detail: "the token is only for " + t.API.Host}
	}
	if err := t.standingLimit(); err != nil {
		return nil, err
	}
	authorization, err := t.Authorization(req.Context())
	if err != nil {
		return nil, err
	}
	resp, body, err := t.send(req, authorization)
	switch {
	case req.Context().Err() != nil:
		return nil, req.Context().Err()
	case err != nil:
		return nil, unanswered(req, err, secrets(authorization))
	case resp.StatusCode < http.StatusMultipleChoices:
		resp.Body = io.NopCloser(bytes.NewReader(body))
		return resp, nil
	}
	failure := refusal(req, resp, secrets(authorization).Text(messageIn(body)), t.Now())
	t.note(failure)
	return nil, failure
}

func (t *Transport) owns(target *url.URL) bool {
	return target.Scheme == t.API.Scheme && strings.EqualFold(target.Host, t.API.Host)
}

func (t *Transport) send(req *http.Request, authorization string) (*http.Response, []byte, error) {
	ctx, cancel := context.WithTimeout(req.Context(), Timeout)
	defer cancel()
	req = req.Clone(ctx)
	req.Header.Set("Authorization", authorization)
	req.Header.Set("User-Agent", "furrow")
	resp, err := (&http.Client{CheckRedirect: t.checkRedirect}).Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, MaxAnswer+1))
	if err != nil {
		return nil, nil, fmt.Errorf("read the answer: %w", err)
	}
	if len(body) > MaxAnswer {
		return nil, nil, fmt.Errorf("the answer is over %d MiB", MaxAnswer>>20)
	}
	return resp, body, nil
}

// checkRedirect follows a repository that was renamed. A write that a redirect turns into a GET would seem to succeed.
func (t *Transport) checkRedirect(next *http.Request, earlier []*http.Request) error {
	if !t.owns(next.URL) || next.Method != earlier[0].Method || len(earlier) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// standingLimit fails a request at once while the host has asked for none, since GitHub bans those who go on.
func (t *Transport) standingLimit() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.limit != nil && t.Now().Before(t.limit.RetryAt) {
		return t.limit
	}
	return nil
}

func (t *Transport) note(failure *forge.Error) {
	if failure.Status == http.StatusUnauthorized && t.Rejected != nil {
		t.Rejected()
	}
	if errors.Is(failure, forge.ErrRateLimited) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.limit = failure
	}
}

// secrets masks the credentials, which a host or a proxy may echo.
func secrets(authorization string) *mask.Masker {
	_, token, _ := strings.Cut(authorization, " ")
	_, password, _ := (&http.Request{Header: http.Header{"Authorization": {authorization}}}).BasicAuth()
	return mask.New([]string{token, password})
}
