package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"encoding/xml"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	azureAccount = "furrow"
	azureKey     = "a dummy key for Azurite"
	azureSuffix  = "azurite.localhost"
	azureHost    = azureAccount + ".blob." + azureSuffix
)

// Azure is a running Azurite, with what the azurerm backend needs around it. That backend can only
// call https://ACCOUNT.blob.SUFFIX, so a metadata stub gives it a suffix, and a proxy leads that host to Azurite.
type Azure struct {
	// URL is the account's endpoint on loopback, which needs no proxy.
	URL string
	// Account and Key are the storage account and its access key.
	Account, Key string
	// CertFile is the certificate of Azurite and the stub.
	CertFile string

	proxyURL, metadataHost string
	client                 *http.Client
}

// Azurite starts Azurite for the length of the test.
func Azurite(t testing.TB) *Azure {
	t.Helper()
	addr := FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	certFile, keyFile, cert := azureCertificate(t)
	roots := x509.NewCertPool()
	roots.AddCert(cert.Leaf)
	a := &Azure{
		URL:      "https://" + addr + "/" + azureAccount,
		Account:  azureAccount,
		Key:      base64.StdEncoding.EncodeToString([]byte(azureKey)),
		CertFile: certFile,
		client:   &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}},
	}

	cmd := exec.Command(
		Program(t, "azurite-blob"), "--blobHost", host, "--blobPort", port, "--cert", certFile, "--key", keyFile,
		"--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck",
	)
	cmd.Dir = t.TempDir()
	cmd.Env = append(Environ(t), "AZURITE_ACCOUNTS="+a.Account+":"+a.Key)
	Serve(t, cmd, addr)

	proxy := httptest.NewServer(tunnel(azureHost+":443", addr))
	t.Cleanup(proxy.Close)
	metadata := httptest.NewUnstartedServer(http.HandlerFunc(serveAzureMetadata))
	metadata.TLS = &tls.Config{Certificates: []tls.Certificate{cert}}
	metadata.StartTLS()
	t.Cleanup(metadata.Close)
	a.proxyURL = proxy.URL
	a.metadataHost = metadata.Listener.Addr().String()
	return a
}

// Env implements ObjectStore. The azurerm backend needs only storage_account_name, container_name
// and key beside it. Under it, no https host can be reached but Azurite and loopback.
func (a *Azure) Env() []string {
	return []string{
		"HTTPS_PROXY=" + a.proxyURL,
		"SSL_CERT_FILE=" + a.CertFile,
		"ARM_ACCESS_KEY=" + a.Key,
		"ARM_METADATA_HOST=" + a.metadataHost,
		"ARM_METADATA_HOSTNAME=" + a.metadataHost,
		"ARM_USE_CLI=false",
		"AZURE_STORAGE_DOMAIN=blob." + azureSuffix,
	}
}

// SAS returns a token that may do anything with the account's blobs.
func (a *Azure) SAS() string {
	const permissions, services, resources, expiry, version = "rwdlac", "b", "sco", "2999-01-01T00:00:00Z", "2019-12-12"
	mac := hmac.New(sha256.New, []byte(azureKey))
	mac.Write([]byte(strings.Join([]string{
		a.Account, permissions, services, resources, "", expiry, "", "", version, "",
	}, "\n")))
	return url.Values{
		"sp": {permissions}, "ss": {services}, "srt": {resources}, "se": {expiry}, "sv": {version},
		"sig": {base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}.Encode()
}

// Source implements ObjectStore.
func (a *Azure) Source(container, blob string) string {
	return "azblob://" + a.Account + "/" + container + "/" + blob
}

// CreateBucket implements ObjectStore.
func (a *Azure) CreateBucket(t testing.TB, container string) {
	t.Helper()
	a.call(t, http.MethodPut, container, "&restype=container", nil)
}

// Put implements ObjectStore.
func (a *Azure) Put(t testing.TB, container, blob string, data []byte) {
	t.Helper()
	a.call(t, http.MethodPut, container+"/"+blob, "", data)
}

// Get implements ObjectStore.
func (a *Azure) Get(t testing.TB, container, blob string) []byte {
	t.Helper()
	return a.call(t, http.MethodGet, container+"/"+blob, "", nil)
}

// List implements ObjectStore.
func (a *Azure) List(t testing.TB, container string) []string {
	t.Helper()
	var listing struct {
		Names []string `xml:"Blobs>Blob>Name"`
	}
	if err := xml.Unmarshal(
		a.call(t, http.MethodGet, container, "&restype=container&comp=list", nil), &listing,
	); err != nil {
		t.Fatal(err)
	}
	return listing.Names
}

// Delete implements ObjectStore.
func (a *Azure) Delete(t testing.TB, container, blob string) {
	t.Helper()
	a.call(t, http.MethodDelete, container+"/"+blob, "", nil)
}

func (a *Azure) call(t testing.TB, method, path, query string, body []byte) []byte {
	t.Helper()
	return call(
		t, a.client, method, a.URL+"/"+escapePath(path)+"?"+a.SAS()+query, body,
		http.Header{"X-Ms-Blob-Type": {"BlockBlob"}},
	)
}

func serveAzureMetadata(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/metadata/endpoints" {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	cloud := fmt.Sprintf(
		`{"name": "Azurite", "resourceManager": %[1]q, "microsoftGraphResourceId": %[1]q, "suffixes": {"storage": %[2]q},
		"authentication": {"loginEndpoint": %[1]q, "audiences": [%[1]q], "tenant": "common", "identityProvider": "AAD"}}`,
		"https://"+r.Host+"/", azureSuffix,
	)
	if r.URL.Query().Get("api-version") == "2020-06-01" {
		// Engines before 1.11 ask for a list, and take the cloud that ARM_ENVIRONMENT names.
		cloud = "[" + cloud + "]"
	}
	fmt.Fprint(w, cloud)
}

// tunnel is a proxy that connects requests for one host to addr, and refuses all others.
func tunnel(host, addr string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != host {
			http.Error(w, "this proxy leads only to "+host, http.StatusForbidden)
			return
		}
		server, err := net.Dial("tcp", addr)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer server.Close()
		client, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(server, buffered)
			server.Close()
		}()
		_, _ = io.Copy(client, server)
	}
}

// azureCertificate makes a self-signed certificate for loopback and the account's host.
func azureCertificate(t testing.TB) (certFile, keyFile string, cert tls.Certificate) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(err)
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "Azurite"},
		DNSNames:    []string{azureHost},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(24 * time.Hour),
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(err)
	dir := t.TempDir()
	certFile = filepath.Join(dir, "cert.pem")
	keyFile = filepath.Join(dir, "key.pem")
	must(os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o644))
	must(os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	cert, err = tls.LoadX509KeyPair(certFile, keyFile)
	must(err)
	return certFile, keyFile, cert
}
