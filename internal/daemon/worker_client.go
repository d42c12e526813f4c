//go:build unix

package daemon

import (
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"furrow/internal/cli"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
)

// newWorkerClient returns a client of the servers in FURROW_URL, which a worker may give as a list,
// and says whether they are all on loopback.
func newWorkerClient(slots int) (client *protocol.Client, local bool, err error) {
	local = true
	var servers []*url.URL
	for address := range strings.SplitSeq(os.Getenv("FURROW_URL"), ",") {
		one, err := cli.ClientAt(strings.TrimSpace(address))
		if err != nil {
			return nil, false, err
		}
		server, _ := url.Parse(strings.TrimSuffix(one.URL, "/")) // ClientAt has parsed it.
		servers = append(servers, server)
		if server.Path != servers[0].Path {
			return nil, false, fault.New(fault.Invalid, "the servers in FURROW_URL may differ only in scheme, host and port")
		}
		client = one
		local = local && isLoopback(one.URL)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// Each job has a heartbeat, a log and a state on their way at once.
	transport.MaxIdleConnsPerHost = 3*slots + 1
	// Over HTTP/2, a dead connection is reused even after a request on it has timed out. Pings find and close it.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second}
	client.HTTP = &http.Client{Transport: protocol.NewFailover(servers, transport)}
	return client, local, nil
}
