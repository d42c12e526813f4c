package server

import (
	"net/http"
	"testing"

	"furrow/internal/testenv"
)

func TestReadinessFailsWhileADiskIsFull(t *testing.T) {
	if !testenv.OwnMounts(t) {
		return
	}
	const size = 24 << 20
	data, work := testenv.SmallDisk(t, size), testenv.SmallDisk(t, size)
	o := operator{t, Storage{DataDir: data.Dir}}
	cfg := o.config()
	cfg.WorkRoot = work.Dir
	srv, err := Open(t.Context(), cfg)
	o.check(err)
	defer srv.Close()
	for name, full := range map[string]*testenv.Disk{"data directory is full": data, "embedded worker is full": work} {
		full.Fill()
		o.awaitReadiness(srv, http.StatusServiceUnavailable, name)
		full.Free(size)
		o.awaitReadiness(srv, http.StatusOK, "ok")
	}

	// A count that could not be committed must not make the database look stale afterwards.
	data.Fill()
	if srv.tick(t.Context()) == nil {
		t.Error("the full disk took a write")
	}
	data.Free(size)
	o.check(srv.tick(t.Context()))
	if o.paused() {
		t.Error("a full disk has paused the server")
	}
}
