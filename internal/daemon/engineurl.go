//go:build unix

package daemon

import (
	"fmt"
	"net"
	"net/http"
	"time"
)

// engineURL returns the address at which the embedded worker's engines reach the server. They are other processes, so
// they cannot use the worker's in-memory connection. If the server listens for plain HTTP on loopback, they use that
// address. Otherwise they get a read-only port on loopback, because the server's certificate may not name this machine,
// and a proxy may stand in the way.
func engineURL(listener net.Listener, secure bool, handler http.Handler) (address string, stop func(), err error) {
	if bound := listener.Addr().(*net.TCPAddr); !secure && bound.IP.IsLoopback() {
		return "http://" + bound.String(), func() {}, nil
	} else if !secure && bound.IP.IsUnspecified() {
		return "http://" + (&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: bound.Port}).String(), func() {}, nil
	}
	loopback, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, fmt.Errorf("listen on loopback for engines: %w", err)
	}
	reads := http.NewServeMux()
	reads.Handle("GET /api/v2/", handler)
	web := &http.Server{Handler: reads, ReadHeaderTimeout: 30 * time.Second}
	go func() { _ = web.Serve(loopback) }() // It ends with stop.
	return "http://" + loopback.Addr().String(), func() { web.Close() }, nil
}
