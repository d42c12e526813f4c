package protocol

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"furrow/internal/core/fault"
)

// Client calls a server's native and worker APIs. A refusal is returned as a *fault.Error;
// any other error means that the request may work if it is repeated.
type Client struct {
	URL          string
	Token        string
	Organization string
	// HTTP defaults to http.DefaultClient. It must not have a short timeout, because some requests are long polls.
	HTTP *http.Client
}

type request struct {
	method, path string
	lease        string
	// At most one of json, form, raw and stream is set.
	json any
	form url.Values
	raw  []byte
	// stream writes the body while it is sent. It is called again if the request is repeated.
	stream func(io.Writer) error
}

// openStream runs r.stream until it ends, or the result is closed.
func (r request) openStream() (io.ReadCloser, error) {
	body, w := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		w.CloseWithError(r.stream(w))
	}()
	return streamBody{body, ended}, nil
}

type streamBody struct {
	*io.PipeReader
	ended chan struct{}
}

// Close waits for the writer, so that the caller may then release what it reads.
func (b streamBody) Close() error {
	b.PipeReader.Close()
	<-b.ended
	return nil
}

// send returns the body of a successful answer.
func (c *Client) send(ctx context.Context, r request) ([]byte, error) {
	body, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	answer, err := io.ReadAll(body)
	if err != nil {
		return nil, fmt.Errorf("read the server's answer: %w", err)
	}
	return answer, nil
}

// open sends a request, and returns the body of a successful answer as a stream.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	body, contentType := r.raw, "application/octet-stream"
	if r.json != nil {
		var err error
		body, err = json.Marshal(r.json)
		if err != nil {
			return nil, fmt.Errorf("encode the request: %w", err)
		}
		contentType = "application/json"
	}
	if r.form != nil {
		body = []byte(r.form.Encode())
		contentType = "application/x-www-form-urlencoded"
	}
	req, err := http.NewRequestWithContext(ctx, r.method, strings.TrimSuffix(c.URL, "/")+r.path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("build the request: %w", err)
	}
	if r.stream != nil {
		req.GetBody = r.openStream
		req.Body, _ = r.openStream() // It cannot fail.
		req.ContentLength = -1
		defer req.Body.Close()
	}
	req.Header.Set("Authorization", "Bearer "+c.Token)
	req.Header.Set("Content-Type", contentType)
	if r.lease != "" {
		req.Header.Set(LeaseHeader, r.lease)
	}
	client := c.HTTP
	if client == nil {
		client = http.DefaultClient
	}
	resp, err := sendWithBackoff(client, req)
	if errors.Is(err, http.ErrSchemeMismatch) {
		return nil, fmt.Errorf("reach the server: %w; if it has no TLS, begin its address with http://", err)
	}
	if err != nil {
		return nil, fmt.Errorf("reach the server: %w", err)
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	if r.path == "/readyz" && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/plain") {
		reason, _ := io.ReadAll(io.LimitReader(resp.Body, 200)) // The status says enough without it.
		return nil, fmt.Errorf("%s answered %s: %q", c.URL, resp.Status, bytes.TrimSpace(reason))
	}
	// Only an answer with a code is the server's own verdict; a proxy's error is not.
	var refusal ErrorBody
	if json.NewDecoder(resp.Body).Decode(&refusal) == nil && refusal.Code != "" {
		return nil, &fault.Error{Code: refusal.Code, Message: refusal.Message, Problems: refusal.Problems}
	}
	return nil, fmt.Errorf("%s answered %s", c.URL, resp.Status)
}

func (c *Client) do(ctx context.Context, r request) error {
	_, err := c.send(ctx, r)
	return err
}

// call decodes the answer. An empty answer gives T's zero value.
func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	var out T
	answer, err := c.send(ctx, r)
	if err != nil || len(answer) == 0 {
		return out, err
	}
	if err := json.Unmarshal(answer, &out); err != nil {
		return out, fmt.Errorf("%s does not answer like a Furrow server: %w", c.URL, err)
	}
	return out, nil
}
