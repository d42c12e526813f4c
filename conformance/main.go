// Command conformance runs the integration tests of go-tfe, HashiCorp's client of the HCP Terraform API, against
// a live Furrow. The tests are compiled from the module cache. docs/compatibility.md has the method and the result.
//
//	go run ./conformance [flags] [FILE|GROUP|PATTERN]...
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

type options struct {
	furrow, tests, module string
	timeout               time.Duration
	parallel              int
	verbose, update       bool
}

func main() {
	var o options
	flag.StringVar(&o.furrow, "furrow", "bin/furrow", "the furrow `binary` under test")
	flag.DurationVar(&o.timeout, "timeout", time.Minute, "time limit of one test function")
	flag.IntVar(&o.parallel, "parallel", 4, "how many test functions run at once")
	flag.BoolVar(&o.verbose, "v", false, "print each failed test's output, and the requests that were refused")
	flag.BoolVar(&o.update, "update", false, "rewrite "+expectedFile+" from a run of every test")
	flag.StringVar(&o.tests, "tests", "", "go-tfe's compiled tests (default: compiled into .tools)")
	flag.StringVar(&o.module, "module", "", "go-tfe's source (default: in the module cache)")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx, flag.Args())
	stop()
	if err != nil {
		if !errors.As(err, new(*exec.ExitError)) {
			fmt.Fprintln(os.Stderr, "conformance:", err)
		}
		os.Exit(1)
	}
}

func (o options) run(ctx context.Context, selectors []string) (err error) {
	if o.update && len(selectors) > 0 {
		return errors.New("-update needs a run of every test; name no file or pattern")
	}
	if o.tests == "" || o.module == "" {
		o.tests, o.module, err = compile(ctx)
		if err != nil {
			return err
		}
	}
	o.furrow, err = filepath.Abs(o.furrow)
	if err != nil {
		return fmt.Errorf("locate the furrow program: %w", err)
	}
	if done, err := isolate(ctx, "-tests", o.tests, "-module", o.module); done || err != nil {
		return err
	}
	tests, err := selectTests(o.module, selectors)
	if err != nil {
		return err
	}
	lab, err := openLab(ctx, o)
	if err != nil {
		return err
	}
	defer lab.close()

	results := make([]result, len(tests))
	var running sync.WaitGroup
	var printing sync.Mutex
	slots := make(chan struct{}, max(o.parallel, 1))
	for i, t := range tests {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			results[i] = lab.run(ctx, t)
			printing.Lock()
			defer printing.Unlock()
			results[i].print(o.verbose)
		})
	}
	running.Wait()
	if err := ctx.Err(); err != nil {
		return err
	}
	printCounts(results)
	if o.update {
		if err := writeExpected(results); err != nil {
			return err
		}
	}
	return judge(results, len(selectors) == 0)
}
