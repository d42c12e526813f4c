package runner

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"furrow/internal/worker/spool"
)

// maxJobs is how many jobs one runner does before it exits, which bounds any leak of memory or files.
const maxJobs = 100

// Main does the job in a spool, and then those that its worker hands over, one at a time.
// An error means that no result could be recorded for the last.
func Main(spoolDir string) error {
	conn, err := spool.InheritRunnerConn()
	if err != nil {
		return err
	}
	// A runner that a worker has started has a process to itself.
	alone := conn != nil
	undisturbed, err := serve(spoolDir, alone, (*spool.Spool).InheritLock)
	for done := 1; err == nil && undisturbed && conn != nil && done < maxJobs; done++ {
		next, ok := conn.Next()
		if !ok {
			break
		}
		if err := errors.Join(unix.Dup2(int(next.Output.Fd()), syscall.Stderr), next.Output.Close()); err != nil {
			return err
		}
		undisturbed, err = serve(next.Dir, alone, func(*spool.Spool) (*os.File, error) { return next.Lock, nil })
	}
	return err
}

// serve does one job, and reports whether nothing told it to stop.
func serve(dir string, alone bool, takeLock func(*spool.Spool) (*os.File, error)) (undisturbed bool, err error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer signal.Stop(signals)

	dir, err = filepath.Abs(dir)
	if err != nil {
		return false, fmt.Errorf("locate the spool: %w", err)
	}
	s, err := spool.Open(dir)
	if err != nil {
		return false, err
	}
	lock, err := takeLock(s)
	if err != nil {
		return false, err
	}
	defer lock.Close()
	if _, done := s.Result(); done || s.Started() {
		return false, fmt.Errorf("the job in %s has run already, and must not run twice", dir)
	}
	// Record which process has the job, since a runner's arguments name only its first job.
	if _, err := lock.WriteAt([]byte(strconv.Itoa(os.Getpid())), 0); err != nil {
		return false, err
	}
	j, err := open(s)
	if err != nil {
		return false, err
	}
	defer j.log.Close()
	j.progress.Began = time.Now()
	defer j.watchStopRequests(signals)()

	err = j.beginLimits(alone)
	if err == nil {
		err = do(j)
	}
	if err := s.Finish(j.conclude(err)); err != nil {
		return false, err // The work directory stays, for Salvage.
	}
	return j.ctx.Err() == nil, j.cleanUp()
}
