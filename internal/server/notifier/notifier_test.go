package notifier

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/notify"
	"furrow/internal/core/run"
)

const secretPath = "/services/T0/s3cr3t?token=s3cr3t"

var event = notify.Event{
	ID: "event-1", Type: notify.DriftFound, Time: time.Date(2026, 1, 14, 10, 7, 0, 0, time.UTC),
	Organization: "default", Workspace: "app", Phase: "Drifted", Message: "1 resource differs", RunID: "run-1",
	Changes: []run.Change{{
		Address:    "aws_instance.web",
		Action:     run.Update,
		Attributes: []run.AttributeChange{{Path: "tags.Name"}},
	}},
}

type delivery struct {
	*http.Request
	body []byte
}

// receiver starts a server that records each request, then answers it.
func receiver(t *testing.T, answer http.HandlerFunc) (string, chan delivery) {
	t.Helper()
	got := make(chan delivery, 8)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- delivery{r, body}
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, got
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func TestCheck(t *testing.T) {
	for host, want := range map[string]string{
		"hooks.example":            "",
		"localhost.example":        "",
		"203.0.113.7":              "",
		"172.32.0.1":               "",
		"100.128.0.1":              "",
		"[2001:db8::1]":            "",
		"[64:ff9b::cb00:7107]":     "",
		"127.0.0.1:8080":           "loopback",
		"127.9.9.9.":               "loopback",
		"[::1]":                    "loopback",
		"[::ffff:127.0.0.1]":       "loopback",
		"LocalHost":                "loopback",
		"a.localhost.":             "loopback",
		"public.example@localhost": "loopback",
		"169.254.0.7":              "link-local",
		"[fe80::1%25eth0]":         "link-local",
		"10.0.0.1":                 "private",
		"172.16.0.1":               "private",
		"192.168.1.1":              "private",
		"[fd00::1]":                "private",
		"[64:ff9b::a00:1]":         "private",
		"[2002:a00:1::]":           "private",
		"100.64.0.1":               "carrier-grade",
		"0.0.0.0":                  "unspecified",
		"[::]":                     "unspecified",
		"0.1.2.3":                  "reserved",
		"224.0.0.1":                "multicast",
	} {
		target := "https://" + host + secretPath
		if err := New(true).Check(target); err != nil {
			t.Errorf("%s with the flag: %v", host, err)
		}
		err := New(false).Check(target)
		if text := fmt.Sprint(err); want == "" && err != nil || want != "" && (!fault.Is(err, fault.Invalid) ||
			!strings.Contains(text, want) || !strings.Contains(text, "--allow-private-notifications") ||
			strings.Contains(text, "s3cr3t")) {
			t.Errorf("%s: got %v, want %q", host, err, want)
		}
	}
	for _, target := range []string{
		"", "ftp://hooks.example", "http://%zz/s3cr3t", "http://127.1/", "http://2130706433/", "http://0x7f000001/",
	} {
		if err := New(false).Check(target); !fault.Is(err, fault.Invalid) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%q: got %v", target, err)
		}
	}
}

func TestWebhook(t *testing.T) {
	base, got := receiver(t, status(http.StatusNoContent))
	target := strings.Replace(base, "//", "//user:pass@", 1) + secretPath
	for _, key := range []string{"key", ""} {
		if err := New(true).Send(t.Context(), notify.Webhook, target, key, event); err != nil {
			t.Fatal(err)
		}
		d := <-got
		var sent notify.Event
		if err := json.Unmarshal(d.body, &sent); err != nil || !reflect.DeepEqual(sent, event) || d.RequestURI != secretPath {
			t.Errorf("got %s at %s", d.body, d.RequestURI)
		}
		want := map[string]string{
			"Furrow-Event":         "drift-found",
			"Furrow-Delivery":      "event-1",
			"Authorization":        "Basic dXNlcjpwYXNz",
			"Furrow-Signature-256": "",
		}
		if key != "" {
			mac := hmac.New(sha256.New, []byte(key))
			mac.Write(d.body)
			want["Furrow-Signature-256"] = "sha256=" + hex.EncodeToString(mac.Sum(nil))
		}
		for name, value := range want {
			if d.Header.Get(name) != value {
				t.Errorf("%s is %q, want %q", name, d.Header.Get(name), value)
			}
		}
	}
}

