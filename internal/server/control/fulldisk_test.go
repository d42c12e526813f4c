package control_test

import (
	"strings"
	"testing"
	"time"

	"furrow/internal/protocol"
)

func TestAWorkersFullDiskShowsForAsLongAsItIsReported(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", module("a"))
		shown := func(want bool) {
			t.Helper()
			health, err := w.Health(t.Context(), admin)
			must(t, err)
			equal(t, "whether health names the worker", strings.Join(health.Pools[0].FullDisks, " ") == "w1", want)
			equal(t, "whether the status does", strings.Contains(w.status("app").Message, "disk of worker w1 is full"), want)
		}
		must(t, w.ReportFullDisk(t.Context(), admin, protocol.FullDiskReport{Worker: "w1"}))
		shown(true)
		w.pass(5 * time.Second)
		shown(false)
	})
}
