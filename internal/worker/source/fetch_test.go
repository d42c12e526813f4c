package source

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/source"
	"furrow/internal/core/tree"
	"furrow/internal/testenv"
)

// TestMain hides the identity and proxy of whoever runs the tests from the SDKs.
func TestMain(m *testing.M) {
	path := os.Getenv("PATH")
	os.Clearenv()
	os.Setenv("PATH", path)
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	m.Run()
}

var must = testenv.Must

func request(t *testing.T, address string, env ...string) Request {
	t.Helper()
	a, err := source.Parse(address)
	must(t, err)
	return Request{
		Address: a, Env: append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}, env...),
		Cache: Cache{Dir: filepath.Join(t.TempDir(), "cache"), Key: "source"},
		Store: func(context.Context, tree.Tree) error { return nil },
	}
}

// fetchToDisk returns the directory into which it has unpacked the fetched tree.
func fetchToDisk(t *testing.T, req Request) (Result, string) {
	t.Helper()
	var packed bytes.Buffer
	req.Store = func(_ context.Context, fetched tree.Tree) error { return archive.PackTree(&packed, fetched) }
	result, err := Fetch(t.Context(), req)
	must(t, err)
	dir := t.TempDir()
	must(t, archive.Unpack(&packed, dir, archive.UnpackOptions{}))
	return result, dir
}

func tempFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func tgzOf(t *testing.T, mainTF string) []byte {
	var out bytes.Buffer
	must(t, archive.PackFiles(&out, map[string][]byte{"main.tf": []byte(mainTF)}))
	return out.Bytes()
}

func zipOf(t *testing.T, mainTF string) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	f, err := w.Create("main.tf")
	must(t, err)
	_, err = io.WriteString(f, mainTF)
	must(t, errors.Join(err, w.Close()))
	return out.Bytes()
}

// wantContent fetches, checks main.tf, and returns the revision and the unpacked tree.
func wantContent(t *testing.T, req Request, mainTF string) (revision, dir string) {
	t.Helper()
	result, dir := fetchToDisk(t, req)
	if result.Revision == "" || result.Revision == req.Known {
		t.Fatalf("revision %q after %q", result.Revision, req.Known)
	}
	wantFile(t, dir, filepath.Join(result.Subdir, "main.tf"), mainTF)
	return result.Revision, dir
}

func wantFile(t *testing.T, dir, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || strings.TrimSpace(string(got)) != want {
		t.Errorf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func wantUnchanged(t *testing.T, req Request) {
	t.Helper()
	if result, err := Fetch(t.Context(), req); err != nil || result.Revision != req.Known || !result.Tree.IsZero() {
		t.Errorf("got revision %q, tree %q, %v; want %q alone", result.Revision, result.Tree, err, req.Known)
	}
}

// wantError also checks that no error shows the secret that the tests use. An empty code means a plain error.
func wantError(t *testing.T, req Request, code fault.Code, mention string) {
	t.Helper()
	_, err := Fetch(t.Context(), req)
	if err == nil || fault.CodeOf(err) != code || !strings.Contains(err.Error(), mention) ||
		strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v (code %q); want code %q mentioning %q", err, fault.CodeOf(err), code, mention)
	}
}

// serveTLS returns a server's URL, and the variable that trusts it.
func serveTLS(t *testing.T, handler http.HandlerFunc) (url, trust string) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return server.URL, "SSL_CERT_FILE=" + tempFile(t, string(cert))
}

// site serves one file, and counts its downloads.
type site struct {
	sync.Mutex
	data      []byte
	etag      string
	modified  time.Time
	downloads int
}

func (s *site) publish(data []byte, etag string, modified time.Time) {
	s.Lock()
	defer s.Unlock()
	s.data, s.etag, s.modified, s.downloads = data, etag, modified, 0
}

