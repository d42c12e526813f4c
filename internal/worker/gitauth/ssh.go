package gitauth

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"furrow/internal/core/fault"
)

// keyAgent signs with the keys, so that no program of the run can read them. It is nil if there are none.
type keyAgent struct {
	// prefix begins the path of the socket and of each file.
	prefix   string
	listener net.Listener
	keyring  agent.Agent
	files    []string
	script   string
	// hangUp ends the connections that have outlived their init.
	hangUp context.CancelFunc
}

// wrapperStart finds the host and the remote command, which git and git-lfs give as ssh's last two arguments.
// A server that refuses a key or a repository has read nothing from git, so the next attempt can take its place.
const wrapperStart = `for argument; do host=$command; command=$argument; done
host=$(printf %s "${host##*@}" | tr '[:upper:]' '[:lower:]')
usual() { eval "$FURROW_GIT_SSH"' "$@"'; }
`

func startAgent(remotes []remote, temp string) (_ *keyAgent, err error) {
	ctx, hangUp := context.WithCancel(context.Background())
	a := &keyAgent{hangUp: hangUp, prefix: filepath.Join(temp, "git-"+rand.Text()[:8]), keyring: agent.NewKeyring()}
	defer func() {
		if err != nil {
			err = errors.Join(err, a.close())
		}
	}()
	var own, siblings strings.Builder
	for _, r := range remotes {
		if r.SSHKey == "" {
			continue
		}
		options, err := a.add(r)
		if err != nil {
			return nil, err
		}
		host := quote(strings.ToLower(r.url.Hostname()))
		attempt := fmt.Sprintf(`test "$host" = %s && usual %s "$@" && exit`, host, options)
		isOwn := fmt.Sprintf(`case "$command " in *[\ \'/]%s[.\ \'/]*)`, quote(r.path))
		fmt.Fprintf(&own, "%s %s;; esac\n", isOwn, attempt)
		fmt.Fprintf(&siblings, "%s ;; *) %s;; esac\n", isOwn, attempt)
	}
	if own.Len() == 0 {
		return nil, a.close()
	}
	// A deploy key opens one repository, so that one's key goes first. The worker's own keys go last.
	a.script, err = a.write(wrapperStart + own.String() + siblings.String() + `usual "$@"` + "\n")
	if err != nil {
		return nil, err
	}
	a.listener, err = net.Listen("unix", a.prefix)
	if err != nil {
		return nil, fmt.Errorf("start an ssh agent: %w", err)
	}
	go a.serve(ctx)
	return a, nil
}

// add takes a repository's key, and returns the options that make ssh use that key alone.
func (a *keyAgent) add(r remote) (string, error) {
	key, err := parseKey(r.SSHKey)
	if err != nil {
		return "", err
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err == nil {
		err = a.keyring.Add(agent.AddedKey{PrivateKey: key})
	}
	if err != nil {
		return "", fmt.Errorf("load the sshKey for %s: %w", r.url.Hostname(), err)
	}
	public, err := a.write(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
	if err != nil {
		return "", err
	}
	options := "-o BatchMode=yes -o IdentitiesOnly=yes -o ControlPath=none -o ForwardAgent=no " +
		pathOption("IdentityAgent", a.prefix) + " " + pathOption("IdentityFile", public)
	if r.KnownHosts == "" {
		return options, nil
	}
	hosts, err := a.write(clean(r.KnownHosts))
	return options + " -o StrictHostKeyChecking=yes -o GlobalKnownHostsFile=/dev/null " +
		pathOption("UserKnownHostsFile", hosts), err
}

func parseKey(text string) (crypto.PrivateKey, error) {
	key, err := ssh.ParseRawPrivateKey([]byte(clean(text)))
	if err != nil {
		return nil, fault.New(fault.Invalid, "the sshKey is not a private key without a passphrase; correct the Secret")
	}
	return key, nil
}

// write makes a new file, and so follows no link that a run has left.
func (a *keyAgent) write(content string) (string, error) {
	path := fmt.Sprintf("%s-%d", a.prefix, len(a.files))
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	a.files = append(a.files, path)
	_, err = f.WriteString(content)
	return path, errors.Join(err, f.Close())
}

func (a *keyAgent) serve(ctx context.Context) {
	for {
		conn, err := a.listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			_ = agent.ServeAgent(a.keyring, conn) // It ends with an error when ssh hangs up.
		}()
	}
}

func (a *keyAgent) env(environ []string) []string {
	if a == nil {
		return nil
	}
	usual := cmp.Or(lookup(environ, "GIT_SSH_COMMAND"), quote(cmp.Or(lookup(environ, "GIT_SSH"), "ssh")))
	return []string{"FURROW_GIT_SSH=" + usual, "GIT_SSH_COMMAND=sh " + quote(a.script), "GIT_SSH_VARIANT=ssh"}
}

func (a *keyAgent) close() error {
	if a == nil {
		return nil
	}
	a.hangUp()
	var err error
	if a.listener != nil {
		err = a.listener.Close()
	}
	for _, file := range a.files {
		err = errors.Join(err, os.RemoveAll(file))
	}
	return err
}

// clean gives a key or a list of hosts the line ends that ssh demands.
func clean(text string) string { return strings.ReplaceAll(strings.TrimSpace(text), "\r", "") + "\n" }

func pathOption(name, path string) string { return "-o " + quote(name+`="`+path+`"`) }

// quote makes text one word of a shell script.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
