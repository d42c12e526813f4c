// Package testenv gives tests the real programs that `make tools` installs into .tools/.
// A missing program fails the test; nothing is skipped.
package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// Root returns the top of the checkout.
func Root() string { return root }

// root is found at start-up, before any test changes directory.
var root = func() string {
	start, _ := os.Getwd()
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "scripts", "tools.sh")); err == nil {
			return dir
		}
	}
	return start
}()

// BinDir returns the directory of the pinned programs.
func BinDir() string { return filepath.Join(Root(), ".tools", "bin") }

// Program returns the path of a pinned program, such as "tofu" or "moto_server".
func Program(t testing.TB, name string) string {
	t.Helper()
	return mustExist(t, filepath.Join(BinDir(), name))
}

// MirrorConfig returns a CLI configuration file that installs providers from the local mirror only.
func MirrorConfig(t testing.TB) string {
	t.Helper()
	return mustExist(t, filepath.Join(Root(), ".tools", "mirror.tfrc"))
}

func mustExist(t testing.TB, path string) string {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; run `make tools`", err)
	}
	return path
}

// Environ returns an environment in which the pinned engines run without reaching the network.
func Environ(t testing.TB) []string {
	t.Helper()
	return []string{
		"PATH=" + BinDir() + ":/usr/bin:/bin",
		"HOME=" + t.TempDir(),
		"TF_CLI_CONFIG_FILE=" + MirrorConfig(t),
		"CHECKPOINT_DISABLE=1",
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// reserved keeps a UDP socket open on each port that FreeAddr has given out, so that no test of any package gets it
// again.
var reserved sync.Map

// FreeAddr returns a loopback address that nothing listens on. Its port is below those that the system gives to
// connections, so none takes it before the test's server has started.
func FreeAddr(t testing.TB) string {
	t.Helper()
	const firstPort, ports = 20_000, 12_000
	for range 100 {
		addr := fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(ports))
		reservation, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		reserved.Store(addr, reservation)
		probe, err := net.Listen("tcp", addr)
		if err != nil {
			continue
		}
		Must(t, probe.Close())
		return addr
	}
	t.Fatal("found no free port")
	return ""
}

// Serve starts cmd, waits until it listens on addr, and ends it with the test.
func Serve(t testing.TB, cmd *exec.Cmd, addr string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
	})
	for deadline := time.Now().Add(2 * time.Minute); len(exited) == 0 && time.Now().Before(deadline); {
		if conn, err := net.Dial("tcp", addr); err == nil {
			conn.Close()
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
	output, _ := os.ReadFile(log.Name())
	t.Fatalf("%s did not listen on %s:\n%s", cmd.Path, addr, output)
}