func (s *site) serve(w http.ResponseWriter, r *http.Request) {
	s.Lock()
	defer s.Unlock()
	if s.etag != "" {
		w.Header().Set("ETag", s.etag)
	}
	http.ServeContent(w, r, "", s.modified, bytes.NewReader(s.data))
	if w.Header().Get("Content-Length") != "" {
		s.downloads++
	}
}

func TestHTTPSPolling(t *testing.T) {
	past, future := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	for name, tc := range map[string]struct {
		etags     [2]string
		times     [2]time.Time
		downloads int
	}{
		"etag":               {etags: [2]string{`"a"`, `W/"b"`}, downloads: 1},
		"newer file":         {times: [2]time.Time{past, past.Add(time.Minute)}, downloads: 1},
		"rolled back":        {times: [2]time.Time{past, past.Add(-time.Minute)}, downloads: 1},
		"in the same second": {times: [2]time.Time{future, future}, downloads: 2},
		"no validator":       {downloads: 2},
	} {
		t.Run(name, func(t *testing.T) {
			var s site
			url, trust := serveTLS(t, s.serve)
			req := request(t, url+"/module//app", trust)
			s.publish(tgzOf(t, "one"), tc.etags[0], tc.times[0])
			req.Known, _ = wantContent(t, req, "one")
			s.publish(zipOf(t, "two"), tc.etags[1], tc.times[1])
			req.Known, _ = wantContent(t, req, "two")
			wantUnchanged(t, req)
			s.Lock()
			defer s.Unlock()
			if s.downloads != tc.downloads {
				t.Errorf("%d downloads, want %d", s.downloads, tc.downloads)
			}
		})
	}
}

func TestHTTPSFailures(t *testing.T) {
	good := tgzOf(t, "one")
	url, trust := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/good", http.StatusFound)
		case "/downgrade":
			http.Redirect(w, r, "http://"+r.Host+"/good?sig=hunter2", http.StatusFound)
		case "/good":
			w.Header().Set("Content-Encoding", "gzip")
			w.(http.Flusher).Flush() // no Content-Length
			_, _ = w.Write(good)
		case "/cut":
			w.Header().Set("Content-Length", "1000")
			_, _ = w.Write(good[:40])
		case "/corrupt":
			_, _ = w.Write(good[:40])
		default:
			http.NotFound(w, r)
		}
	})
	wantContent(t, request(t, url+"/moved", trust), "one")
	wantError(t, request(t, url+"/good"), "", "certificate")
	wantError(t, request(t, url+"/downgrade", trust), "", "redirects to http://")
	wantError(t, request(t, url+"/missing", trust), "", "404")
	wantError(t, request(t, url+"/cut", trust), "", "broke off")
	wantError(t, request(t, url+"/corrupt", trust), fault.Invalid, "corrupt")

	req := request(t, url+"/good", trust)
	req.Limits.Packed = 50
	wantError(t, req, fault.TooLarge, "50 bytes")
}

func TestAddressesThatAWorkerRefuses(t *testing.T) {
	wantError(t, request(t, "./app"), fault.Invalid, "local directory")
	for address, mention := range map[string]string{
		"s3://b/k":                  "takes no credentials",
		"git::http://git.example/r": "without encryption",
	} {
		req := request(t, address, "PATH=")
		req.Credentials.Password = "hunter2"
		wantError(t, req, fault.Invalid, mention)
	}
	wantError(t, Request{Address: source.Address{Kind: source.Git, URL: "ext::true"}}, fault.Invalid, "transport")
	wantError(t, Request{Address: source.Address{Kind: source.S3, URL: "gs://b/k"}}, fault.Invalid, "do not agree")
}

func TestRedact(t *testing.T) {
	got := redact(`pw; long-token; test; Get "https://u:p@h/x?sig=s": no`, source.Credentials{Password: "pw\n"},
		environment{"ARM_SAS_TOKEN": "long-token", "AWS_SECRET_ACCESS_KEY": "test"})
	if want := `***; ***; test; Get "https://h/x": no`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
