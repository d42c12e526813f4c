// Package notifier sends events to webhooks and to Slack, and calls run tasks.
package notifier

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/mask"
	"furrow/internal/core/notify"
)

// Timeout bounds one attempt, from the look-up to the answer.
const Timeout = 10 * time.Second

// Sender delivers events. It is safe for concurrent use.
type Sender struct {
	allowPrivate bool
	timeout      time.Duration
	proxy        func(*http.Request) (*url.URL, error)
	lookup       func(ctx context.Context, network, host string) ([]netip.Addr, error)
	// roots, unless it is nil, replaces the system's certificate authorities behind a proxy.
	roots *x509.CertPool
}

// New returns a Sender that uses the environment's proxy. Unless allowPrivate, it reaches only public
// addresses, so that those who write Notifications cannot call into the server's own network.
func New(allowPrivate bool) *Sender {
	return &Sender{
		allowPrivate: allowPrivate,
		timeout:      Timeout,
		proxy:        http.ProxyFromEnvironment,
		lookup:       net.DefaultResolver.LookupNetIP,
	}
}

// Check refuses a target that Send is sure to refuse. It looks up no names.
func (s *Sender) Check(target string) error {
	u, err := url.Parse(target)
	if err == nil && u.Hostname() != "" && !s.allowPrivate {
		if err := checkHost(u.Hostname()); err != nil {
			return err
		}
	}
	return notify.CheckURL(target)
}

// Send makes one attempt to deliver the event, and follows no redirect. A refused target gives
// fault.Invalid. No error holds more of the target than its host.
func (s *Sender) Send(ctx context.Context, format notify.Format, target, signingKey string, event notify.Event) error {
	if err := s.Check(target); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	req, err := newRequest(ctx, format, target, signingKey, event)
	if err != nil {
		return err
	}
	return s.post(req)
}

func newRequest(
	ctx context.Context, format notify.Format, target, signingKey string, event notify.Event,
) (*http.Request, error) {
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"furrow"}}
	var body []byte
	var err error
	switch format {
	case notify.Slack:
		body, err = json.Marshal(newSlackMessage(event))
	case notify.Webhook, "":
		body, err = json.Marshal(event)
		header.Set("Furrow-Event", string(event.Type))
		header.Set("Furrow-Delivery", event.ID)
		if signingKey != "" {
			mac := hmac.New(sha256.New, []byte(signingKey))
			mac.Write(body)
			header.Set("Furrow-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		}
	default:
		return nil, fault.OneOf(format, notify.Webhook, notify.Slack)
	}
	if err != nil {
		return nil, fmt.Errorf("encode event %s: %w", event.ID, err)
	}
	return newPost(ctx, target, body, header)
}

func (s *Sender) post(req *http.Request) error {
	host := req.URL.Host
	// A malformed answer is quoted in the error, and may echo the request.
	secret := mask.New([]string{req.URL.RequestURI(), req.URL.EscapedPath(), req.URL.Path, req.URL.RawQuery})
	resp, err := s.roundTrip(req)
	switch {
	case err == nil:
	case req.Context().Err() != nil:
		return fmt.Errorf("%s did not answer: %w", host, req.Context().Err())
	case secret.In(err.Error()):
		return fmt.Errorf("send to %s: %s", host, secret.Text(err.Error()))
	case fault.CodeOf(err) != "":
		// Only a refusal's own message is shown, so the host must be part of it.
		return fault.New(fault.CodeOf(err), "send to %s: %v", host, err)
	default:
		return fmt.Errorf("send to %s: %w", host, err)
	}
	defer resp.Body.Close()
	switch code := resp.StatusCode; code / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("%s answered %d %s; redirects are not followed, so give the final URL",
			host, code, http.StatusText(code))
	default:
		return fmt.Errorf("%s answered %d %s", host, code, http.StatusText(code))
	}
}
