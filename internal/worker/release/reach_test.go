package release

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/testenv"
)

// guardIndex puts a proxy before OpenTofu's mirror. It passes on a request for the index only if allow returns true.
func (f *fixture) guardIndex(allow func() bool) {
	mirror, err := url.Parse(f.TofuMirror)
	testenv.Must(f.t, err)
	forward := httputil.NewSingleHostReverseProxy(mirror)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "api.json") && !allow() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	f.t.Cleanup(proxy.Close)
	f.TofuMirror = proxy.URL
}

func TestExactVersionNeedsNoIndex(t *testing.T) {
	f := newFixture(t, "1.6.2", "1.9.8")
	f.guardIndex(func() bool { return false })
	f.expect("1.9.8", engine.Tofu, "1.9.8")
	f.expectRequests(3) // checksums, signature, archive
	f.expect("1.6.2", engine.Tofu, "1.6.2")
	if !strings.Contains(f.log.String(), ".zip\n") {
		t.Errorf("the release that has only a zip came from elsewhere:\n%s", &f.log)
	}
	f.expectError(fault.Invalid, "no such release", engine.Tofu, "1.9.99")
}

func TestSlowIndexIsAwaitedWhenNothingInstalledWillDo(t *testing.T) {
	usual := indexPatience
	indexPatience = time.Millisecond
	defer func() { indexPatience = usual }()
	f := newFixture(t, "1.9.8", "1.10.2")
	f.putOnPath(engine.Tofu, string(testenv.FakeEngine(engine.Tofu, "1.9.8")))
	answer := make(chan struct{})
	f.guardIndex(func() bool {
		<-answer
		return true
	})
	_, err := f.find(engine.Tofu, "< 1.10")
	close(answer)
	if err != nil || !strings.Contains(f.log.String(), "using the installed tofu 1.9.8") {
		t.Fatalf("got %v:\n%s", err, &f.log)
	}
	// The failure that has just been remembered was only a lack of patience.
	f.expect("1.10.2", engine.Tofu, "~> 1.10.0")
}

func TestTooOldIsRefusedWithoutAskingTheSite(t *testing.T) {
	f := newFixture(t, "0.13.7", "1.0.11", "1.1.9")
	f.expectError(fault.Invalid, "Terraform 1.0.11 is too old", engine.Terraform, "1.0.11")
	f.expectError(fault.Invalid, `"~> 0.13.0" (main.tf:1), but the oldest Terraform`, engine.Terraform, "", "~> 0.13.0")
	f.expectRequests(0)
	f.expect("1.1.9", engine.Terraform, "min-required", ">= 0.13")
}
