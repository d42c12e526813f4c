package runner

import (
	"path/filepath"
	"regexp"
	"strings"

	"furrow/internal/archive"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/terraform/tfmodule"
	"furrow/internal/worker/source"
	"furrow/internal/worker/trace"
	"furrow/internal/worker/workdir"
)

// tracing is a trace in the making.
type tracing struct {
	recorder trace.Recorder
	// What the plan starts from.
	root, stateVersion string
	patch              []byte
}

// harmlessArg matches the options that change neither what a plan reads nor what it finds.
var harmlessArg = regexp.MustCompile(
	`^--?(parallelism=\d+|lock-timeout=\w+|lock=(true|false)|input=false|no-color|compact-warnings|concise)$`,
)

// tracer records the trace that later drift checks replay.
type tracer struct {
	*engineSession
	providers *planGateway
	initCache *initCache
}

// planWithGateway makes the plan, and leaves its trace or the reason for having none if that is wanted.
// The gateway stays open for the calls that describe the plan.
func (j *planJob) planWithGateway() (verdict, error) {
	var t *tracing
	var recorder *trace.Recorder
	var miss *run.Miss
	if j.Trace && j.gatewayRefusal() == "" {
		t, miss = j.tracer.beginTrace()
		if miss == nil {
			recorder = &t.recorder
		}
	}
	if off := j.providers.openGateway(recorder); off != nil {
		miss = off
	}
	v, err := j.makeLastPlan()
	if err != nil || !j.Trace {
		return v, err
	}
	if miss == nil {
		miss = j.tracer.saveTrace(t)
	}
	if miss != nil {
		j.result.Miss = &run.Miss{Reason: miss.Reason, Detail: j.mask.Text(miss.Detail)}
	}
	return v, nil
}

func missing(reason run.MissReason, err error) *run.Miss {
	return &run.Miss{Reason: reason, Detail: err.Error()}
}

// beginTrace comes after init, and before the plan reads the state or changes the tree.
func (j *tracer) beginTrace() (*tracing, *run.Miss) {
	if o := j.Options; o.Destroy || o.RefreshOnly || o.SkipRefresh || len(o.Targets)+len(o.Replace) > 0 {
		return nil, &run.Miss{Reason: run.ReplayFailed, Detail: "the plan has options of its own"}
	}
	for _, name := range []string{"TF_CLI_ARGS", "TF_CLI_ARGS_plan"} {
		for arg := range strings.FieldsSeq(j.Inputs.Env[name]) {
			if !harmlessArg.MatchString(arg) {
				return nil, &run.Miss{Reason: run.UnseenInput, Detail: "an option in " + name}
			}
		}
	}
	// A trace would keep an encrypted state's values readable after the state's key is withdrawn.
	if j.encryptsByEnv() {
		return nil, &run.Miss{Reason: run.UnseenInput, Detail: "state encryption in TF_ENCRYPTION"}
	}
	tree := j.progress.Work.Path(workdir.Tree)
	cause, err := tfmodule.Unseen(tree, j.progress.Root, j.engine.Binary, j.result.Evidence.Downloaded)
	if err != nil {
		return nil, missing(run.ReplayFailed, err)
	} else if cause != "" {
		return nil, &run.Miss{Reason: run.UnseenInput, Detail: cause}
	}
	t := &tracing{}
	t.stateVersion, err = j.stateVersion()
	if err != nil {
		return nil, missing(run.UnversionedState, err)
	}
	t.root, err = filepath.Rel(tree, j.progress.Root)
	if err == nil {
		patch := archive.Buffer{Limits: archive.Limits{Packed: trace.MaxSize}}
		err = j.checkout().WritePatch(&patch, filepath.Join(t.root, ".terraform", "providers"))
		t.patch = patch.Bytes()
	}
	if err != nil {
		return nil, missing(run.ReplayFailed, err)
	}
	return t, nil
}

func (j *tracer) stateVersion() (string, error) {
	return source.StateVersion(j.ctx, j.Inputs.Backend, j.environ(j.engineWorkspace()), j.spool.Settings.Sandbox)
}

// saveTrace comes straight after a successful plan.
func (j *tracer) saveTrace(t *tracing) *run.Miss {
	recorded, miss := t.recorder.Trace()
	if miss != nil {
		return miss
	}
	if j.providers.gateway != nil {
		if address := j.providers.gateway.Bypassed(); address != "" {
			// If nothing needs the provider any longer, init takes it out of the lock file.
			j.initCache.initialized().Forget()
			return &run.Miss{Reason: run.ReplayFailed, Detail: "no call to " + address + " was seen"}
		}
	}
	if after, err := j.stateVersion(); err != nil {
		return missing(run.UnversionedState, err)
	} else if after != t.stateVersion {
		return &run.Miss{Reason: run.StateChanged, Detail: "the state changed during the plan"}
	}
	recorded.Work = string(j.progress.Work)
	recorded.Root = t.root
	recorded.Patch = t.patch
	recorded.StateVersion = t.stateVersion
	data, err := trace.Encode(recorded)
	if err == nil {
		err = j.spool.Save(protocol.Trace, data)
	}
	if err != nil {
		return missing(run.ReplayFailed, err)
	}
	return nil
}
