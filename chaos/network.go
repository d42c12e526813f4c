//go:build linux

package main

import (
	"bytes"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// condition is the state of a network.
type condition int32

const (
	fair condition = iota
	// cut resets every connection, and silent passes nothing on until it is over.
	cut
	silent
	// deaf delivers requests, and loses their answers.
	deaf
	slow
)

// weather is the condition of one host's links.
type weather struct {
	busy      sync.Mutex
	condition atomic.Int32
	// open are the connections that a cut must close.
	open sync.Map
}

func (w *weather) is(c condition) bool { return condition(w.condition.Load()) == c }

func (w *weather) set(c condition) {
	w.condition.Store(int32(c))
	for conn := range w.open.Range {
		if c == cut {
			conn.(net.Conn).Close()
		}
	}
}

// pass waits for as long as a packet would, and reports whether it arrives.
func (w *weather) pass(longest time.Duration) bool {
	if w.is(slow) {
		time.Sleep(rand.N(longest))
	}
	for w.is(silent) {
		time.Sleep(20 * time.Millisecond)
	}
	return !w.is(cut)
}

// httpLink stands between a worker and a server, and shows witness each state that the server acknowledges.
func httpLink(w *weather, server string, witness func(state []byte)) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server})
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 16}
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || !w.pass(800*time.Millisecond) {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		one := *proxy
		one.ModifyResponse = func(resp *http.Response) error {
			if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/artifacts/state") &&
				resp.StatusCode == http.StatusOK {
				witness(body)
			}
			if !w.pass(800*time.Millisecond) || w.is(deaf) {
				return http.ErrAbortHandler
			}
			return nil
		}
		one.ServeHTTP(out, r)
	})
}

// tcpLink stands between a server and PostgreSQL, until the listener is closed.
func tcpLink(w *weather, listener net.Listener, target string) {
	carry := func(to, from net.Conn) {
		defer to.Close()
		defer from.Close()
		w.open.Store(from, true)
		defer w.open.Delete(from)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if err != nil || !w.pass(30*time.Millisecond) {
				return
			}
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", target)
		if err != nil {
			near.Close()
			continue
		}
		go carry(far, near)
		go carry(near, far)
	}
}

// anyServer sends each request to a server at random, as a load balancer with no memory and no health checks would.
type anyServer []*server

func (servers anyServer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Host = servers[rand.N(len(servers))].address
	r.Host = ""
	return http.DefaultTransport.RoundTrip(r)
}
