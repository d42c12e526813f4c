//go:build unix

package daemon

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"furrow/internal/worker"
	"furrow/internal/worker/limit"
)

// registerLimits adds the flags that bound each of a worker's jobs. A flag that is not given leaves its option nil.
func registerLimits(flags *pflag.FlagSet, o *limit.Options) {
	flags.Var(limitFlag{&o.Memory, "size", parseSize}, "run-memory",
		"how much memory one run may use; 0 is no limit (default: two thirds of the machine's or the container's)")
	flags.Var(limitFlag{&o.Processes, "int", parseCount}, "run-processes",
		"how many processes and threads one run may have; 0 is no limit "+
			"(default: 128 a core and at least 4096, or two thirds of the container's limit)")
	flags.Var(limitFlag{&o.Disk, "size", parseSize}, "run-disk",
		"how much disk one run may use; 0 is no limit (default: half of what is free at start, from 4GiB to 32GiB)")
}

// limitFlag is a flag whose default depends on the machine.
type limitFlag struct {
	value **int64
	kind  string
	parse func(string) (int64, error)
}

func (f limitFlag) Type() string { return f.kind }

func (f limitFlag) String() string {
	if *f.value == nil {
		return ""
	}
	return strconv.FormatInt(**f.value, 10)
}

func (f limitFlag) Set(text string) error {
	n, err := f.parse(text)
	if err != nil {
		return err
	}
	*f.value = &n
	return nil
}

func parseSize(text string) (int64, error) {
	var size byteSize
	if err := size.Set(text); err != nil {
		return 0, err
	}
	// Rounding must not turn a size such as 0.5 into no limit.
	if size == 0 && strings.ContainsAny(text, "123456789") {
		return 0, errors.New("write a size with its unit, such as 512MiB")
	}
	return int64(size), nil
}

func parseCount(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return 0, errors.New("write a whole number such as 4096")
	}
	return n, nil
}

// checkLimits reports the limits that the worker of a data directory last started with. If there is no such worker,
// it reports the defaults of this machine.
func (f *findings) checkLimits(dataDir string) {
	dir, _ := workerDir(dataDir)
	if recorded, err := limit.Recorded(dir); dataDir != "" && err == nil {
		f.add(verdictOK, "limits", "The worker of this data directory lets a run use %s.", recorded)
		return
	}
	limits, err := limit.Choose(limit.Options{}, worker.DefaultWorkRoot())
	if err != nil {
		f.add(verdictWarning, "limits", "%v", err)
		return
	}
	_, obstacle := limit.Delegated()
	f.add(verdictOK, "limits", "A worker that started here with no --run-* flags would let a run use %s, "+
		"enforced %s. For the limits of a worker that has run, give its --data.", limits, limit.Means(obstacle))
}
