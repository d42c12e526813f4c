package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/variable"
	"furrow/internal/terraform/enginelog"
	"furrow/internal/worker/engine"
)

const testCall = "test"

// testJob runs a module's tests.
type testJob struct {
	*engineSession
	config      *configuration
	initializer *initializer
}

func newTestJob(session *engineSession) *testJob {
	evidence := &evidenceCollector{engineSession: session}
	config := &configuration{engineSession: session, evidence: evidence}
	installer := &initializer{engineSession: session}
	return &testJob{engineSession: session, config: config, initializer: installer}
}

// testModule runs `terraform test`. The engine keeps the state of what it makes only in memory, so
// anything but an orderly clean-up is a loss.
func (j *testJob) testModule() error {
	options := ptr.Deref(j.Options.Test, run.TestOptions{})
	var directory []string
	if options.Directory != "" {
		directory = []string{"-test-directory=" + options.Directory}
	}
	if err := j.prepareTests(options.Untyped, directory); err != nil {
		return err
	}
	c := j.inRoot(testCall, slices.Concat([]string{"test", "-json", "-no-color"}, j.varFileFlags(), directory)...)
	for _, filter := range options.Filters {
		c.args = append(c.args, "-filter="+filter)
	}
	if options.Verbose {
		c.args = append(c.args, "-verbose")
	}
	if options.SetsParallelism() {
		c.args = append(c.args, "-parallelism="+strconv.Itoa(options.Parallelism))
	}
	var tests enginelog.Tests
	c.grace = applyGrace
	c.line = func(line []byte) {
		tests.Add(line)
		j.logLine(line)
	}
	if err := j.markStarted(); err != nil {
		return err
	}
	e, err := j.exec(j.ctx, c)
	if err != nil {
		return err
	}
	if err := j.judgeTests(tests, fmt.Sprintf("%s test %s", j.engine.Binary, e.Exit)); err != nil ||
		e.Code == 0 && tests.Summary != nil {
		return err
	}
	return j.failed(c, e)
}

func (j *testJob) prepareTests(untyped, initFlags []string) error {
	// This is the terraform.workspace of a test on the user's own machine.
	j.WorkspaceName = defaultWorkspace
	module, err := j.config.prepareModule()
	if err != nil {
		return err
	}
	for _, name := range untyped {
		var text string
		if declared, ok := module.Variables[name]; ok && !declared.Literal &&
			json.Unmarshal(j.Inputs.Vars[name], &text) == nil {
			// Text that is no expression came from a file, and is for the engine to judge.
			if value, err := variable.FromHCL(name, text); err == nil {
				j.Inputs.Vars[name] = value
			}
		}
	}
	if err := j.config.writeVariables(module); err != nil {
		return err
	}
	if err := j.initializer.overrideBackend(); err != nil {
		return err
	}
	if err := j.initializer.initialize(false, initFlags...); err != nil {
		return err
	}
	return j.config.refuseLFSPointers()
}

// judgeTests returns nil if the tests passed, or never began. ending says how the engine ended.
func (j *testJob) judgeTests(tests enginelog.Tests, ending string) error {
	j.result.Test = tests.Summary
	j.result.Suspects = tests.Left
	switch {
	case len(tests.Left) > 0:
		const most = 5
		return &loss{
			fmt.Sprintf("The tests left %d resources that no state records, such as %s. Delete them by hand.",
				len(tests.Left), strings.Join(tests.Left[:min(most, len(tests.Left))], ", ")),
		}
	case len(tests.Open) > 0 && tests.Summary == nil:
		return &loss{
			fmt.Sprintf("%s before it had destroyed what %s made. Delete that by hand; the log shows which run blocks began.",
				ending, strings.Join(tests.Open, " and ")),
		}
	case j.ctx.Err() != nil:
		// The engine skips what is left, and may call that a success.
		return context.Cause(j.ctx)
	case tests.Summary != nil && tests.Summary.Status != "pass":
		return &failure{message: "The tests did not pass: " + tests.Summary.String() + ".", terminal: true}
	}
	return nil
}

// takeOverTests lets the engine of a dead runner finish, since only it can clean up.
func (j *testJob) takeOverTests(ctx context.Context) (run.Result, error) {
	logged, err := j.linesLogged()
	if err != nil {
		return run.Result{}, err
	}
	var tests enginelog.Tests
	line := func(line []byte) {
		line = j.mask.Line(line)
		tests.Add(line)
		logged--
		if logged < 0 {
			j.logLine(line)
		}
	}
	if record := j.record(testCall); slices.Contains(j.records(), record) {
		if err := record.Adopt(ctx, engine.Watch{Line: line, Thin: func() bool {
			return logged < 0 && j.log.full()
		}, Interrupt: j.ctx.Done(), Kill: j.kill, Grace: applyGrace}); err != nil {
			return run.Result{}, err
		}
	}
	const ending = "The runner and its engine died"
	if err = j.judgeTests(tests, ending); err == nil && tests.Summary == nil {
		err = fmt.Errorf("%s with no test under way; run the tests again", ending)
	}
	return j.conclude(err), nil
}
