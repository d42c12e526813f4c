package testenv

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// NewSSHKey returns a new key, and the text of its private half.
func NewSSHKey(t testing.TB) (ssh.Signer, string) {
	_, key, err := ed25519.GenerateKey(nil)
	Must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	Must(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	Must(t, err)
	return signer, string(pem.EncodeToMemory(block))
}

// SSHRepository is a git repository, and the one key that opens it.
type SSHRepository struct {
	Dir string
	Key ssh.PublicKey
}

// ServeGitOverSSH serves repositories by name, and returns its address. As a forge does, it lets in any key that
// it knows, and only then refuses a repository that the key does not open.
func ServeGitOverSSH(t testing.TB, host ssh.Signer, repositories map[string]SSHRepository) string {
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		dirs := map[string]string{}
		for name, r := range repositories {
			if ssh.FingerprintSHA256(r.Key) == ssh.FingerprintSHA256(key) {
				dirs[name] = r.Dir
			}
		}
		if len(dirs) == 0 {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{Extensions: dirs}, nil
	}}
	config.AddHostKey(host)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if session, channels, requests, err := ssh.NewServerConn(conn, config); err == nil {
				go ssh.DiscardRequests(requests)
				for channel := range channels {
					uploadPack(channel, session.Permissions.Extensions)
				}
			}
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

// uploadPack ignores the client's variables, so git falls back to the protocol that refuses commits by ID.
func uploadPack(offer ssh.NewChannel, dirs map[string]string) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	for r := range requests {
		_ = r.Reply(r.Type == "exec", nil)
		if r.Type != "exec" {
			continue
		}
		_, name, _ := strings.Cut(string(r.Payload), "'")
		status := struct{ Code uint32 }{1}
		if dir, ok := dirs[strings.TrimSuffix(strings.Trim(name, "'/"), ".git")]; ok {
			cmd := exec.Command("git", "upload-pack", dir)
			cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
			stdin, _ := cmd.StdinPipe()
			go func() {
				_, _ = io.Copy(stdin, channel)
				stdin.Close()
			}()
			_ = cmd.Run()
			status.Code = uint32(cmd.ProcessState.ExitCode())
		} else {
			fmt.Fprintln(channel.Stderr(), "ERROR: Repository not found.")
		}
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(status))
		return
	}
}