func TestSlack(t *testing.T) {
	base, got := receiver(t, status(http.StatusOK))
	e := event
	e.Message = strings.Repeat("<!channel> & é", 1000)
	e.Changes = append(e.Changes, slices.Repeat([]run.Change{{
		Address: strings.Repeat("<@U1>", 99),
		Action:  run.Delete,
	}}, 99)...)
	if err := New(true).Send(t.Context(), notify.Slack, base, "", e); err != nil {
		t.Fatal(err)
	}
	var m slackMessage
	if err := json.Unmarshal((<-got).body, &m); err != nil || m.Text != "Drift found: default/app" || len(m.Blocks) != 4 {
		t.Fatalf("got %+v (%v)", m, err)
	}
	for _, b := range m.Blocks {
		bare := strings.NewReplacer("&amp;", "", "&lt;", "", "&gt;", "").Replace(b.Text.Text)
		if b.Text.Type != "plain_text" || len(b.Text.Text) > maxSlackText || strings.ContainsAny(bare, "<>&\ufffd") {
			t.Errorf("unsafe block %+v", b)
		}
	}
	if text := m.Blocks[2].Text.Text; !strings.HasPrefix(text, "• update aws_instance.web (tags.Name)\n") ||
		!strings.HasSuffix(text, "\nand 85 more") {
		t.Errorf("changes read %q", text)
	}
}

func TestFailuresKeepThePathSecret(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"answered 500": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, r.RequestURI, http.StatusInternalServerError)
		},
		"redirects are not followed": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, r.RequestURI, http.StatusTemporaryRedirect)
		},
		"malformed": func(w http.ResponseWriter, r *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprintf(conn, "POST %s HTTP/1.1\r\n\r\n", r.RequestURI)
		},
	} {
		base, got := receiver(t, answer)
		text := fmt.Sprint(New(true).Send(t.Context(), notify.Webhook, base+secretPath, "", event))
		if !strings.Contains(text, want) || strings.Contains(text, "s3cr3t") || len(got) != 1 {
			t.Errorf("got %q after %d requests, want %q after one", text, len(got), want)
		}
	}
}

func TestSilentReceiverTimesOut(t *testing.T) {
	base, _ := receiver(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s := New(true)
	s.timeout = 50 * time.Millisecond
	if err := s.Send(t.Context(), notify.Webhook, base, "", event); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestDialledAddressIsChecked(t *testing.T) {
	base, got := receiver(t, status(http.StatusOK))
	// Skipping Send's first check stands for a public name that resolves to this server.
	req, err := newRequest(t.Context(), notify.Webhook, base, "", event)
	if err != nil {
		t.Fatal(err)
	}
	if err := New(false).post(req); !fault.Is(err, fault.Invalid) || len(got) != 0 {
		t.Errorf("got %v after %d requests", err, len(got))
	}
}

func TestProxyGetsOnlyCheckedAddresses(t *testing.T) {
	// A proxy that cannot reach an address is not asked for the name.
	base, got := receiver(t, status(http.StatusBadGateway))
	proxy, _ := url.Parse(base)
	for _, c := range []struct {
		allowPrivate            bool
		target, resolved, asked string
	}{
		{false, "https://hooks.example/a", "203.0.113.7", "203.0.113.7:443"},
		{false, "http://hooks.example:81/a?b", "2001:db8::1", "http://[2001:db8::1]:81/a?b"},
		{false, "https://hooks.example/a", "10.0.0.1", ""},
		{true, "https://hooks.example/a", "10.0.0.1", "hooks.example:443"},
	} {
		s := New(c.allowPrivate)
		s.proxy = http.ProxyURL(proxy)
		s.lookup = func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(c.resolved)}, nil
		}
		err := s.Send(t.Context(), notify.Webhook, c.target, "", event)
		asked := ""
		if len(got) > 0 {
			asked = (<-got).RequestURI
		}
		if asked != c.asked || fault.Is(err, fault.Invalid) != (c.asked == "") {
			t.Errorf("%+v: the proxy was asked for %q, and the error is %v", c, asked, err)
		}
	}
}
