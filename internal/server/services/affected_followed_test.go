package services_test

import (
	"testing"

	"furrow/internal/core/repository"
	"furrow/internal/core/workspace"
)

func TestAFollowedCommitRunsOnlyTheWorkspacesThatReadIt(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		b := w.followBranch(repository.Spec{}, declares("app", "vars: {v: 1}"))
		m := newMonorepo(w, false)
		m.deploy("app")

		b.commit(map[string]string{"README.md": "news"})
		w.wantNoJob()
		equal(t, "the current revision", w.wantPhase("app", workspace.Ready).CurrentRevision, b.revision())

		b.commit(declares("other", "vars: {v: 1}"))
		m.deploy("other")
		w.wantNoJob()

		b.commit(map[string]string{"app/main.tf": "# 2"})
		m.wantCause(m.deploy("app"), "modified app/main.tf")
		w.wantNoJob()
	})
}
