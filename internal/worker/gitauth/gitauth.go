// Package gitauth gives git the credentials for private modules, while an engine installs them.
//
// No credential is written to a file, a URL or an argument list. Passwords reach git through a credential helper
// that reads the environment, and ssh keys stay in this process, behind an agent.
package gitauth

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"strings"

	"furrow/internal/core/source"
)

// Grant lets the programs that have its environment sign in, until it is closed.
type Grant struct {
	// Env is to be added to the programs' environment.
	Env   []string
	agent *keyAgent
}

// Open returns a grant for programs whose environment is environ. temp is a directory with a short path, which they
// can read. Of several credentials for one repository, the first wins.
func Open(access []source.Access, environ []string, temp string) (*Grant, error) {
	var remotes []remote
	for _, a := range access {
		if r, ok := parseRemote(a); ok {
			remotes = append(remotes, r)
		}
	}
	env, err := passwordEnv(remotes, environ)
	if err != nil {
		return nil, err
	}
	agent, err := startAgent(remotes, temp)
	if err != nil {
		return nil, err
	}
	return &Grant{Env: append(env, agent.env(environ)...), agent: agent}, nil
}

// Close ends the use of the keys, and removes the grant's files.
func (g *Grant) Close() error { return g.agent.close() }

// Check returns the error that Open would give for malformed credentials.
func Check(c source.Credentials) error {
	_, _, err := c.Basic()
	if err == nil && c.SSHKey != "" {
		_, err = parseKey(c.SSHKey)
	}
	return err
}

// Secrets returns the values to mask, which include the form that a password has in a traced request.
func Secrets(access []source.Access) []string {
	var secrets []string
	for _, a := range access {
		secrets = append(secrets, a.Credentials.Secrets()...)
		r, _ := parseRemote(a)
		if username, password, err := r.login(); err == nil && password != "" {
			secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(username+":"+password)))
		}
	}
	return secrets
}

// remote is a repository on a server, with its credentials.
type remote struct {
	source.Credentials
	url *url.URL
	// path has no slash at either end, and no ".git".
	path string
}

func parseRemote(a source.Access) (remote, bool) {
	address := a.URL
	if !strings.Contains(address, "://") {
		address = source.SCPToSSH(address)
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return remote{url: &url.URL{}}, false
	}
	return remote{a.Credentials, u, strings.TrimSuffix(strings.Trim(u.EscapedPath(), "/"), ".git")}, true
}

// origin returns the scheme and host that may be sent the password, or "" if that would not be encrypted.
// A repository that is reached over ssh has its web server at the same name.
func (r remote) origin() string {
	switch {
	case source.Address{URL: r.url.String()}.Unencrypted():
		return ""
	case r.url.Scheme == "ssh":
		return "https://" + strings.TrimSuffix(r.url.Host, ":"+r.url.Port())
	case r.url.Scheme == "https" || r.url.Scheme == "http":
		return r.url.Scheme + "://" + r.url.Host
	}
	return ""
}

func (r remote) login() (username, password string, err error) {
	username, password, err = r.Basic()
	if r.url.Scheme != "ssh" {
		username = cmp.Or(username, r.url.User.Username())
	}
	return cmp.Or(username, "x-access-token"), password, err
}

// lookup returns a variable's value. Later entries win.
func lookup(environ []string, name string) (value string) {
	for _, entry := range environ {
		if rest, ok := strings.CutPrefix(entry, name+"="); ok {
			value = rest
		}
	}
	return value
}
