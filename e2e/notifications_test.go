package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"furrow/internal/core/notify"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// inbox is a receiver of notifications on loopback.
type inbox struct {
	*httptest.Server
	down    atomic.Bool
	mu      sync.Mutex
	letters []letter
}

// letter is one request. One that came while the inbox was down is refused.
type letter struct {
	path    string
	header  http.Header
	body    []byte
	refused bool
}

func newInbox(t *testing.T) *inbox {
	in := &inbox{}
	in.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		l := letter{path: r.URL.Path, header: r.Header, body: body, refused: in.down.Load() || err != nil}
		if l.refused {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		in.letters = append(in.letters, l)
	}))
	t.Cleanup(in.Close)
	return in
}

func (in *inbox) at(path string) []letter {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(in.letters), func(l letter) bool { return l.path != path })
}

func (s *server) outbox(name string) protocol.NotificationStatus {
	s.t.Helper()
	return *decode[protocol.Notification](s.ok("furrow", "get", "notification", name, "-o", "json")).Status
}

func (s *server) awaitEmptyOutbox(names ...string) {
	s.t.Helper()
	for _, name := range names {
		eventually(s.t, "the delivery of all events to "+name, func() bool {
			return s.outbox(name) == protocol.NotificationStatus{}
		})
	}
}

func TestNotificationsTellEachChangeOnce(t *testing.T) {
	t.Parallel()
	const key, slackPath = "a-signing-key", "/services/T0/B0/slack-token"
	in, e := newInbox(t), newEstate(t, "--allow-private-notifications=true")
	// Editing this file is drift whose repair replaces, and removing it fails a check.
	e.cloud.write(files{"app": "1"})
	module := fmt.Sprintf(`resource "terraform_data" "m" { triggers_replace = jsondecode(file(%q)) }`, e.cloud.path("app"))
	e.apply(doc("Secret", "hooks", "{data: {key: "+key+", slack: "+quote(in.URL+slackPath)+"}}")+
		doc("Notification", "hook", "{url: "+quote(in.URL+"/hook-token")+", signingKey: {secret: hooks, key: key}}")+
		doc("Notification", "slack", "{type: slack, urlFrom: {secret: hooks, key: slack}}")+
		doc(
			"Notification", "some",
			"{url: "+quote(in.URL+"/some")+", events: [drift-found, workspace-held], workspaces: [doomed]}",
		)+
		doc("Workspace", "app", "{module: "+quote(module)+", sync: {"+yearly+", policy: apply}}"), "--wait").exits(0)
	e.ok("furrow", "get", "notification", "hook", "-o", "yaml").hides("hook-token")

	e.cloud.write(files{"app": "2"})
	e.syncNow("app", 2)
	e.syncNow("app", 2)
	repair := e.awaitPhase("app", workspace.NeedsApproval).Run.ID
	e.ok("furrow", "approve", "app", "--yes")
	e.awaitPhase("app", workspace.Ready)
	e.remove("app")
	e.syncNow("app", 1)
	e.syncNow("app", 1)

	// The provisioner's parent is the engine.
	dies := "resource \"terraform_data\" \"d\" {\n  provisioner \"local-exec\" { command = \"kill -9 $PPID\" }\n}"
	e.apply(doc("Workspace", "doomed", "{module: "+quote(dies)+"}")).exits(0)
	e.awaitPhase("doomed", workspace.Held)
	e.awaitEmptyOutbox("hook", "slack", "some")

	var told []string
	var events []notify.Event
	for _, l := range in.at("/hook-token") {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write(l.body)
		equal(t, "the signature", l.header.Get("Furrow-Signature-256"), fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		var event notify.Event
		must(t, json.Unmarshal(l.body, &event))
		equal(
			t, "the headers", l.header.Get("Furrow-Event")+" "+l.header.Get("Furrow-Delivery"),
			string(event.Type)+" "+event.ID,
		)
		told = append(told, fmt.Sprint(event.Type, " ", event.Organization, "/", event.Workspace))
		events = append(events, event)
	}
	equal(t, "the events", strings.Join(told, ", "), "drift-found default/app, approval-needed default/app, "+
		"drift-repaired default/app, run-failed default/app, workspace-held default/doomed, run-failed default/doomed")
	equal(t, "the drift", driftText(events[0].Changes), "replace terraform_data.m [triggers_replace: 1 to 2]")
	equal(t, "the run to approve", events[1].RunID, repair)
	equal(t, "the phase after the repair", events[2].Phase, workspace.Ready)

	var headlines []string
	for _, l := range in.at(slackPath) {
		var message struct{ Text string }
		must(t, json.Unmarshal(l.body, &message))
		headlines = append(headlines, message.Text)
	}
	equal(
		t, "the Slack messages", strings.Join(headlines, ", "),
		"Drift found: default/app, Approval needed: default/app, "+
			"Drift repaired: default/app, Run failed: default/app, Workspace held: default/doomed, Run failed: default/doomed",
	)
	equal(t, "the number of events that pass the filter", len(in.at("/some")), 1)
	e.process.hides(key, "hook-token", "slack-token")
}

func TestNotificationsOutliveFailuresAndRestarts(t *testing.T) {
	t.Parallel()
	in, s := newInbox(t), newServer(t, "--allow-private-notifications=true")
	in.down.Store(true)
	s.apply(doc("Notification", "hook", "{url: "+quote(in.URL+"/hook-token")+"}")+
		doc("Workspace", "broken", "{module: "+quote(`output "o" { value = var.undeclared }`)+"}"), "--wait").exits(1)
	eventually(t, "a failed attempt", func() bool { return s.outbox("hook").LastError != "" })
	s.ok("furrow", "get", "notification", "hook").says("503").hides("hook-token")

	s.process.stop(syscall.SIGTERM).hides("hook-token")
	in.down.Store(false)
	s.boot()
	s.awaitEmptyOutbox("hook")
	letters := in.at("/hook-token")
	for i, l := range letters {
		equal(t, "whether an attempt was refused", l.refused, i < len(letters)-1)
		equal(t, "its body", string(l.body), string(letters[0].body))
	}
	var event notify.Event
	must(t, json.Unmarshal(letters[0].body, &event))
	if event.Type != notify.RunFailed || !strings.Contains(event.Message, "undeclared") {
		t.Fatalf("the event is %+v, want a failed run with its cause", event)
	}
}

func TestNotificationsToLoopbackNeedTheOperatorsConsent(t *testing.T) {
	t.Parallel()
	in, s := newInbox(t), newServer(t)
	s.apply(doc("Notification", "hook", "{url: "+quote(in.URL+"/hook")+"}")).exits(1).says(
		"docs.yaml:5", "loopback", "--allow-private-notifications",
	)
	s.run("furrow", "get", "notification", "hook").exits(1)

	// A URL in a Secret can change at any time, so it is refused when it is used.
	s.apply(
		doc("Secret", "hooks", "{data: {url: "+quote(in.URL+"/hook")+"}}")+doc(
			"Notification", "hook", "{urlFrom: {secret: hooks, key: url}}",
		)+
			doc("Workspace", "broken", "{module: "+quote(`output "o" { value = var.undeclared }`)+"}"),
		"--wait",
	).exits(1)
	eventually(t, "the refusal", func() bool {
		return strings.Contains(s.outbox("hook").LastError, "--allow-private-notifications")
	})
	equal(t, "the number of requests", len(in.at("/hook")), 0)
}
