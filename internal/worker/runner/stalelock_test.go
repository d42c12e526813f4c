package runner

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

func TestOnlyADeadEnginesOwnLockIsBroken(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		const lockFile = "key/default.tflock"
		gcs := testenv.FakeGCS(t)
		for bucket, tamper := range map[string]*strings.Replacer{
			"own":       nil,
			"elsewhere": strings.NewReplacer(`"Who":"`, `"Who":"other-`),
			"later":     strings.NewReplacer(`"Created":"2`, `"Created":"3`),
		} {
			gcs.CreateBucket(t, bucket)
			reached := filepath.Join(t.TempDir(), "reached")
			b := newBench(t, binary, chain("touch "+reached+"; exec sleep 100"))
			b.settings.Environ = append(b.settings.Environ, gcs.Env()...)
			b.job.Inputs.Backend = must(backend.Config{GCS: &backend.GCS{Bucket: bucket}}.Target("key"))
			b.do(protocol.JobPlan, run.Succeeded)
			j := engineSession{spool: b.spool(protocol.JobApply)}
			wait := b.start(j.spool)
			b.await(reached)
			if tamper != nil {
				gcs.Put(t, bucket, lockFile, []byte(tamper.Replace(string(gcs.Get(t, bucket, lockFile)))))
			}
			b.check(syscall.Kill(j.record(applyCall).PID(), syscall.SIGKILL))
			log := wait(run.Lost).log
			if locked := slices.Contains(gcs.List(t, bucket), lockFile); locked != (tamper != nil) ||
				locked != strings.Contains(log, "force-unlock") {
				t.Errorf("%s: locked is %v, after:\n%s", bucket, locked, log)
			}
		}
	})
}
