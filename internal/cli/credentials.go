package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/atomicfile"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
)

// credentials are what `furrow login` has saved.
type credentials struct {
	// Current is the URL of the last login, which commands use when FURROW_URL is not set.
	Current string                `json:"current,omitempty"`
	Servers map[string]savedLogin `json:"servers"`

	path string
}

type savedLogin struct {
	Token        string `json:"token"`
	Organization string `json:"organization,omitempty"`
	// Given marks a token that the user supplied. Something else may be using it, so logging out must not revoke it.
	Given bool `json:"given,omitempty"`
}

// loadCredentials reads the saved logins. There are none if the file or the home directory is missing.
func loadCredentials() (credentials, error) {
	c := credentials{Servers: map[string]savedLogin{}}
	if dir, err := os.UserConfigDir(); err == nil {
		c.path = filepath.Join(dir, "furrow", "credentials.json")
	}
	text, err := os.ReadFile(c.path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return c, fmt.Errorf("read the saved login: %w", err)
	}
	// The decoder's own message is not shown, because it may quote a token.
	if json.Unmarshal(text, &c) != nil || c.Servers == nil {
		return c, fault.New(fault.Invalid, "%s is damaged; delete it, and run `furrow login URL` again", c.path)
	}
	return c, nil
}

func (c credentials) save() error {
	if c.path == "" {
		return fault.New(fault.Invalid, "there is nowhere to save a login; set HOME")
	}
	text, err := json.MarshalIndent(c, "", "  ")
	if err == nil {
		err = os.MkdirAll(filepath.Dir(c.path), 0o700)
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(c.path, append(text, '\n'), 0o600)
}

// ServerURL checks a server's address, and returns the one spelling under which its login is saved.
func ServerURL(address string) (string, bool) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" ||
		u.Fragment != "" {
		return "", false
	}
	host := strings.ToLower(u.Host)
	if u.Scheme == "https" {
		host = strings.TrimSuffix(host, ":443")
	}
	return u.Scheme + "://" + host + strings.TrimSuffix(u.EscapedPath(), "/"), true
}

// NewClient returns a client of the server that the environment names, or else of a saved login.
// A token is only ever sent to the server that it was given with.
func NewClient() (*protocol.Client, error) {
	if environmentToken() != "" {
		return clientOfEnvironment()
	}
	saved, err := loadCredentials()
	if err != nil {
		return nil, err
	}
	address, _ := ServerURL(cmp.Or(os.Getenv("FURROW_URL"), saved.Current))
	login, ok := saved.Servers[address]
	if !ok {
		_, err := clientOfEnvironment()
		return nil, fault.New(fault.Invalid, "%v, or run `furrow login URL`", err)
	}
	return &protocol.Client{
		URL:          address,
		Token:        login.Token,
		Organization: cmp.Or(os.Getenv("FURROW_ORGANIZATION"), login.Organization),
	}, nil
}

// environmentToken returns FURROW_TOKEN, less the byte-order mark and line end that $(cat FILE) may leave on it.
func environmentToken() string {
	return strings.TrimFunc(os.Getenv("FURROW_TOKEN"), func(c rune) bool { return c <= ' ' || c > '~' })
}
