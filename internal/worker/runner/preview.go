package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	coreengine "furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/variable"
	"furrow/internal/terraform/enginelog"
	"furrow/internal/terraform/unknown"
)

const (
	// maxPreviewPlans bounds the plans of one run. Each one after the first follows a chain of remote states, whose
	// outputs name the next, one step further.
	maxPreviewPlans = 6
	// maxHeldLog is how many bytes of a plan's log wait to see whether that plan is the last.
	maxHeldLog = 8 << 20
	// emptyPlan is shown if the engine saved none.
	emptyPlan = `{"format_version": "1.0"}`
)

var errPreviewApplied = fault.New(fault.Invalid, "a preview's plan can never be applied; its run must be speculative")

// previewJob makes the plan of a preview, whose inputs may have unknown parts.
type previewJob struct {
	*planJob
	work *os.Root
}

func (j *previewJob) preview() error {
	if j.Mode != run.Speculative {
		return errPreviewApplied
	}
	j.Trace = false
	j.VerdictOnly = false
	j.previewing = j
	defer func() {
		if j.work != nil {
			j.work.Close()
		}
	}()
	err := j.plan()
	if deferred, ok := errors.AsType[*unknown.Deferral](err); ok {
		j.deferPlan(deferred.Reason)
		j.describer.shown = []byte(emptyPlan)
		err = j.describer.describePlan(verdict{})
	}
	if err != nil {
		return err
	}
	return j.reportOutputs()
}

func (j *previewJob) deferPlan(reason string) {
	j.result.Deferred = j.mask.Text(reason)
	j.say("\nThe plan is deferred. %s", reason)
}

// beforeInit keeps any other value of a variable with unknown parts from the engine, and defers if init needs one.
// Like explainInit, it does nothing if j is nil.
func (j *previewJob) beforeInit() (err error) {
	if j == nil {
		return nil
	}
	values := map[string]json.RawMessage{}
	maps.Copy(values, j.Inputs.Vars)
	for name, planned := range j.Inputs.Preview.Vars {
		delete(j.Inputs.TextVars, name)
		delete(values, name)
		if planned.Known() {
			values[name] = planned.Value
		}
	}
	j.Inputs.Vars = values
	j.work, err = os.OpenRoot(string(j.progress.Work))
	if err != nil {
		return err
	}
	return j.checkInit(nil)
}

// checkInit looks at the modules that are there by now.
func (j *previewJob) checkInit(failures []enginelog.Diagnostic) error {
	if len(j.Inputs.Preview.Vars) == 0 {
		return nil
	}
	rewrite, err := j.load()
	if err != nil {
		return err
	}
	return rewrite.CheckInit(failures)
}

// explainInit returns a deferral in place of init's error, if that came of needing an unknown value.
func (j *previewJob) explainInit(failed error) error {
	engineSaid, ok := errors.AsType[*failure](failed)
	if j == nil || !ok || j.ctx.Err() != nil {
		return failed
	}
	if deferred, ok := errors.AsType[*unknown.Deferral](j.checkInit(engineSaid.errors)); ok {
		return deferred
	}
	return failed
}

func (j *previewJob) load() (*unknown.Rewrite, error) {
	preview := *j.Inputs.Preview
	preview.Vars = maps.Clone(preview.Vars)
	for name, planned := range preview.Vars {
		declared, ok := j.config.root.Types[name]
		if !ok || !j.Inputs.TypedDigits {
			continue
		}
		if kept, changed := variable.KeepDigits(planned.Value, declared); changed {
			planned.Value = kept
			preview.Vars[name] = planned
		}
	}
	dirs := unknown.Dirs{Work: j.work, Root: j.progress.Root, TofuFiles: j.has(coreengine.TofuFiles)}
	return unknown.Load(dirs, preview, j.locator())
}

