package protocol

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"

	"furrow/internal/core/run"
)

// WorkerBase is where the worker API is served.
const WorkerBase = "/worker/v1"

// Claim returns a job, or nil if none came up in time.
func (c *Client) Claim(ctx context.Context, req ClaimRequest) (*Job, error) {
	req.Protocol = WorkerProtocol
	return call[*Job](ctx, c, request{method: http.MethodPost, path: WorkerBase + "/claim", json: req})
}

// Lease calls the server about one job. Every call may be repeated safely. A fault.LeaseLost error
// means that the job is no longer wanted: stop it and drop it. An apply that has started never gets
// one for its state or result, which the server keeps however late they come.
type Lease struct {
	client    *Client
	id, lease string
}

// Lease returns the handle of a claimed job.
func (c *Client) Lease(job *Job) Lease { return Lease{c, job.ID, job.Lease} }

func (l Lease) request(method, path string, body any, raw []byte) request {
	return request{method: method, path: WorkerBase + "/jobs/" + l.id + path, lease: l.lease, json: body, raw: raw}
}

// Start tells the server that the job begins. It must succeed before the job changes anything: until then, the server
// requeues the job if the lease lapses, even if it is an apply.
func (l Lease) Start(ctx context.Context) error {
	return l.client.do(ctx, l.request(http.MethodPost, "/start", nil, nil))
}

// Heartbeat renews the lease. It is a long poll: the server answers when its orders differ from those that the worker
// has seen, or after a third of the lease time.
func (l Lease) Heartbeat(ctx context.Context, seen Orders) (Orders, error) {
	return call[Orders](ctx, l.client, l.request(http.MethodPost, "/heartbeat", seen, nil))
}

// Download reads one of the job's inputs.
func (l Lease) Download(ctx context.Context, name Artifact) ([]byte, error) {
	return l.client.send(ctx, l.request(http.MethodGet, "/artifacts/"+string(name), nil, nil))
}

// Open streams one of the job's inputs.
func (l Lease) Open(ctx context.Context, name Artifact) (io.ReadCloser, error) {
	return l.client.open(ctx, l.request(http.MethodGet, "/artifacts/"+string(name), nil, nil))
}

// UploadFrom streams one of the job's products.
func (l Lease) UploadFrom(ctx context.Context, name Artifact, content io.ReaderAt) error {
	r := l.request(http.MethodPut, "/artifacts/"+string(name), nil, nil)
	r.stream = func(w io.Writer) error {
		if _, err := io.Copy(w, io.NewSectionReader(content, 0, math.MaxInt64)); err != nil {
			return fmt.Errorf("send the %s: %w", name, err)
		}
		return nil
	}
	return l.client.do(ctx, r)
}

// Upload stores one of the job's products.
func (l Lease) Upload(ctx context.Context, name Artifact, data []byte) error {
	return l.client.do(ctx, l.request(http.MethodPut, "/artifacts/"+string(name), nil, data))
}

// MaxLogChunk is the most that one AppendLog may carry.
const MaxLogChunk = 1 << 20

// AppendLog stores the bytes at an offset of the job's log. Bytes already stored are skipped.
func (l Lease) AppendLog(ctx context.Context, offset int64, data []byte) error {
	return l.client.do(ctx, l.request(http.MethodPut, "/log?offset="+strconv.FormatInt(offset, 10), nil, data))
}

// Finish ends the job. Its log, state and other artifacts must be stored first.
func (l Lease) Finish(ctx context.Context, result run.Result) error {
	return l.client.do(ctx, l.request(http.MethodPost, "/result", result, nil))
}
