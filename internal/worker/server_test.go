package worker

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/worker/checkout/checkouttest"
)

// fakeServer is the worker API and nothing more.
type fakeServer struct {
	*httptest.Server
	t     *testing.T
	queue chan *fakeJob

	mu     sync.Mutex
	jobs   map[string]*fakeJob
	down   bool
	claims []protocol.ClaimRequest
	// refuse holds refusals by the last element of a path; by "*" for every path.
	refuse map[string]fault.Code
}

type fakeJob struct {
	protocol.Job
	code    tree.Tree
	in, out map[protocol.Artifact][]byte
	log     []byte
	orders  protocol.Orders
	started bool
	// fetched counts the objects that the worker has asked for.
	fetched int
	result  *run.Result
}

func newFakeServer(t *testing.T) *fakeServer {
	s := &fakeServer{t: t, queue: make(chan *fakeJob, 10), jobs: map[string]*fakeJob{}, refuse: map[string]fault.Code{}}
	mux := http.NewServeMux()
	mux.HandleFunc(protocol.WorkerBase+"/{call}", s.serve)
	mux.HandleFunc(protocol.WorkerBase+"/jobs/{job}/{call}", s.serve)
	mux.HandleFunc(protocol.WorkerBase+"/jobs/{job}/artifacts/{call}", s.serve)
	mux.HandleFunc(protocol.WorkerBase+"/jobs/{job}/trees/{tree}/{call}", s.serve)
	mux.HandleFunc(protocol.WorkerBase+"/jobs/{job}/trees/{call}", s.serve)
	s.Server = httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return s
}

func (s *fakeServer) with(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *fakeServer) add(job protocol.Job, code tree.Tree, in map[protocol.Artifact][]byte) *fakeJob {
	job.ID, job.Lease, job.LeaseTime = ident.New("job"), ident.New("lease"), time.Second
	job.Trees = map[protocol.Artifact]tree.Digest{protocol.Configuration: code.Root}
	j := &fakeJob{Job: job, code: code, in: in, out: map[protocol.Artifact][]byte{}}
	s.with(func() { s.jobs[j.ID] = j })
	s.queue <- j
	return j
}

func (s *fakeServer) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	call, j := r.PathValue("call"), s.jobs[r.PathValue("job")]
	code := s.refuse[call] + s.refuse["*"]
	if call != "claim" && j == nil {
		code = fault.NotFound
	}
	switch {
	case s.down:
		w.WriteHeader(http.StatusBadGateway)
	case code != "":
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode(protocol.ErrorBody{Code: code, Message: "the server says no"})
	case call == "claim":
		var claim protocol.ClaimRequest
		must(0, json.Unmarshal(body, &claim))
		s.claims = append(s.claims, claim)
		select {
		case j := <-s.queue:
			_ = json.NewEncoder(w).Encode(j.Job)
		default:
		}
	case r.Header.Get(protocol.LeaseHeader) != j.Lease:
		s.t.Errorf("%s came without its lease", call)
	case call == "heartbeat":
		_ = json.NewEncoder(w).Encode(j.orders)
	case call == "start":
		j.started = true
	case call == "lacking":
		_, _ = w.Write(body)
	case call == "objects":
		var wanted []tree.Digest
		must(0, json.Unmarshal(body, &wanted))
		j.fetched += len(wanted)
		_ = protocol.WriteFrames(w, func(send func(protocol.Frame) error) error {
			err := checkouttest.Code(j.code).Fetch(r.Context(), wanted, func(d tree.Digest, object io.Reader) error {
				content := bytes.NewReader(must(io.ReadAll(object)))
				return send(protocol.Frame{Kind: protocol.ObjectFrame, Digest: d, Size: content.Size(), Content: content})
			})
			return errors.Join(err, send(protocol.Frame{Kind: protocol.EndFrame}))
		})
	case r.Method == http.MethodGet:
		_, _ = w.Write(j.in[protocol.Artifact(call)])
	case call == "result":
		must(0, json.Unmarshal(body, &j.result))
	case !j.started || j.result != nil:
		s.t.Errorf("%s came before the start or after the result", call)
	case call == "log":
		if skip := len(j.log) - must(strconv.Atoi(r.URL.Query().Get("offset"))); skip < 0 {
			s.t.Errorf("the log has a gap of %d bytes", -skip)
		} else {
			j.log = append(j.log, body[min(skip, len(body)):]...)
		}
	default:
		j.out[protocol.Artifact(call)] = body
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
