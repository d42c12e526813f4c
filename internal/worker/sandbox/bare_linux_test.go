package sandbox

import (
	"fmt"
	"net"
	"os/exec"
	"testing"
)

func TestABareProgramReachesNothing(t *testing.T) {
	at := scene(t, "allowed/file")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	scripts := []string{": <" + at("allowed/file"), ": >" + at("allowed/new"), ": </etc/passwd"}
	if Detect() >= withTCP {
		scripts = append(scripts, fmt.Sprintf(": </dev/tcp/127.0.0.1/%d", listener.Addr().(*net.TCPAddr).Port))
	}
	succeeds := func(p *Policy, script string) bool {
		cmd := exec.Command("bash", "-c", script)
		must(t, p.StartBare(cmd))
		return cmd.Wait() == nil
	}
	confined := policy(t, Options{Write: []string{at("allowed")}})
	if !succeeds(confined, ":") {
		t.Fatal("a bare program cannot even start")
	}
	for _, script := range scripts {
		if succeeds(confined, script) || !succeeds(nil, script) {
			t.Errorf("%q should work only unconfined", script)
		}
	}
}
