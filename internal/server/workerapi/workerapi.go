// Package workerapi serves the protocol by which workers claim and relay jobs.
package workerapi

import (
	"encoding/json"
	"net/http"
	"strconv"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/dispatch"
	"furrow/internal/server/httpx"
)

// MaxArtifact is the size of the largest value that both databases can hold.
const MaxArtifact = protocol.MaxArtifact

type api struct{ Services }

// Register adds the worker API to mux.
func Register(mux *httpx.Mux, service Services) {
	a := api{service}
	face := httpx.Face{Log: service.Log, Authenticate: service.Authenticate, Right: access.Work}
	routes := mux.Inner(protocol.WorkerBase)
	for pattern, handler := range map[string]httpx.Handler{
		"POST /claim":                          a.claim,
		"POST /full-disk":                      a.fullDisk,
		"POST /leave":                          a.leave,
		"POST /jobs/{id}/start":                a.start,
		"POST /jobs/{id}/heartbeat":            a.heartbeat,
		"GET /jobs/{id}/artifacts/{name}":      a.download,
		"PUT /jobs/{id}/artifacts/{name}":      a.upload,
		"POST /jobs/{id}/lacking":              a.lacking,
		"PUT /jobs/{id}/trees/{name}":          a.putTree,
		"POST /jobs/{id}/trees/{name}/objects": a.getObjects,
		"PUT /jobs/{id}/log":                   a.appendLog,
		"POST /jobs/{id}/result":               a.finish,
		"/":                                    httpx.NotFound,
	} {
		routes.Handle(pattern, face.Public(handler))
	}
	mux.Handle(protocol.WorkerBase+"/", face.Private(http.StripPrefix(protocol.WorkerBase, routes)))
}

func lease(r *http.Request) dispatch.Lease {
	return dispatch.Lease{
		Caller: httpx.Caller(r.Context()),
		JobID:  r.PathValue("id"),
		Secret: r.Header.Get(protocol.LeaseHeader),
	}
}

// decode lets unknown fields pass, so that a newer worker can serve an older server.
func decode[T any](r *http.Request, limit int64) (value T, err error) {
	body, err := httpx.ReadUpload(r.Body, limit)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(body, &value); err != nil {
		return value, fault.New(fault.Invalid, "the request is not valid JSON: %v", err)
	}
	return value, nil
}

func (a api) claim(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[protocol.ClaimRequest](r, httpx.MaxDocument)
	if err != nil {
		return err
	}
	job, err := a.Dispatch.Claim(r.Context(), httpx.Caller(r.Context()), req)
	if err == nil {
		httpx.WriteJSON(w, http.StatusOK, "application/json", job)
	}
	return err
}

func (a api) fullDisk(_ http.ResponseWriter, r *http.Request) error {
	report, err := decode[protocol.FullDiskReport](r, httpx.MaxDocument)
	if err != nil {
		return err
	}
	return a.Operations.ReportFullDisk(r.Context(), httpx.Caller(r.Context()), report)
}

func (a api) leave(_ http.ResponseWriter, r *http.Request) error {
	farewell, err := decode[protocol.Farewell](r, httpx.MaxDocument)
	if err != nil {
		return err
	}
	return a.Dispatch.Leave(r.Context(), httpx.Caller(r.Context()), farewell)
}

func (a api) start(_ http.ResponseWriter, r *http.Request) error {
	return a.Dispatch.Start(r.Context(), lease(r))
}

func (a api) heartbeat(w http.ResponseWriter, r *http.Request) error {
	seen, err := decode[protocol.Orders](r, httpx.MaxDocument)
	if err != nil {
		return err
	}
	orders, err := a.Dispatch.Heartbeat(r.Context(), lease(r), seen)
	if err == nil {
		httpx.WriteJSON(w, http.StatusOK, "application/json", orders)
	}
	return err
}

func (a api) download(w http.ResponseWriter, r *http.Request) error {
	content, err := a.Dispatch.Download(r.Context(), lease(r), protocol.Artifact(r.PathValue("name")))
	if err == nil {
		httpx.WriteStream(w, "application/octet-stream", content)
	}
	return err
}

func (a api) upload(_ http.ResponseWriter, r *http.Request) error {
	defer httpx.Drain(r.Body)
	// State that an apply has made is never refused for being over the operator's limit.
	body := httpx.LimitUpload(r.Body, protocol.MaxArtifact)
	return a.Dispatch.Upload(r.Context(), lease(r), protocol.Artifact(r.PathValue("name")), body)
}

func (a api) appendLog(_ http.ResponseWriter, r *http.Request) error {
	offset, err := strconv.ParseInt(r.URL.Query().Get("offset"), 10, 64)
	if err != nil {
		return fault.New(fault.Invalid, "offset must be a number")
	}
	data, err := httpx.ReadDocument(r.Body)
	if err != nil {
		return err
	}
	return a.Dispatch.AppendLog(r.Context(), lease(r), offset, data)
}

func (a api) finish(_ http.ResponseWriter, r *http.Request) error {
	result, err := decode[run.Result](r, MaxArtifact)
	if err != nil {
		return err
	}
	return a.Dispatch.Finish(r.Context(), lease(r), result)
}
