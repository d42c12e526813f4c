package testenv

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"io"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"
)

// ObjectStore is what the three cloud doubles have in common. For Azure, a bucket is a container.
// Every method fails the test if the double refuses.
type ObjectStore interface {
	// Env points SDKs and engines at the double, with dummy credentials. Add it to Environ.
	Env() []string
	// Source returns the address of an object as a workspace's source.
	Source(bucket, key string) string
	CreateBucket(t testing.TB, bucket string)
	Put(t testing.TB, bucket, key string, data []byte)
	Get(t testing.TB, bucket, key string) []byte
	// List returns the keys in a bucket, in order, up to a thousand.
	List(t testing.TB, bucket string) []string
	Delete(t testing.TB, bucket, key string)
}

// AWS is a running moto, which stands in for S3 and every other AWS service.
type AWS struct{ URL string }

// Moto starts moto for the length of the test.
func Moto(t testing.TB) *AWS {
	t.Helper()
	addr := FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	cmd := exec.Command(Program(t, "moto_server"), "-H", host, "-p", port)
	cmd.Env = Environ(t)
	Serve(t, cmd, addr)
	return &AWS{URL: "http://" + addr}
}

// Env implements ObjectStore. The s3 backend needs only bucket and key beside it.
func (a *AWS) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + a.URL,
		"AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID=test",
		"AWS_SECRET_ACCESS_KEY=test",
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// Source implements ObjectStore.
func (a *AWS) Source(bucket, key string) string { return "s3://" + bucket + "/" + key }

// CreateBucket implements ObjectStore.
func (a *AWS) CreateBucket(t testing.TB, bucket string) {
	t.Helper()
	a.call(t, http.MethodPut, bucket, nil)
}

// Put implements ObjectStore.
func (a *AWS) Put(t testing.TB, bucket, key string, data []byte) {
	t.Helper()
	a.call(t, http.MethodPut, bucket+"/"+key, data)
}

// Get implements ObjectStore.
func (a *AWS) Get(t testing.TB, bucket, key string) []byte {
	t.Helper()
	return a.call(t, http.MethodGet, bucket+"/"+key, nil)
}

// List implements ObjectStore.
func (a *AWS) List(t testing.TB, bucket string) []string {
	t.Helper()
	var listing struct {
		Keys []string `xml:"Contents>Key"`
	}
	if err := xml.Unmarshal(a.call(t, http.MethodGet, bucket, nil), &listing); err != nil {
		t.Fatal(err)
	}
	return listing.Keys
}

// Delete implements ObjectStore.
func (a *AWS) Delete(t testing.TB, bucket, key string) {
	t.Helper()
	a.call(t, http.MethodDelete, bucket+"/"+key, nil)
}

func (a *AWS) call(t testing.TB, method, path string, body []byte) []byte {
	t.Helper()
	// moto reads the service and region from the signature, and does not verify it.
	return call(t, http.DefaultClient, method, a.URL+"/"+escapePath(path), body, http.Header{
		"Authorization": {
			"AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=0",
		},
		"Content-Type": {"application/octet-stream"},
	})
}

// GCS is a running fake-gcs-server.
type GCS struct{ URL string }

// FakeGCS starts fake-gcs-server for the length of the test.
func FakeGCS(t testing.TB) *GCS {
	t.Helper()
	addr := FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	cmd := exec.Command(Program(t, "fake-gcs-server"), "-scheme", "http", "-host", host, "-port", port,
		"-backend", "memory", "-public-host", addr, "-external-url", "http://"+addr)
	cmd.Env = Environ(t)
	Serve(t, cmd, addr)
	return &GCS{URL: "http://" + addr}
}

// Env implements ObjectStore. The gcs backend needs only bucket and prefix beside it.
func (g *GCS) Env() []string {
	return []string{
		"STORAGE_EMULATOR_HOST=" + g.URL,
		"GOOGLE_STORAGE_CUSTOM_ENDPOINT=" + g.URL + "/storage/v1/",
		"GOOGLE_OAUTH_ACCESS_TOKEN=test",
		// Any metadata look-up stays on loopback.
		"GCE_METADATA_HOST=" + strings.TrimPrefix(g.URL, "http://"),
	}
}

// Source implements ObjectStore.
func (g *GCS) Source(bucket, key string) string { return "gs://" + bucket + "/" + key }

// CreateBucket implements ObjectStore.
func (g *GCS) CreateBucket(t testing.TB, bucket string) {
	t.Helper()
	g.call(t, http.MethodPost, "/storage/v1/b", []byte(`{"name":"`+bucket+`"}`))
}

// Put implements ObjectStore.
func (g *GCS) Put(t testing.TB, bucket, key string, data []byte) {
	t.Helper()
	g.call(t, http.MethodPost, "/upload/storage/v1/b/"+bucket+"/o?uploadType=media&name="+url.QueryEscape(key), data)
}

// Get implements ObjectStore.
func (g *GCS) Get(t testing.TB, bucket, key string) []byte {
	t.Helper()
	return g.call(t, http.MethodGet, "/storage/v1/b/"+bucket+"/o/"+url.PathEscape(key)+"?alt=media", nil)
}

// List implements ObjectStore.
func (g *GCS) List(t testing.TB, bucket string) []string {
	t.Helper()
	var listing struct{ Items []struct{ Name string } }
	if err := json.Unmarshal(g.call(t, http.MethodGet, "/storage/v1/b/"+bucket+"/o", nil), &listing); err != nil {
		t.Fatal(err)
	}
	var keys []string
	for _, item := range listing.Items {
		keys = append(keys, item.Name)
	}
	return keys
}

// Delete implements ObjectStore.
func (g *GCS) Delete(t testing.TB, bucket, key string) {
	t.Helper()
	g.call(t, http.MethodDelete, "/storage/v1/b/"+bucket+"/o/"+url.PathEscape(key), nil)
}

func (g *GCS) call(t testing.TB, method, path string, body []byte) []byte {
	t.Helper()
	return call(t, http.DefaultClient, method, g.URL+path, body, http.Header{})
}

// call makes a request that must succeed. The doubles use no SDK, so that every test binary stays quick to link.
func call(t testing.TB, client *http.Client, method, address string, body []byte, header http.Header) []byte {
	t.Helper()
	req, err := http.NewRequest(method, address, bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header = header
	req.Close = true
	resp, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s, %v\n%s", method, req.URL.Path, resp.Status, err, answer)
	}
	return answer
}

func escapePath(path string) string { return (&url.URL{Path: path}).EscapedPath() }
