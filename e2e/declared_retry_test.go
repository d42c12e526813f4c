package e2e

import (
	"testing"
	"time"

	"furrow/internal/core/run"
)

func TestOnlyTransientFailuresAreRetried(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	s.apply(inlineDoc("typo", "\n"+`output "o" { value = var.absent }`), "--wait").exits(1).
		says("main.tf:2", "Reference to undeclared input variable", "furrow retry typo")
	equal(t, "the time of the retry", s.declaredStatus("typo").RetryAt, time.Time{})

	world.set("flaky.broken")
	s.apply(world.doc("flaky", "vars: {v: one}", "approval: auto", "retry: {maxAttempts: 9}")).exits(0)
	failed := s.awaitCause("flaky", "TransientError")
	s.ok("furrow", "logs", failed.Run.ID).says("local-exec provisioner error")
	equal(t, "the outputs of a failed apply", len(failed.Outputs), 0)
	world.clear("flaky.broken")
	again := s.awaitPublished("flaky", `"one"`).Run
	equal(t, "whether the retry came before its time", again.Timeline[0].At.Before(failed.RetryAt), false)
	equal(t, "whether the retry was to follow at once",
		failed.RetryAt.After(failed.Run.Timeline[len(failed.Run.Timeline)-1].At), true)
	world.records("+flaky=one")

	s.hasRun(1, "typo")
	s.settle(inlineDoc("typo", `output "o" { value = 1 }`))
}

func TestRunThatOutlastsItsTimeoutIsInterrupted(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	world.set("slow.held")
	s.apply(world.doc("slow", "vars: {v: one}", "timeout: 3s"), "--wait").exits(1).says("3s", "timeout")
	status := s.declaredStatus("slow")
	equal(t, "the run's status", status.Run.Status, run.Errored)
	equal(t, "the reason, since a provisioner was cut short", status.Reason, "ScriptFailed")
	equal(t, "the lock's holder", status.LockedBy, "")
	world.records("")
}
