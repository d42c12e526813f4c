package services_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"furrow/internal/core/notify"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/outbox"
)

// receiver is a webhook that notes every attempt, and refuses them while it is down.
type receiver struct {
	mu       sync.Mutex
	down     bool
	attempts []notify.Event
}

func (w *world) receiver(name string, down bool) *receiver {
	w.t.Helper()
	r := &receiver{down: down}
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, req *http.Request) {
		var event notify.Event
		if err := json.NewDecoder(req.Body).Decode(&event); err != nil {
			w.t.Error(err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.attempts = append(r.attempts, event)
		if r.down {
			rw.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	w.t.Cleanup(server.Close)
	doc := protocol.Notification{Header: header(protocol.KindNotification, name), Spec: notify.Spec{URL: server.URL}}
	must(w.t, w.tryApply(protocol.Documents{Notifications: []protocol.Notification{doc}}))
	return r
}

func (r *receiver) recover() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = false
}

// heard returns the workspaces of the attempts since it was last called.
func (r *receiver) heard() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var names []string
	for _, event := range r.attempts {
		names = append(names, event.Workspace)
	}
	r.attempts = nil
	return strings.Join(names, " ")
}

// failRun makes one event.
func (w *world) failRun(name string) {
	w.t.Helper()
	w.declare(name, module(name))
	w.take(protocol.JobPlan, name).finish(run.Result{Outcome: run.Failed, Message: "Broken.", Terminal: true})
}

func (w *world) deliverAfter(d time.Duration) {
	w.t.Helper()
	w.elapsed.Add(int64(d))
	must(w.t, w.Outbox.Deliver(w.t.Context()))
}

func (w *world) undelivered(name string) protocol.NotificationStatus {
	w.t.Helper()
	doc, err := w.Views.Notifications().Get(w.t.Context(), admin, org, name)
	must(w.t, err)
	return *doc.Status
}

func TestOutboxKeepsOrderAcrossServers(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		r, other := w.receiver("hook", false), w.another()
		// The clock stands still: events of one instant have an order too.
		names := strings.Fields("a b c d e f g h")
		for _, name := range names {
			w.failRun(name)
		}
		for range names {
			together(t, func() error { return w.Outbox.Deliver(t.Context()) }, func() error {
				return other.Outbox.Deliver(t.Context())
			})
		}
		equal(t, "what the receiver heard", r.heard(), strings.Join(names, " "))
		equal(t, "what is left", w.undelivered("hook"), protocol.NotificationStatus{})
	})
}

func TestOutboxBacksOff(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		down, up := w.receiver("down", true), w.receiver("up", false)
		w.failRun("first")
		w.pass(time.Second)
		w.failRun("second")
		w.deliverAfter(0)
		equal(t, "the first attempt", down.heard(), "first")
		for _, longest := range []time.Duration{5, 10, 20, 40, 80, 160, 320, 600, 600} {
			longest *= time.Second
			w.deliverAfter(longest/2 - time.Millisecond)
			equal(t, fmt.Sprint("the attempts before half of ", longest), down.heard(), "")
			w.deliverAfter(longest/2 + time.Millisecond)
			equal(t, fmt.Sprint("the attempts after ", longest), down.heard(), "first")
		}
		equal(t, "what the other receiver heard meanwhile", up.heard(), "first second")
		left := w.undelivered("down")
		if left.Pending != 2 || !strings.Contains(left.LastError, "503") {
			t.Fatalf("the status is %+v, want two pending after a 503", left)
		}

		w = w.restart()
		down.recover()
		for range 3 {
			w.deliverAfter(10 * time.Minute)
		}
		equal(t, "what the receiver heard once it was back", down.heard(), "first second")
		equal(t, "what is left", w.undelivered("down"), protocol.NotificationStatus{})
	})
}

func TestOutboxGivesUpAndMovesOn(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		r := w.receiver("hook", true)
		w.failRun("first")
		for range outbox.MaxDeliveries + 2 {
			w.deliverAfter(10 * time.Minute)
		}
		equal(t, "the number of attempts", len(strings.Fields(r.heard())), outbox.MaxDeliveries)
		r.recover()
		w.failRun("second")
		w.deliverAfter(0)
		equal(t, "what the receiver heard", r.heard(), "second")
		left := w.undelivered("hook")
		equal(t, "the pending and the failed", [2]int{left.Pending, left.Failed}, [2]int{0, 1})
	})
}
