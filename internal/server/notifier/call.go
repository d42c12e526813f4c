package notifier

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// maxAnswer bounds what Call reads.
const maxAnswer = 1 << 20

// Call sends a request to an API under the address rule, and returns the answer. The URL must hold no secret.
func (s *Sender) Call(req *http.Request) (status int, body []byte, err error) {
	if err := s.Check(req.URL.String()); err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithTimeout(req.Context(), s.timeout)
	defer cancel()
	host := req.URL.Host
	resp, err := s.roundTrip(req.WithContext(ctx))
	if err != nil {
		return 0, nil, fmt.Errorf("call %s: %w", host, err)
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	if err != nil {
		return 0, nil, fmt.Errorf("read the answer of %s: %w", host, err)
	}
	return resp.StatusCode, body, nil
}
