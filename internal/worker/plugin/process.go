// Package plugin starts provider processes, and speaks to them in raw gRPC messages.
package plugin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"furrow/internal/worker/limit"
	"furrow/internal/worker/sandbox"
)

// ReattachVariable points an engine at providers that are running already.
const ReattachVariable = "TF_REATTACH_PROVIDERS"

const (
	// The engines allow a provider as long to start, and to shut down.
	startLimit    = time.Minute
	shutdownLimit = 2 * time.Second
	// drainLimit bounds the wait for a pipe that a dead provider's children still hold.
	drainLimit = 500 * time.Millisecond
)

// Spec says how to start a provider.
type Spec struct {
	Path, Dir string
	// Env is the engine's environment. Its TMPDIR, where the provider puts its socket, must be private.
	Env []string
	// Stderr, if set, gets the provider's log and its stack after a panic, one Write at a time.
	Stderr io.Writer
	// Sandbox, if set, confines the provider.
	Sandbox *sandbox.Box
	// Group, if set, gets the provider and all that it starts.
	Group *limit.Group
}

// Process is a running provider. It does not outlive this process, however that ends.
type Process struct {
	Protocol Protocol
	Pid      int
	// Conn carries Messages, and nothing else.
	Conn *grpc.ClientConn

	cmd    *exec.Cmd
	exited chan struct{}
}

// Start starts a provider and connects to it. ctx bounds only the start.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(spec.Path)
	cmd.Dir = spec.Dir
	cmd.Env = spec.environ()
	cmd.Stdout = childOut
	cmd.WaitDelay = drainLimit
	log := io.Discard
	if spec.Stderr != nil {
		log = &lockedWriter{w: spec.Stderr}
		cmd.Stderr = log
	}
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	err = p.launch(spec)
	childOut.Close()
	if err != nil {
		stdout.Close()
		return nil, fmt.Errorf("start the provider: %w", err)
	}
	if err := p.connect(ctx, stdout, spec.Sandbox); err != nil {
		p.Kill()
		return nil, fmt.Errorf("start the provider %s: %w", filepath.Base(spec.Path), err)
	}
	go p.copyOutput(log)
	return p, nil
}

func (s Spec) environ() []string {
	env := slices.DeleteFunc(slices.Clone(s.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == ReattachVariable || name == "PLUGIN_CLIENT_CERT" || name == "PLUGIN_MULTIPLEX_GRPC"
	})
	if !slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "TF_LOG") }) {
		// Providers write their whole log unless told not to, and leave it to the engine to throw away.
		env = append(env, "TF_LOG_SDK=off", "TF_LOG_SDK_PROTO=off", "TF_LOG_SDK_FRAMEWORK=off",
			"TF_LOG_SDK_HELPER_SCHEMA=off", "TF_LOG_SDK_MUX=off")
	}
	return append(env,
		"TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
		"PLUGIN_PROTOCOL_VERSIONS=5,6", "PLUGIN_MIN_PORT=10000", "PLUGIN_MAX_PORT=25000",
	)
}

func (p *Process) launch(spec Spec) error {
	release, err := startTied(p.cmd, func() error { return spec.Group.Start(p.cmd, spec.Sandbox.Start) })
	if err != nil {
		return err
	}
	p.Pid = p.cmd.Process.Pid
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // ProcessState has all that there is to know.
		release()
	}()
	return nil
}

// connect reads the line in which the provider says where it listens. It closes stdout in the end.
func (p *Process) connect(ctx context.Context, stdout *os.File, box *sandbox.Box) error {
	lines := make(chan string, 1)
	go func() {
		r := bufio.NewReader(stdout)
		line, _ := r.ReadSlice('\n') // A part of a line is refused below.
		lines <- string(line)
		_, _ = io.Copy(io.Discard, r)
	}()
	go func() {
		<-p.exited
		stdout.Close()
	}()
	var line string
	select {
	case line = <-lines:
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(startLimit):
		return fmt.Errorf("it did not answer within %s", startLimit)
	}
	protocol, socket, err := parseHandshake(line)
	if err != nil {
		return err
	}
	p.Protocol = protocol
	p.Conn, err = grpc.NewClient("passthrough:///provider",
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithIdleTimeout(0),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (conn net.Conn, err error) {
			// The provider has chosen the path, which could be another run's socket.
			err = box.Do(func() (err error) {
				conn, err = new(net.Dialer).DialContext(ctx, "unix", box.Outside(socket))
				if err != nil {
					return fmt.Errorf("dial the provider's socket: %w", err)
				}
				return nil
			})
			return conn, err
		}),
		grpc.WithStaticStreamWindowSize(Window), grpc.WithStaticConnWindowSize(Window),
		grpc.WithDefaultCallOptions(
			grpc.ForceCodecV2(Codec{}), grpc.MaxCallRecvMsgSize(MaxMessage), grpc.MaxCallSendMsgSize(MaxMessage),
		),
	)
	if err != nil {
		return fmt.Errorf("make the provider's gRPC client: %w", err)
	}
	return nil
}

// parseHandshake reads a line such as "1|5|unix|/tmp/plugin1|grpc|".
func parseHandshake(line string) (p Protocol, socket string, err error) {
	parts := strings.Split(strings.TrimSpace(line), "|")
	switch {
	case len(parts) < 5 || parts[0] != "1":
		return 0, "", errors.New("it did not introduce itself as a provider")
	case parts[2] != "unix" || parts[3] == "" || parts[4] != "grpc" || len(parts) > 5 && parts[5] != "":
		return 0, "", errors.New("it does not offer plain gRPC on a Unix socket")
	case parts[1] == "5":
		return 5, parts[3], nil
	case parts[1] == "6":
		return 6, parts[3], nil
	}
	return 0, "", errors.New("it speaks neither protocol 5 nor 6")
}

// copyOutput drains what the provider's own code prints, which would block once nobody read it.
func (p *Process) copyOutput(log io.Writer) {
	stream, err := p.Conn.NewStream(
		context.Background(), &grpc.StreamDesc{ServerStreams: true}, "/plugin.GRPCStdio/StreamStdio",
	)
	if err != nil || stream.SendMsg(&Message{}) != nil {
		return
	}
	for m := (Message{}); stream.RecvMsg(&m) == nil; {
		const dataField = 2
		for _, data := range Fields(m, dataField) {
			_, _ = log.Write(data)
		}
	}
}

// Invoke makes a unary call of a method, given in full as by Protocol.Method.
func (p *Process) Invoke(ctx context.Context, method string, request []byte) ([]byte, error) {
	var answer Message
	err := p.Conn.Invoke(ctx, method, (*Message)(&request), &answer)
	return answer, err
}

// Exited is closed once the process has ended and all of its log has been written.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Close ends the provider as an engine would, and waits for that. Programs that it has started are
// left alone: one provider may have opened a tunnel for another.
func (p *Process) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownLimit)
	defer cancel()
	_, _ = p.Invoke(ctx, "/plugin.GRPCController/Shutdown", nil) // It ends before it answers.
	p.Conn.Close()
	select {
	case <-p.exited:
	case <-ctx.Done():
		p.Kill()
	}
}

// Kill ends the provider at once, with the programs that it has started, and waits for that.
func (p *Process) Kill() {
	select {
	case <-p.exited: // Its process ID may have been reused by now.
	default:
		_ = syscall.Kill(-p.Pid, syscall.SIGKILL)
		<-p.exited
	}
	if p.Conn != nil {
		p.Conn.Close()
	}
}

type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(b)
}
