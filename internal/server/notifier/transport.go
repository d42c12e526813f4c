package notifier

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"syscall"
)

// roundTrip sends the request under the address rule. It uses no http.Client, which would
// follow redirects and put the URL in its errors.
func (s *Sender) roundTrip(req *http.Request) (*http.Response, error) {
	proxy, err := s.proxy(req)
	if err != nil {
		// The error would quote the proxy's password.
		return nil, errors.New("the server's HTTP_PROXY or HTTPS_PROXY cannot be used")
	}
	host, dialer := req.URL.Hostname(), &net.Dialer{}
	transport := &http.Transport{Proxy: http.ProxyURL(proxy), DialContext: dialer.DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10}
	switch {
	case s.allowPrivate:
	case proxy == nil:
		// Checked at the socket, since a name can change its address between two look-ups.
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			dialled, err := netip.ParseAddrPort(address)
			if err != nil {
				return err
			}
			return checkAddress(host, dialled.Addr())
		}
	default:
		if err := s.pin(req); err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{ServerName: host}
		if proxy.Scheme == "https" {
			// The transport would check the proxy's certificate against the target's name too.
			transport.DialTLSContext = (&tls.Dialer{}).DialContext
		}
	}
	return transport.RoundTrip(req)
}

// pin puts a checked address in place of the request's host name. A proxy is the operator's own and
// may be private; but given a name, it would look that up itself, and could get another answer.
func (s *Sender) pin(req *http.Request) error {
	u := req.URL
	addrs, err := s.lookup(req.Context(), "ip", u.Hostname())
	if err != nil {
		return fmt.Errorf("%w; only with --allow-private-notifications are names left to the proxy", err)
	}
	for i, addr := range addrs {
		if err := checkAddress(u.Hostname(), addr); err != nil {
			return err
		}
		addrs[i] = addr.Unmap()
	}
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	// IPv4 sorts first, and is what a proxy is likeliest to have.
	u.Host = net.JoinHostPort(slices.MinFunc(addrs, netip.Addr.Compare).String(), port)
	if u.Scheme == "http" {
		// Otherwise the request line is built from the Host header.
		u.Opaque = "//" + u.Host + u.EscapedPath()
	}
	return nil
}
