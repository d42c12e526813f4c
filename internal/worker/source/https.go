package source

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
)

const (
	maxRedirects   = 10
	modifiedMarker = " modified:"
)

// newClient returns a client that follows env's proxy and certificate variables.
func newClient(env environment) (*http.Client, error) {
	proxy := (&httpproxy.Config{
		HTTPProxy:  env.first("HTTP_PROXY", "http_proxy"),
		HTTPSProxy: env.first("HTTPS_PROXY", "https_proxy"),
		NoProxy:    env.first("NO_PROXY", "no_proxy"),
	}).ProxyFunc()
	roots, err := trustedRoots(env["SSL_CERT_FILE"])
	if err != nil {
		return nil, err
	}
	return &http.Client{
		Transport: &http.Transport{
			Proxy:                 func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
			DialContext:           (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSClientConfig:       &tls.Config{RootCAs: roots},
			TLSHandshakeTimeout:   30 * time.Second,
			ResponseHeaderTimeout: 2 * time.Minute,
			// Some servers label a tar.gz "Content-Encoding: gzip", and it must stay compressed.
			DisableCompression: true,
		},
		CheckRedirect: checkRedirect,
	}, nil
}

// trustedRoots adds the certificates in file to the system's. With no file it returns nil, which means the system's.
func trustedRoots(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("read SSL_CERT_FILE: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("SSL_CERT_FILE %s holds no PEM certificate", file)
	}
	return roots, nil
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return fmt.Errorf("more than %d redirects", maxRedirects)
	}
	if next.URL.Scheme != "https" && via[len(via)-1].URL.Scheme == "https" {
		return errors.New("the server redirects to http://, which is not followed; serve the archive over https")
	}
	// The HTTP client would pass it on to a subdomain, or to another port.
	if next.URL.Host != via[0].URL.Host {
		next.Header.Del("Authorization")
	}
	return nil
}

// errNoArchive is the answer of a URL that may be a page which says where the code is.
var errNoArchive = fault.New(fault.Invalid, "the server sends neither an archive (zip, tar.gz, tar.bz2 or tar.xz) "+
	"nor a location in X-Terraform-Get; check the address, and put git:: before a repository")

// fetchArchive names a revision by its ETag or, lacking one, by its digest. Last-Modified then
// only saves downloads: it is too coarse to tell two versions apart.
func fetchArchive(ctx context.Context, req Request, client webClient) (Result, error) {
	get, err := client.newRequest(ctx, req.Address.URL)
	if err != nil {
		return Result{}, err
	}
	known := req.Known
	var since string
	etag, conditional := knownETag(req)
	if conditional {
		get.Header.Set("If-None-Match", etag)
	} else {
		req.Known, since, conditional = strings.Cut(known, modifiedMarker)
		if conditional {
			get.Header.Set("If-Modified-Since", since)
		}
	}
	resp, err := client.Do(get)
	if err != nil {
		return Result{}, withoutURL(err)
	}
	defer resp.Body.Close()

	modified := resp.Header.Get("Last-Modified")
	if resp.StatusCode == http.StatusNotModified && conditional {
		if since == "" || modified == since {
			return Result{Revision: known}, nil
		}
		// "Not newer" is also the answer after a rollback to an older file.
		get.Header.Del("If-Modified-Since")
		resp, err = client.Do(get)
		if err != nil {
			return Result{}, withoutURL(err)
		}
		defer resp.Body.Close()
		modified = resp.Header.Get("Last-Modified")
	}
	if resp.StatusCode != http.StatusOK {
		return Result{}, statusError(resp.StatusCode, "")
	}
	body := bufio.NewReader(resp.Body)
	head, err := body.Peek(archive.MagicLength)
	if (err == nil || errors.Is(err, io.EOF)) && !archive.Recognizes(head) {
		return Result{}, errNoArchive
	}
	etag = resp.Header.Get("ETag")
	if req.hops > 0 {
		// A validator holds for one URL, and the next poll may be led to another.
		etag = ""
		modified = ""
	}
	result, err := download(ctx, req, etagRevision(etag), resp.ContentLength, body)
	switch {
	case err != nil:
		return Result{}, err
	case result.Tree.IsZero():
		result.Revision = known
	case etag == "" && isSettled(modified, resp.Header.Get("Date")):
		result.Revision += modifiedMarker + modified
	}
	return result, nil
}

// isSettled reports whether the second of the last change is over, so that a later change must show a later time.
func isSettled(lastModified, date string) bool {
	modified, err1 := http.ParseTime(lastModified)
	now, err2 := http.ParseTime(date)
	return err1 == nil && err2 == nil && now.Sub(modified) > time.Second
}

// statusError explains a failed request. code is the store's own name for the failure, if it has one.
func statusError(status int, code string) error {
	answer := strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
	if code != "" {
		answer += fmt.Sprintf(" (%.100s)", code)
	}
	switch status {
	case http.StatusNotFound:
		return fmt.Errorf("the server answered %s; check that the archive exists", answer)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("the server answered %s; check that the archive exists and that the worker may read it", answer)
	}
	return fmt.Errorf("the server answered %s", answer)
}

// badVariable refuses a variable by name. Parsers' own messages are left out, as they quote their input.
func badVariable(name, want string) error {
	return fault.New(fault.Invalid, "%s is not %s; correct it in the environment of the worker or the Profile", name, want)
}
