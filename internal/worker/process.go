package worker

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"furrow/internal/core/run"
	"furrow/internal/worker/runner"
	"furrow/internal/worker/spool"
)

// startRunner starts a runner that outlives this process: it has its own session, and no pipe to us.
// The channel tells how it ended.
func (j *job) startRunner(s *spool.Spool) (<-chan string, error) {
	lock, err := s.Lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	output, err := os.OpenFile(s.Path("runner.log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()

	argv := append(slices.Clone(j.worker.RunnerCommand), s.Dir)
	cmd := exec.Command(argv[0], argv[1:]...)
	// A nil environment would mean all of ours.
	cmd.Env = append([]string{}, j.worker.settings.Environ...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = output, output, []*os.File{lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start the runner: %w", err)
	}
	exited := make(chan string, 1)
	go func() {
		_ = cmd.Wait() // ProcessState has all that there is to know.
		said, _ := os.ReadFile(output.Name())
		first, _, _ := strings.Cut(string(said), "\n")
		exited <- strings.TrimSpace(fmt.Sprintf("%s %.300s", cmd.ProcessState, first))
	}()
	return exited, nil
}

// await returns the job's result once its runner, and its engine, have ended; or nil if ctx ends first.
// exit waits for a runner that is our child, and says how it ended.
func (j *job) await(ctx context.Context, s *spool.Spool, exit func() string) *run.Result {
	crash := exit()
	for {
		result, err := salvage(ctx, s, crash)
		if err != nil && ctx.Err() == nil {
			j.log.Error("cannot wind up a job", "error", err)
		}
		if result != nil || !sleep(ctx, maxBackoff) || j.worker.draining.Err() != nil {
			return result
		}
	}
}

func salvage(ctx context.Context, s *spool.Spool, crash string) (*run.Result, error) {
	lock, err := s.Lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return runner.Salvage(ctx, s, crash)
}
