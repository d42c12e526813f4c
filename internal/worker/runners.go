package worker

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"furrow/internal/worker/spool"
)

// runnerRest is how long a runner waits for another job. Starting a runner costs as much as the rest of
// a small plan, which matters only while jobs follow each other closely.
const runnerRest = 3 * time.Second

// runnerProcess is a runner that this worker has started.
type runnerProcess struct {
	cmd    *exec.Cmd
	conn   *spool.RunnerConn
	exited chan struct{}
	// dismissal tells the runner to exit once it has been idle for runnerRest.
	dismissal *time.Timer
}

// idleRunners are those that have finished a job, the most recent last.
type idleRunners struct {
	mu   sync.Mutex
	list []*runnerProcess
}

func (i *idleRunners) put(p *runnerProcess) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.list = append(i.list, p)
	p.dismissal = time.AfterFunc(runnerRest, func() {
		i.mu.Lock()
		defer i.mu.Unlock()
		if at := slices.Index(i.list, p); at >= 0 {
			i.list = slices.Delete(i.list, at, at+1)
			p.conn.Close()
		}
	})
}

// take returns nil if there is none.
func (i *idleRunners) take() *runnerProcess {
	i.mu.Lock()
	defer i.mu.Unlock()
	if len(i.list) == 0 {
		return nil
	}
	p := i.list[len(i.list)-1]
	i.list = i.list[:len(i.list)-1]
	p.dismissal.Stop()
	return p
}

func (i *idleRunners) dismiss() {
	for p := i.take(); p != nil; p = i.take() {
		p.conn.Close()
		<-p.exited
	}
}

// startRunner gives the job to a runner that can outlive this process. The channel tells when
// it is done with the job, and how it ended if it has.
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
	p, err := j.worker.runnerFor(spool.Handover{Dir: s.Dir, Lock: lock, Output: output})
	if err != nil {
		return nil, fmt.Errorf("start the runner: %w", err)
	}
	done := make(chan string, 1)
	go func() {
		if p.conn.Idle() {
			j.worker.idle.put(p)
			done <- "it left no result"
			return
		}
		p.conn.Close()
		<-p.exited
		said, _ := os.ReadFile(output.Name())
		first, _, _ := strings.Cut(string(said), "\n")
		done <- strings.TrimSpace(fmt.Sprintf("%s %.300s", p.cmd.ProcessState, first))
	}()
	return done, nil
}

// runnerFor hands a spool to an idle runner, or else starts one, in a session of its own.
func (w *worker) runnerFor(h spool.Handover) (*runnerProcess, error) {
	for p := w.idle.take(); p != nil; p = w.idle.take() {
		if p.conn.Hand(h) == nil {
			return p, nil
		}
		p.conn.Close()
	}
	conn, theirs, err := spool.NewRunnerConn()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	argv := append(slices.Clone(w.RunnerCommand), h.Dir)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(slices.Clone(w.settings.Environ), spool.ConnVariable+"=true")
	cmd.Stdout = h.Output
	cmd.Stderr = h.Output
	cmd.ExtraFiles = []*os.File{h.Lock, theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		conn.Close()
		return nil, err
	}
	p := &runnerProcess{cmd: cmd, conn: conn, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState has all that there is to know.
	}()
	return p, nil
}
