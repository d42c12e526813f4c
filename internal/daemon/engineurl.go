//go:build unix

package daemon

import (
	"fmt"
	"net"
	"net/http"
	"time"
)

// engineURL returns where the engines of the embedded worker reach the server, which they cannot
// do through memory. Unless the server's own address is plain HTTP on loopback, they get a port there that
// takes only reads: its certificate need not name this machine, and a proxy may stand in the way.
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
