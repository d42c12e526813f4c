package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	coreengine "furrow/internal/core/engine"
	"furrow/internal/terraform/enginelog"
	"furrow/internal/worker/engine"
	"furrow/internal/worker/workdir"
)

const (
	// An interrupted apply waits for the calls that are under way, and some resources take minutes.
	applyGrace = 30 * time.Minute
	otherGrace = time.Minute

	recordsDir = "engine"
)

// call is one call of the engine.
type call struct {
	// name is that of the call's record. No two calls of a job have the same.
	name      string
	dir       string
	workspace string
	args      []string
	env       []string
	// reattach is set if the providers are the gateway's.
	reattach func(pid int) string
	// line is given the masked output as it comes. If it is nil, the output is logged only after a failure.
	line    func([]byte)
	tick    func()
	capture bool
	grace   time.Duration
}

// inRoot returns a call in the root module.
func (j *engineSession) inRoot(name string, args ...string) call {
	return call{name: name, dir: j.progress.Root, workspace: j.engineWorkspace(), args: args}
}

func (j *engineSession) record(name string) engine.Record {
	return engine.Record(j.spool.Path(recordsDir, name))
}

func (j *engineSession) records() []engine.Record {
	entries, _ := os.ReadDir(j.spool.Path(recordsDir)) // absent until the first call
	records := make([]engine.Record, len(entries))
	for i, e := range entries {
		records[i] = j.record(e.Name())
	}
	return records
}

// ending is how a call ended.
type ending struct {
	engine.Exit
	digest enginelog.Digest
	// withheld is the output that has not been logged.
	withheld lastLines
	// denied says that the output reads as if the sandbox had been in the way.
	denied bool
}

// exec makes a call, and interrupts it when ctx ends. Every engine process starts here.
// An error means that none started.
func (j *engineSession) exec(ctx context.Context, c call) (*ending, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if c.capture {
		if err := j.record(c.name).ReserveStdout(); err != nil {
			return nil, err
		}
	}
	e, box := &ending{}, j.box()
	restorer := j.rewrite.LogRestorer()
	line := func(line []byte) {
		line, wanted := restorer.Line(line)
		if !wanted {
			return
		}
		line = j.mask.Line(line)
		e.digest.Add(line)
		e.denied = e.denied || box.Denied(line)
		if c.line != nil {
			c.line(line)
		} else {
			e.withheld.add(line)
		}
	}
	grant, err := j.grantGit(c)
	if err != nil {
		return nil, err
	}
	defer grant.Close()
	c.env = slices.Concat(c.env, grant.Env)
	defer j.reads.Record()()
	e.Exit, err = j.record(c.name).Run(
		engine.Command{
			Path: j.engine.Path, Args: c.args, Dir: c.dir, Env: append(j.environ(c.workspace), c.env...), Capture: c.capture,
			Sandbox: box.Reading(j.engine.Path), Group: j.group, Reattach: c.reattach,
		},
		engine.Watch{Line: line, Thin: j.log.full, Tick: c.tick, Leisurely: c.line == nil ||
			!j.spool.Watched(), Interrupt: ctx.Done(), Kill: j.kill, Grace: cmp.Or(c.grace, otherGrace)},
	)
	return e, err
}

// failed logs what a call has withheld, and returns the engine's reason for failing.
func (j *engineSession) failed(c call, e *ending) *failure {
	e.withheld.drain(j.logLine)
	f := &failure{errors: e.digest.Errors()}
	f.message, f.terminal, f.throttled = e.digest.Failure()
	if f.message == "" || !e.Orderly() {
		f = &failure{message: fmt.Sprintf("%s %s %s.", j.engine.Binary, c.args[0], e.Exit)}
		j.say("\nError: %s", f.message)
	}
	if e.denied && j.box() != nil {
		j.say("\n%s", j.box().Hint())
		f.message += "\n" + j.box().Hint()
	}
	return f
}

// succeed makes a call that must exit with 0.
func (j *engineSession) succeed(ctx context.Context, c call) error {
	e, err := j.exec(ctx, c)
	if err == nil && e.Code != 0 {
		return j.failed(c, e)
	}
	return err
}

// output makes a call that must exit with 0, and returns what it printed.
func (j *engineSession) output(ctx context.Context, c call) ([]byte, error) {
	c.capture = true
	if err := j.succeed(ctx, c); err != nil {
		return nil, err
	}
	return j.record(c.name).Stdout()
}

// withVars adds the variables to a command other than plan and apply, if the engine has a use for
// them there: for module sources, and in OpenTofu for encryption.
func (j *engineSession) withVars(command ...string) []string {
	needed := coreengine.EarlyVariables
	switch command[0] {
	case "force-unlock", "output", "workspace":
		// These load the backend, but no module that the root calls.
		needed = coreengine.EncryptionVariables
	}
	if !j.has(needed) {
		return command
	}
	return append(command, j.varFileFlags()...)
}

// has reports whether the job's engine has a feature.
func (j *engineSession) has(feature coreengine.Feature) bool { return j.engine.Choice().Has(feature) }

// begin checks the run's environment, and prepares the work directory.
func (j *engineSession) begin() error {
	if err := j.checkEnv(); err != nil {
		return err
	}
	if err := j.enterWorkDir(); err != nil {
		return err
	}
	j.watch.AddDirs(string(j.progress.Work), j.progress.Temp)
	return nil
}

// findEngine settles the engine, and begins the log.
func (j *engineSession) findEngine(tree, dir string, required []coreengine.Requirement) error {
	var remarks strings.Builder
	var err error
	j.engine, err = j.spool.Settings.Releases.Find(j.ctx, j.Inputs.Engine, tree, dir, required, &remarks)
	if err == nil {
		j.result.Engine = j.engine.Choice()
		j.say("%s v%s", j.engine.Binary.Name(), j.engine.Version)
	}
	for _, note := range j.Notes {
		j.say("%s", note)
	}
	if remarks.Len() > 0 {
		j.say("%s", strings.TrimSpace(remarks.String()))
	}
	if err != nil {
		return err
	}
	for _, feature := range j.Options.Needs(j.Query) {
		if err := j.engine.Choice().Require(feature); err != nil {
			return err
		}
	}
	j.progress.Engine = j.engine
	access, err := j.serverAccess()
	return errors.Join(
		err, j.saveProgress(),
		j.files().WriteFile(
			j.progress.Work.Path(workdir.CLIConfig), []byte(j.spool.Settings.ProviderInstallation+"\n"+access), 0o600,
		),
	)
}
