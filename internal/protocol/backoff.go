package protocol

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"furrow/internal/sleep"
)

// RateLimitReset is the header in which a server says how many seconds to wait before repeating a
// request that was over its rate limit. Such a request has done nothing.
const RateLimitReset = "X-RateLimit-Reset"

// maxThrottled is how long one request waits for the rate limit.
const maxThrottled = 2 * time.Minute

// sendWithBackoff sends a request, and repeats it after each wait that the server's rate limit asks for.
func sendWithBackoff(client *http.Client, req *http.Request) (*http.Response, error) {
	for deadline := time.Now().Add(maxThrottled); ; {
		resp, err := client.Do(req)
		if err != nil || resp.StatusCode != http.StatusTooManyRequests {
			return resp, err
		}
		seconds, _ := strconv.ParseUint(resp.Header.Get(RateLimitReset), 10, 16) // Waiting cures no other 429 soon.
		wait := time.Duration(seconds) * time.Second
		if wait == 0 || wait > time.Until(deadline) {
			return resp, nil
		}
		resp.Body.Close()
		if !sleep.For(req.Context(), wait+rand.N(wait/2)) {
			return nil, req.Context().Err()
		}
		req = req.Clone(req.Context())
		req.Body, err = req.GetBody()
		if err != nil {
			return nil, fmt.Errorf("rewind the request to send it again: %w", err)
		}
	}
}
