package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
)

// front passes one test's requests to the server, and notes how they went. It answers only two itself: those with
// which a test buys a subscription from HashiCorp before it uses a paid feature. Furrow has nothing to buy.
type front struct {
	server *httptest.Server

	mu       sync.Mutex
	served   bool
	refusals []string
}

func newFront(target *url.URL) *front {
	f := &front{}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = f.note
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v2/admin/feature-sets", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[{"type":"feature-sets","id":"fs-any"}]}`)
	})
	mux.HandleFunc("POST /api/v2/admin/organizations/{org}/subscription", func(http.ResponseWriter, *http.Request) {})
	f.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/v2/admin/") {
			if handler, pattern := mux.Handler(r); pattern != "" {
				handler.ServeHTTP(w, r)
				return
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	return f
}

func (f *front) note(response *http.Response) error {
	request := response.Request
	f.mu.Lock()
	defer f.mu.Unlock()
	if response.StatusCode < http.StatusBadRequest {
		f.served = f.served || !strings.HasSuffix(request.URL.Path, "/ping")
		return nil
	}
	body, err := io.ReadAll(response.Body)
	response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	f.refusals = append(
		f.refusals,
		fmt.Sprintf("%d %s %s %.300s", response.StatusCode, request.Method, request.URL.RequestURI(), bytes.TrimSpace(body)),
	)
	if err != nil {
		return fmt.Errorf("read the body of a refusal: %w", err)
	}
	return nil
}

// seen reports whether the server did anything for the test, and what it refused.
func (f *front) seen() (served bool, refusals []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.served, f.refusals
}

func (f *front) close() {
	f.server.CloseClientConnections()
	f.server.Close()
}
