package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// The launcher starts a program for a worker that may not mount. Only a new process can enter a user
// namespace, where it may. So this binary starts again there, mounts, enters the sandbox, and becomes
// the program, which thus has the process ID, the parent and the open files that it would have had.
const launcherName = "furrow-launcher"

// The launcher takes over here, so that it works in any binary and waits for few other packages.
// During init this goroutine is locked to the main thread, which is the one that it confines.
func init() {
	if len(os.Args) == 2 && os.Args[0] == launcherName {
		os.Exit(runLauncher(os.Args[1]))
	}
}

// launchOrder is what the launcher is told first. Once it has reported, it is sent the program's environment.
type launchOrder struct {
	UID, GID int
	Layout   layout
	// Path is empty if only the layout is to be tried.
	Path, Dir string
	Args      []string
	Witness   bool
}

// launchReport is sent once the sandbox is entered, and again only if the program does not start.
type launchReport struct {
	Witness int
	Error   string
}

// launch starts cmd through the launcher. rules is nil if only the layout is to be tried.
func launch(cmd *exec.Cmd, l layout, rules *os.File, announce func(pid int) string) (witness int, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("make the launcher's sockets: %w", err)
	}
	ours := os.NewFile(uintptr(pair[0]), "launcher")
	theirs := os.NewFile(uintptr(pair[1]), "launcher")
	defer ours.Close()
	order := launchOrder{
		UID:     os.Geteuid(),
		GID:     os.Getegid(),
		Layout:  l,
		Path:    cmd.Path,
		Dir:     cmd.Dir,
		Args:    cmd.Args,
		Witness: announce != nil,
	}
	env := cmd.Environ()

	const standardFiles = 3
	cmd.Path = "/proc/self/exe"
	cmd.Args = []string{launcherName, strconv.Itoa(standardFiles + len(cmd.ExtraFiles))}
	// The launcher is not yet confined, so the run's variables must not steer it.
	cmd.Env = []string{"GOMAXPROCS=1", "GOGC=off"}
	cmd.ExtraFiles = append(slices.Clip(cmd.ExtraFiles), theirs, rules)
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Cloneflags = unix.CLONE_NEWUSER
	cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN}
	err = cmd.Start()
	theirs.Close()
	if err != nil {
		return 0, fmt.Errorf("make a user namespace: %w", errors.Unwrap(err))
	}
	witness, err = direct(ours, order, env, announce)
	if err != nil {
		_ = cmd.Process.Kill() // It may have ended already.
		_ = cmd.Wait()         // The launcher has reported its error already.
	}
	return witness, err
}

// direct sends a launcher its order and the program's environment, and reads its reports.
func direct(
	line io.ReadWriter, order launchOrder, env []string, announce func(pid int) string,
) (witness int, err error) {
	out, in := gob.NewEncoder(line), gob.NewDecoder(line)
	var report launchReport
	if err := errors.Join(out.Encode(order), in.Decode(&report)); err != nil {
		return 0, fmt.Errorf("the launcher ended early: %w", err)
	}
	witness = report.Witness
	if report.Error != "" {
		return witness, errors.New(report.Error)
	}
	if order.Path == "" {
		return 0, nil
	}
	if announce != nil {
		env = (&exec.Cmd{Env: append(env, announce(witness))}).Environ()
	}
	if err := out.Encode(env); err != nil {
		return witness, fmt.Errorf("the launcher ended early: %w", err)
	}
	// The connection closes when the launcher execs the program.
	if in.Decode(&report) == nil {
		return witness, errors.New(report.Error)
	}
	return witness, nil
}

// runLauncher returns only if it has not become the program. The connection is open at the given
// descriptor, and the ruleset at the next.
func runLauncher(descriptor string) (status int) {
	fd, err := strconv.Atoi(descriptor)
	if err != nil {
		return 1
	}
	syscall.CloseOnExec(fd)
	syscall.CloseOnExec(fd + 1)
	line := os.NewFile(uintptr(fd), "worker")
	out, in := gob.NewEncoder(line), gob.NewDecoder(line)
	var order launchOrder
	if in.Decode(&order) != nil {
		return 1
	}
	var report launchReport
	report.Witness, err = order.prepare(fd + 1)
	if err == nil {
		var env []string
		if out.Encode(report) != nil || order.Path == "" || in.Decode(&env) != nil {
			return 0
		}
		err = &os.PathError{Op: "exec", Path: order.Path, Err: syscall.Exec(order.Path, order.Args, env)}
	}
	report.Error = err.Error()
	_ = out.Encode(report) // There is nobody else to tell.
	return 1
}

func (o launchOrder) prepare(rules int) (witness int, err error) {
	// Guard keeps the worker from writing these maps for its child. The user's ID is mapped to itself.
	for _, file := range [][2]string{
		{"uid_map", fmt.Sprintf("%d %[1]d 1", o.UID)}, {"setgroups", "deny"}, {"gid_map", fmt.Sprintf("%d %[1]d 1", o.GID)},
	} {
		if err := os.WriteFile("/proc/self/"+file[0], []byte(file[1]), 0); err != nil {
			return 0, fmt.Errorf("enter a user namespace: %w", err)
		}
	}
	if err := o.Layout.arrange(); err != nil || o.Path == "" {
		return 0, err
	}
	if o.Dir != "" {
		// The directory that it started in may now be covered.
		if err := os.Chdir(o.Dir); err != nil {
			return 0, err
		}
	}
	if err := restrict(rules); err != nil {
		return 0, fmt.Errorf("enter the sandbox: %w", err)
	}
	if !o.Witness {
		return 0, nil
	}
	return startWitness(o.Path, unix.CLONE_PARENT)
}
