package workerapi

import (
	"net/http"

	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/server/httpx"
)

// maxDigestList has room for every object of the largest tree.
const maxDigestList = 16 << 20

func (a api) getObjects(w http.ResponseWriter, r *http.Request) error {
	want, err := decode[[]tree.Digest](r, maxDigestList)
	if err != nil {
		return err
	}
	write, err := a.Dispatch.GetObjects(r.Context(), lease(r), protocol.Artifact(r.PathValue("name")), want)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	// It is too late to send an error. The worker sees that the stream has no end, and asks again.
	if err := write(w); err != nil && r.Context().Err() == nil {
		a.Log.Warn("objects could not be sent to a worker", "job", r.PathValue("id"), "error", err)
	}
	return nil
}

func (a api) lacking(w http.ResponseWriter, r *http.Request) error {
	offer, err := decode[protocol.Objects](r, maxDigestList)
	if err != nil {
		return err
	}
	lacked, err := a.Dispatch.Lacking(r.Context(), lease(r), offer)
	if err == nil {
		httpx.WriteJSON(w, http.StatusOK, "application/json", lacked)
	}
	return err
}

func (a api) putTree(_ http.ResponseWriter, r *http.Request) error {
	defer httpx.Drain(r.Body)
	return a.Dispatch.PutTree(r.Context(), lease(r), protocol.Artifact(r.PathValue("name")), r.Body)
}
