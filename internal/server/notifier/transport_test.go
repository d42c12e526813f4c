package notifier

import (
	"context"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"furrow/internal/core/notify"
)

func TestAProxyThatAllowsOnlyNamesGetsThoseThatArePublic(t *testing.T) {
	bodies := make(chan string, 8)
	// Its certificate is for example.com. The proxy leads every name here, as a rebinding to a private host would.
	target := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	}))
	target.Config.ErrorLog = log.New(io.Discard, "", 0)
	target.StartTLS()
	defer target.Close()
	base, _ := receiver(t, func(w http.ResponseWriter, r *http.Request) {
		if net.ParseIP(r.URL.Hostname()) != nil {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		far, err := net.Dial("tcp", target.Listener.Addr().String())
		if err != nil {
			t.Error(err)
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	})
	proxy, _ := url.Parse(base)
	for _, c := range []struct{ target, resolved, refusal string }{
		{"https://example.com/a", "203.0.113.7", ""},
		{"https://example.com/a", "10.0.0.1", "private address"},
		{"https://rebound.example/a", "203.0.113.7", "certificate"},
		{"http://example.com/a", "203.0.113.7", "403"},
	} {
		s := New(false)
		s.proxy, s.roots = http.ProxyURL(proxy), x509.NewCertPool()
		s.roots.AddCert(target.Certificate())
		s.lookup = func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(c.resolved)}, nil
		}
		err := s.Send(t.Context(), notify.Webhook, c.target, "", event)
		if c.refusal == "" && (err != nil || !strings.Contains(<-bodies, event.ID)) {
			t.Errorf("%+v was not delivered whole: %v", c, err)
		}
		if c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal) || len(bodies) > 0) {
			t.Errorf("%+v gave %v, after %d deliveries", c, err, len(bodies))
		}
	}
}
