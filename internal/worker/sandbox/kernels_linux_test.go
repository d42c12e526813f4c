package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// kernelVariable tells a copy of the tests which kind of system it is to stand for.
const kernelVariable = "SANDBOX_TEST_KERNEL"

func TestMain(m *testing.M) {
	if os.Getenv(kernelVariable) == "forbidding" {
		forbidNamespaces()
	}
	m.Run()
}

// forbidNamespaces does to this process what a container's default seccomp profile does.
func forbidNamespaces() {
	const (
		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		equals  = unix.BPF_JMP | unix.BPF_JEQ
		hasBits = unix.BPF_JMP | unix.BPF_JSET
		answer  = unix.BPF_RET
	)
	const callNumber, firstArgument = 0, 16
	filter := []unix.SockFilter{
		{Code: load, K: callNumber},
		{Code: equals, K: unix.SYS_UNSHARE, Jt: 3},
		{Code: equals, K: unix.SYS_CLONE, Jf: 3},
		{Code: load, K: firstArgument},
		{Code: hasBits, K: unix.CLONE_NEWUSER | unix.CLONE_NEWNS, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		panic(err)
	}
	_, _, errno := unix.Syscall(
		unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(&program)),
	)
	if errno != 0 {
		panic(errno)
	}
}

// The tests of scratch spaces run again where namespaces are forbidden, and under root as an ordinary user too.
func TestOtherUsersAndKernels(t *testing.T) {
	at := scene(t)
	program, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	must(t, os.WriteFile(at("tests"), program, 0o755))
	must(t, os.Chmod(at("."), 0o755))
	must(t, os.Chmod(filepath.Dir(at(".")), 0o755))
	users := map[string]*syscall.Credential{"this user": nil}
	if os.Geteuid() == 0 {
		users["an ordinary user"] = &syscall.Credential{Uid: 23456, Gid: 23456}
	}
	for user, credential := range users {
		for _, kernel := range []string{"this", "forbidding"} {
			t.Run(user+" on "+kernel, func(t *testing.T) {
				cmd := exec.Command(at("tests"), "-test.v", "-test.run=^TestScratch")
				cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin", kernelVariable + "=" + kernel}
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
				output, err := cmd.CombinedOutput()
				if err != nil || !strings.Contains(string(output), "--- PASS: TestScratch") {
					t.Errorf("%v\n%s", err, output)
				}
			})
		}
	}
}

func TestScratchIsMountedWhereverUnshareCanMount(t *testing.T) {
	args := []string{"--mount", "mount", "-t", "tmpfs", "none", "/tmp"}
	if os.Geteuid() != 0 {
		args = append([]string{"--map-root-user"}, args...)
	}
	program, err := exec.LookPath("unshare")
	must(t, err)
	allowed := exec.Command(program, args...).Run() == nil
	if allowed && os.Getenv(kernelVariable) == "forbidding" {
		t.Fatal("the filter forbids nothing")
	}
	mounts := DetectMounts()
	if mounts.Usable() != allowed || (mounts.Obstacle == "") != allowed {
		t.Errorf("found %+v, but unshare can mount: %t", mounts, allowed)
	}
}

func TestScratchKeepsSocketsThatLandlockDoesNotGuard(t *testing.T) {
	r := newRig(t, "file")
	listen(t, r.at("agent"))
	listen(t, r.at("unnamed"))
	found := openSockets([]string{"SSH_AUTH_SOCK=" + r.at("agent"), "OTHER=" + r.at("file")}, nil)
	var here []string
	for _, g := range found {
		if within(g.Path, r.at(".")) {
			here = append(here, filepath.Base(g.Path))
		}
	}
	r.equal(strings.Join(here, " "), "agent")
}

func TestScratchLetsSSHReadItsSettings(t *testing.T) {
	r := newRig(t)
	p := r.policy(Options{})
	// ssh refuses a file of its settings that belongs to anyone but root or its user.
	r.equal(
		r.sh(r.scratch(p, "s"), `find -L /etc/ssh/ssh_config.d -type f ! -uid 0 ! -uid $(id -u) 2>/dev/null; echo checked`),
		"checked",
	)
}

func BenchmarkStart(b *testing.B) {
	p, err := NewPolicy(Options{}, nil, nil, os.Getenv)
	must(b, err)
	boxes := map[string]*Box{
		"unconfined":          nil,
		"confined":            p.Box(),
		"with a home and tmp": p.Scratch(b.TempDir(), true).Box(),
	}
	for name, box := range boxes {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				cmd := exec.Command("/bin/true")
				cmd.Env = []string{"HOME=" + p.Home}
				must(b, box.Start(cmd))
				must(b, cmd.Wait())
			}
		})
	}
}
