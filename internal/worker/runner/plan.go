package runner

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"

	"furrow/internal/archive"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/terraform/unknown"
	"furrow/internal/worker/workdir"
)

// planJob makes a plan, or runs a query.
type planJob struct {
	*engineSession
	initCache *initCache
	tracer    *tracer
	providers *planGateway
	evidence  *evidenceCollector
	config    *configuration
	backend   *backendSetup
	describer *describer
	locks     *stateLocks
	modules   *moduleKeeper
	// previewing is nil unless the plan is a preview's.
	previewing *previewJob
	// generated is the file that the plan generates configuration into, if it does.
	generated string
}

func newPlanJob(session *engineSession) *planJob {
	installer := &initializer{engineSession: session}
	cache := &initCache{engineSession: session, initializer: installer}
	served := &planGateway{engineSession: session}
	traces := &tracer{engineSession: session, providers: served, initCache: cache}
	evidence := &evidenceCollector{engineSession: session}
	config := &configuration{engineSession: session, evidence: evidence}
	locks := &stateLocks{engineSession: session}
	setup := &backendSetup{engineSession: session, initializer: installer, initCache: cache, locks: locks}
	descriptions := &describer{engineSession: session, providers: served, evidence: evidence}
	return &planJob{
		engineSession: session,
		initCache:     cache,
		tracer:        traces,
		providers:     served,
		evidence:      evidence,
		config:        config,
		backend:       setup,
		describer:     descriptions,
		locks:         locks,
		modules:       &moduleKeeper{engineSession: session},
	}
}

func (j *planJob) plan() error {
	j.keepChecksWhole()
	if err := j.preparePlan(); err != nil {
		return err
	}
	if err := j.evidence.noteProtections(); err != nil {
		return err
	}
	if err := j.settleHome(); err != nil {
		return err
	}
	defer j.providers.closeGateway()
	if err := j.config.refuseLFSPointers(); err != nil {
		return err
	}
	v, err := j.planWithGateway()
	err = j.backend.afterPlanning(err)
	j.noteGenerated()
	if err != nil {
		j.describer.salvageGenerated()
		j.describer.salvageRemoteStates(v)
		return err
	}
	lockFile, err := j.readLockFile()
	if err != nil {
		return err
	}
	j.result.LockFile = string(lockFile)
	if j.Mode != run.Speculative {
		if err := j.archivePlan(); err != nil {
			return fmt.Errorf("archive the plan: %w", err)
		}
	}
	return j.describer.describePlan(v)
}

// preparePlan leaves an initialised root module whose backend holds the workspace's state.
func (j *planJob) preparePlan() error {
	module, err := j.config.prepareModule()
	if err != nil {
		return err
	}
	j.result.Encrypted = module.Encrypted || j.encryptsByEnv()
	if err := j.previewing.beforeInit(); err != nil {
		return err
	}
	if err := j.config.writeVariables(module); err != nil {
		return err
	}
	if err := j.backend.initializer.keepProviders(); err != nil {
		return err
	}
	if err := j.modules.placeModules(); err != nil {
		return err
	}
	if err := j.backend.prepareBackend(module); err != nil {
		return j.previewing.explainInit(err)
	}
	if err := j.modules.recordModules(); err != nil {
		return err
	}
	if err := j.listModuleFiles(); err != nil {
		return err
	}
	if err := j.restoreWrittenFiles(); err != nil {
		return err
	}
	return j.noteVersionChanges()
}

// verdict is what is known of a plan before it is shown.
type verdict struct {
	succeeded  bool
	hasChanges bool
	// sawResources says that the JSON log spoke of a resource, so schemas will probably be needed.
	sawResources bool
	// sawAssertion says that a check block fails, which the exit code does not.
	sawAssertion bool
	// sawRemoteState says that the log spoke of a data source that reads a state.
	sawRemoteState bool
}

// makeLastPlan makes the plan that the job reports. Only a preview may need others before it.
func (j *planJob) makeLastPlan() (verdict, error) {
	if j.previewing != nil {
		return j.previewing.makePlans()
	}
	return j.makePlan(planCall, j.logLine)
}

// makePlan is the one place where a plan is made.
func (j *planJob) makePlan(name string, log func([]byte)) (v verdict, err error) {
	w := j.progress.Work
	c := j.providers.viaGateway(name, "plan", "-no-color", "-detailed-exitcode", "-out="+w.Path(planFile))
	c.args = append(c.args, j.varFileFlags()...)
	add := func(wanted bool, flag string) {
		if wanted {
			c.args = append(c.args, flag)
		}
	}
	add(j.Structured, "-json")
	add(!j.planLocks(), "-lock=false")
	add(j.Options.Destroy, "-destroy")
	add(j.Options.RefreshOnly, "-refresh-only")
	add(j.Options.SkipRefresh, "-refresh=false")
	if j.Options.GenerateConfig {
		name, err := j.generateInto()
		if err != nil {
			return v, err
		}
		c.args = append(c.args, "-generate-config-out="+name)
	}
	for _, address := range j.Options.Targets {
		c.args = append(c.args, "-target="+address)
	}
	for _, address := range j.Options.Replace {
		c.args = append(c.args, "-replace="+address)
	}
	c.line = func(line []byte) {
		v.sawResources = v.sawResources || bytes.Contains(line, []byte(`"resource":{"addr":`))
		v.sawAssertion = v.sawAssertion || bytes.Contains(line, []byte("Check block assertion"))
		v.sawRemoteState = v.sawRemoteState || unknown.MentionsState(line)
		log(line)
	}
	e, err := j.exec(j.ctx, c)
	if err != nil {
		return v, err
	}
	// A crash can exit with 2 as well, but leaves no plan.
	if _, err := os.Stat(w.Path(planFile)); err == nil && (e.Code == 0 || e.Code == 2) {
		v.succeeded = true
		v.hasChanges = e.Code == 2
		return v, nil
	}
	if !e.Orderly() {
		j.locks.releaseStaleStateLock(name)
	}
	return v, j.failed(c, e)
}

// archivePlan saves the work directory as the plan left it, with only the changes to its tree.
// Providers are only links there.
func (j *planJob) archivePlan() error {
	w := j.progress.Work
	if err := j.files().WriteFile(w.Path(originFile), []byte(w), 0o600); err != nil {
		return err
	}
	if err := j.packScratch(); err != nil {
		return err
	}
	if err := j.packTreeChanges(); err != nil {
		return err
	}
	skip := func(rel string, _ fs.DirEntry) bool {
		return rel == workdir.CLIConfig || rel == workdir.Tree || rel == newerDir
	}
	file, err := os.OpenFile(j.spool.Output(protocol.PlanArchive), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return writeBounded(j.ctx, file, func(out io.Writer) error {
		return archive.Pack(out, string(w), archive.PackOptions{Skip: skip, OutsideLinks: true})
	})
}
