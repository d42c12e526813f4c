package protocol

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/url"
	"sync/atomic"
)

// Failover sends requests to one of several servers that share a database. It stays with a server
// until that fails a request, and repeats nothing itself.
type Failover struct {
	servers   []*url.URL
	transport http.RoundTripper
	// current counts the moves from one server to the next.
	current atomic.Int64
}

// NewFailover returns a transport that replaces each request's scheme and host with a server's.
func NewFailover(servers []*url.URL, transport http.RoundTripper) *Failover {
	f := &Failover{servers: servers, transport: transport}
	// Start at a random server, so that workers with the same list spread over all the servers.
	f.current.Store(rand.N(int64(len(servers))))
	return f
}

// RoundTrip implements http.RoundTripper.
func (f *Failover) RoundTrip(req *http.Request) (*http.Response, error) {
	turn := f.current.Load()
	server := f.servers[turn%int64(len(f.servers))]
	req = req.Clone(req.Context())
	req.URL.Scheme = server.Scheme
	req.URL.Host = server.Host
	req.Host = ""
	resp, err := f.transport.RoundTrip(req)
	failed := err != nil || resp.StatusCode >= http.StatusInternalServerError
	if failed && !errors.Is(req.Context().Err(), context.Canceled) {
		// Move on only if no other request has. Requests that fail together would otherwise skip a good server.
		f.current.CompareAndSwap(turn, turn+1)
	}
	return resp, err
}

// CurrentURL returns the address of the server that the client's next request will go to.
func (c *Client) CurrentURL() string {
	if c.HTTP != nil {
		if f, ok := c.HTTP.Transport.(*Failover); ok {
			return f.servers[f.current.Load()%int64(len(f.servers))].String()
		}
	}
	return c.URL
}
