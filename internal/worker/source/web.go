package source

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"

	"github.com/bgentry/go-netrc/netrc"

	"furrow/internal/core/source"
)

// maxAnswer bounds a page, a listing or a list of checksums.
const maxAnswer = 16 << 20

// webClient makes the requests of one fetch, with the passwords that belong to each host.
type webClient struct {
	*http.Client
	req Request
	env environment
}

func (c webClient) newRequest(ctx context.Context, address string) (*http.Request, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	if (source.Address{URL: address}).Unencrypted() {
		return r, nil
	}
	username, password, err := c.loginFor(r.URL)
	if username != "" || password != "" {
		r.SetBasicAuth(username, password)
	}
	return r, err
}

// loginFor gives the Secret's login to the source's own host. Otherwise it looks in .netrc, as the engines do.
func (c webClient) loginFor(u *url.URL) (username, password string, err error) {
	username, password, err = c.req.Credentials.Basic()
	if err != nil || username+password != "" && hostOf(c.req.Address.URL) == u.Host {
		return cmp.Or(username, u.User.Username()), password, err
	}
	file := cmp.Or(c.env["NETRC"], c.env.inHome(".netrc"))
	var text []byte
	// A Profile may have chosen the path, so it is read with no more than a run's rights.
	err = c.req.Sandbox.Box().Do(func() (err error) {
		text, err = os.ReadFile(file)
		return err
	})
	// Most homes have no such file, and one that cannot be read gives no login.
	if err != nil && c.env["NETRC"] != "" && !errors.Is(err, fs.ErrNotExist) {
		return "", "", fmt.Errorf("read NETRC: %w", err)
	}
	logins, err := netrc.Parse(bytes.NewReader(text))
	if err != nil {
		return "", "", badVariable(file, "a valid netrc file")
	}
	if machine := logins.FindMachine(u.Host); machine != nil {
		return machine.Login, machine.Password, nil
	}
	return "", "", nil
}

// hostOf returns a URL's host and port, or "" if it has none.
func hostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Host
}

// answer is a small response that has been read whole.
type answer struct {
	status int
	header http.Header
	body   []byte
	// url is where the redirects ended.
	url *url.URL
}

// ask makes a request. If the status is no success, it returns the answer as well as an error.
func ask(client *http.Client, r *http.Request) (answer, error) {
	resp, err := client.Do(r)
	if err != nil {
		return answer{}, withoutURL(err)
	}
	defer resp.Body.Close()
	a := answer{status: resp.StatusCode, header: resp.Header, url: resp.Request.URL}
	if resp.StatusCode/100 != 2 {
		return a, statusError(resp.StatusCode, "")
	}
	a.body, err = io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	if err != nil {
		return a, fmt.Errorf("read the answer: %w", err)
	}
	return a, nil
}

func decodeJSON(r io.Reader, into any) error {
	if err := json.NewDecoder(io.LimitReader(r, maxAnswer)).Decode(into); err != nil {
		return fmt.Errorf("the server's answer is not the JSON that was expected: %w", err)
	}
	return nil
}
