package plugin

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestDigestSeesARewriteThatKeepsSizeAndTime(t *testing.T) {
	m, path, old := Memory(t.TempDir()), filepath.Join(t.TempDir(), "provider"), time.Now().Add(-time.Hour)
	var last string
	for _, content := range []string{"one", "two"} {
		// The inode's time is coarse, so the write is repeated until that has moved.
		for version := last; version == last; {
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil || os.Chtimes(path, old, old) != nil {
				t.Fatal("cannot write the file", err)
			}
			info, _ := os.Stat(path)
			last = Version(info)
		}
		if got, err := m.Digest(path); err != nil || got != fmt.Sprintf("%x", sha256.Sum256([]byte(content))) {
			t.Errorf("the digest of %q is %s, %v", content, got, err)
		}
	}
}

func TestProvidersAreNotToldOfTheGateway(t *testing.T) {
	env := Spec{Env: []string{ReattachVariable + "={}", "A=b"}}.environ()
	if !slices.Contains(env, "A=b") || strings.Contains(strings.Join(env, " "), ReattachVariable) {
		t.Errorf("the environment is %q", env)
	}
}

func TestListed(t *testing.T) {
	for address, want := range map[string]bool{
		"registry.opentofu.org/hashicorp/aws":    true,
		"registry.terraform.io/hashicorp/google": true,
		"corp.test/team/slow":                    true,
		"corp.test/hashicorp/aws":                false,
		"registry.terraform.io/hashicorp/local":  false,
	} {
		if got := Listed(address, "hashicorp/google", "corp.test/team/slow"); got != want {
			t.Errorf("Listed(%s) = %t", address, got)
		}
	}
}

func FuzzHandshake(f *testing.F) {
	for _, line := range []string{
		"1|5|unix|/tmp/p|grpc|\n", "1|6|unix|/tmp/p|grpc", "1|4|unix|/tmp/p|netrpc", "1|5|tcp|127.0.0.1:1|grpc|", "",
	} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if p, socket, err := parseHandshake(line); err == nil &&
			!strings.Contains(line, fmt.Sprintf("1|%d|unix|%s|grpc", p, socket)) {
			t.Errorf("%q gave protocol %d at %q", line, p, socket)
		}
	})
}

func FuzzFields(f *testing.F) {
	f.Add([]byte("\x32\x04\x08\x01\x10\x01"))
	f.Add([]byte("\x32\x7f\x10"))
	f.Fuzz(func(t *testing.T, message []byte) {
		if SchemaOptional(message) && len(Fields(message, 6)) == 0 {
			t.Errorf("%q has no capabilities, yet its schema is optional", message)
		}
	})
}
