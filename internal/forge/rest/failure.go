package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"furrow/internal/core/mask"
	"furrow/internal/forge"
)

// Failure returns the forge.Error within what a client library returned. What did not come from the Transport is the
// library's failure to decode an answer, whose text may quote that answer.
func Failure(err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*forge.Error](err); ok {
		return failure
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return Malformed()
}

// Malformed is the error for a successful answer that makes no sense, such as a proxy's sign-in page.
func Malformed() error {
	return &forge.Error{
		Kind:   forge.ErrDown,
		Detail: "the answer is not one of its API; check the Repository's url and forge, and any proxy",
	}
}

func describe(req *http.Request) string {
	return req.Method + " " + req.URL.Host + req.URL.EscapedPath()
}

func unanswered(req *http.Request, err error, secret *mask.Masker) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return &forge.Error{Kind: forge.ErrDown, Detail: describe(req) + ": " + oneLine(secret.Text(err.Error()))}
}

// messageIn returns the explanation in an API's error. Anything else, such as a proxy's page, explains nothing.
func messageIn(body []byte) string {
	var answer struct {
		// GitLab gives an object when it refuses fields.
		Message json.RawMessage `json:"message"`
		Error   string          `json:"error"`
	}
	if json.Unmarshal(body, &answer) != nil {
		return ""
	}
	var text string
	if json.Unmarshal(answer.Message, &text) != nil {
		text = string(answer.Message)
	}
	return cmp.Or(text, answer.Error)
}

func oneLine(text string) string {
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(text), " "))
}

func refusal(req *http.Request, resp *http.Response, message string, now time.Time) *forge.Error {
	status := resp.StatusCode
	failure := &forge.Error{
		Kind:   forge.ErrRefused,
		Detail: fmt.Sprintf("%s answered %d %s", describe(req), status, http.StatusText(status)),
		Status: status,
	}
	if message != "" {
		failure.Detail += " (" + oneLine(message) + ")"
	}
	switch {
	case isRateLimit(resp, message):
		failure.Kind = forge.ErrRateLimited
		failure.RetryAt = now.Add(min(max(askedWait(resp.Header, now), time.Second), time.Hour))
	case status == http.StatusNotFound || status == http.StatusGone:
		failure.Kind = forge.ErrNotFound
	// GitLab answers 409 while another status of the same commit is being written.
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusConflict:
		failure.Kind = forge.ErrDown
	case status < http.StatusBadRequest:
		failure.Detail += "; if the repository has moved, correct the Repository's url"
	}
	return failure
}

// isRateLimit knows GitHub's limits, which are a 403 as often as a 429. A secondary one may show only in the message.
func isRateLimit(resp *http.Response, message string) bool {
	askedToWait := resp.Header.Get("Retry-After") != ""
	switch resp.StatusCode {
	case http.StatusTooManyRequests:
		return true
	case http.StatusServiceUnavailable:
		return askedToWait
	case http.StatusForbidden:
		return askedToWait || isSpent(resp.Header) || strings.Contains(strings.ToLower(message), "rate limit")
	}
	return false
}

// limitHeader returns a header that GitHub spells with X- and GitLab without.
func limitHeader(header http.Header, name string) string {
	return cmp.Or(header.Get("X-RateLimit-"+name), header.Get("RateLimit-"+name))
}

func isSpent(header http.Header) bool { return limitHeader(header, "Remaining") == "0" }

// askedWait measures the host's times against its own clock, which need not agree with the server's.
func askedWait(header http.Header, now time.Time) time.Duration {
	hostNow, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		hostNow = now
	}
	seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32)
	if err == nil {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(header.Get("Retry-After"))
	if err == nil {
		return until.Sub(hostNow)
	}
	reset, err := strconv.ParseInt(limitHeader(header, "Reset"), 10, 64)
	if err == nil && isSpent(header) {
		return time.Unix(reset, 0).Sub(hostNow)
	}
	// This is what GitHub asks for when it names no time.
	return time.Minute
}
