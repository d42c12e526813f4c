package source

import (
	"cmp"
	"strings"

	"furrow/internal/core/fault"
)

// Credentials open a private repository, web server or registry. They come from a Secret.
// A stored source's ID is a hash of this JSON.
type Credentials struct {
	// Username and Password are sent only to the host that they were given for, and never unencrypted over a network.
	// A token goes in Password, and needs no Username.
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	// SSHKey is a private key without a passphrase.
	SSHKey string `json:"sshKey,omitempty"`
	// KnownHosts is the text of a known_hosts file. Without it, the worker's own must list the host.
	KnownHosts string `json:"knownHosts,omitempty"`
}

// CredentialsIn reads the keys of a Secret. The key token stands in for password.
func CredentialsIn(secret map[string]string) Credentials {
	return Credentials{
		Username:   secret["username"],
		Password:   cmp.Or(secret["password"], secret["token"]),
		SSHKey:     secret["sshKey"],
		KnownHosts: secret["knownHosts"],
	}
}

// Usable reports whether there is something to sign in with.
func (c Credentials) Usable() bool { return c.Password != "" || c.SSHKey != "" }

// Basic returns the name and password. A value that was read from a file often ends in a line break.
func (c Credentials) Basic() (username, password string, err error) {
	username = strings.TrimRight(c.Username, "\r\n")
	password = strings.TrimRight(c.Password, "\r\n")
	if strings.ContainsAny(username+password, "\r\n\x00") {
		return "", "", fault.New(fault.Invalid, "the username or password has a line break in it; correct the Secret")
	}
	return username, password, nil
}

// Secrets returns the values that must be masked.
func (c Credentials) Secrets() []string {
	return []string{strings.TrimSpace(c.Password), c.SSHKey}
}

// Access is the credentials for a repository. They also open the other repositories on its host.
type Access struct {
	URL         string      `json:"url"`
	Credentials Credentials `json:"credentials"`
}
