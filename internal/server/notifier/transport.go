package notifier

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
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
	transport := &http.Transport{
		Proxy:                  http.ProxyURL(proxy),
		DialContext:            dialer.DialContext,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: 64 << 10,
	}
	switch {
	case s.allowPrivate:
	case proxy == nil:
		// Checked at the socket, since a name can change its address between two look-ups.
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			dialled, err := netip.ParseAddrPort(address)
			if err != nil {
				return fmt.Errorf("read the dialled address: %w", err)
			}
			return checkAddress(host, dialled.Addr())
		}
	default:
		transport.TLSClientConfig = &tls.Config{ServerName: host, RootCAs: s.roots}
		if proxy.Scheme == "https" {
			// The transport would check the proxy's certificate against the target's name too.
			transport.DialTLSContext = (&tls.Dialer{}).DialContext
		}
		return s.throughProxy(transport, req)
	}
	return transport.RoundTrip(req)
}

var errTunnelForbidden = errors.New("the proxy answered 403 Forbidden; have it allow this host")

// throughProxy asks the proxy for a checked address. If the proxy's rules forbid that, as those that allow only
// certain names do, it asks for the name. The proxy may find another address for that, so only HTTPS gets this
// second try: no request is sent until the other end has shown a certificate for a name that was found to be public.
func (s *Sender) throughProxy(transport *http.Transport, req *http.Request) (*http.Response, error) {
	transport.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, answer *http.Response) error {
		if answer.StatusCode == http.StatusForbidden {
			return errTunnelForbidden
		}
		return nil
	}
	byName := req.Clone(req.Context())
	if err := s.pin(req); err != nil {
		return nil, err
	}
	resp, err := transport.RoundTrip(req)
	if !errors.Is(err, errTunnelForbidden) {
		return resp, err
	}
	byName.Body, err = byName.GetBody()
	if err != nil {
		return nil, fmt.Errorf("read the body again: %w", err)
	}
	return transport.RoundTrip(byName)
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