// makePlans plans until each remote state has been given the right outputs. That is nearly always at once.
func (j *previewJob) makePlans() (verdict, error) {
	if preview := j.Inputs.Preview; len(preview.Vars)+len(preview.States) == 0 {
		return j.makePlan(planCall, j.logLine)
	}
	var err error
	j.rewrite, err = j.load()
	if err == nil {
		err = j.rewrite.CheckInit(nil)
	}
	if err != nil {
		return verdict{}, err
	}
	for round := range maxPreviewPlans {
		tried, err := j.tryPlan(round)
		if err != nil {
			return verdict{}, err
		}
		again, err := j.rewrite.Review(tried.shown, tried.errors)
		if err != nil {
			return verdict{}, err
		}
		if !again {
			tried.log.release()
			return j.acceptPlan(tried)
		}
		j.say("The plan showed which remote states are read, so it is made again with their planned outputs.")
	}
	return verdict{}, &unknown.Deferral{
		Reason: fmt.Sprintf("After %d plans, it is still not settled which remote states are read.", maxPreviewPlans),
	}
}

// attempt is one plan of a rewritten configuration.
type attempt struct {
	verdict
	log *heldLog
	// shown is nil if the engine saved no plan.
	shown  []byte
	failed *failure
	errors []enginelog.Diagnostic
}

func (j *previewJob) tryPlan(round int) (attempt, error) {
	tried := attempt{log: &heldLog{log: j.logLine}}
	if j.rewrite.MayPlanAgain() {
		tried.log.room = maxHeldLog
	}
	if err := j.rewrite.Write(); err != nil {
		return tried, err
	}
	if err := j.work.RemoveAll(planFile); err != nil {
		return tried, err
	}
	suffix := ""
	if round > 0 {
		suffix = fmt.Sprint("-", round+1)
	}
	var err error
	tried.verdict, err = j.makePlan(planCall+suffix, tried.log.add)
	if err == nil {
		tried.shown, err = j.output(j.ctx, j.describer.showCall("show"+suffix))
	}
	failed, ok := errors.AsType[*failure](err)
	if ok && len(failed.errors) > 0 && !tried.succeeded && j.ctx.Err() == nil {
		tried.failed = failed
		tried.errors = failed.errors
		tried.shown = j.describer.showFailedPlan("show" + suffix)
		return tried, nil
	}
	if err != nil {
		tried.log.release()
	}
	return tried, err
}

func (j *previewJob) acceptPlan(tried attempt) (verdict, error) {
	reason := j.rewrite.Judge(tried.errors)
	if tried.shown == nil {
		tried.shown = []byte(emptyPlan)
	}
	var err error
	j.describer.shown, err = j.rewrite.RestorePlan(tried.shown)
	switch {
	case err != nil:
		return verdict{}, err
	case reason != "":
		j.deferPlan(reason)
	case tried.failed != nil:
		return tried.verdict, tried.failed
	}
	return tried.verdict, nil
}

// reportOutputs comes after the plan has been described.
func (j *previewJob) reportOutputs() error {
	if j.result.Deferred != "" {
		j.result.Plan.HasChanges = len(j.result.Plan.Changes) > 0
		j.result.Outputs = run.PlannedOutputs{}
		for _, name := range j.config.root.Outputs {
			j.result.Outputs[name] = run.UnknownValue(false)
		}
		return nil
	}
	saved, err := j.files().ReadFile(j.progress.Work.Path(planFile))
	if err != nil {
		return err
	}
	j.result.Outputs, err = unknown.Outputs(j.describer.shown, saved)
	return err
}

// heldLog keeps lines back until it is released, or has no room left.
type heldLog struct {
	log   func([]byte)
	room  int
	lines [][]byte
}

func (h *heldLog) add(line []byte) {
	h.lines = append(h.lines, slices.Clone(line))
	h.room -= len(line)
	if h.room <= 0 {
		h.release()
	}
}

func (h *heldLog) release() {
	for _, line := range h.lines {
		h.log(line)
	}
	h.lines = nil
}
