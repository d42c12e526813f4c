package services_test

import (
	"bytes"
	"testing"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/server/lifecycle"
)

func TestADigestOpensOnlyItsSendersFiles(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		bank := w.teamCaller("bank", access.LevelAdmin, "bank")
		shop := w.teamCaller("shop", access.LevelAdmin, "shop")
		colleague := w.teamCaller("tellers", access.LevelAdmin, "bank")
		files := packModule(t, "# private")
		digest := archive.Digest(files)
		in := func(project string) workspace.Spec {
			return workspace.Spec{Project: project, Source: "./dir", Upload: &workspace.Upload{Digest: digest}}
		}
		missing := w.declareAs(shop, "copy", in("shop"))
		must(t, w.Archives.Put(ctx, bank, org, digest, bytes.NewReader(files)))
		must(t, w.declareAs(bank, "vault", in("bank")))
		must(t, w.declareAs(colleague, "vault", in("bank")))
		must(t, w.declareAs(colleague, "twin", in("bank")))

		shop.Levels[w.storedWorkspace("vault").ProjectID] = access.LevelRead
		refusedWith(t, "a reader's copy of the digest", w.declareAs(shop, "copy", in("shop")), missing.Error())
		refused(t, "asking whether it is stored", w.Archives.Check(ctx, shop, org, digest), fault.NotFound)
		must(t, w.Archives.Put(ctx, shop, org, digest, bytes.NewReader(files)))
		must(t, w.Archives.Check(ctx, shop, org, digest))
		must(t, w.declareAs(shop, "copy", in("shop")))

		// Other IDs that lead to files.
		w.declare("theirs", workspace.Spec{Project: "bank"})
		w.declare("ours", workspace.Spec{Project: "shop"})
		w.sendConfig("theirs")
		config := w.storedWorkspace("theirs").ConfigVersionID
		_, err := w.Runs.CreateRun(ctx, shop, ref("ours"), lifecycle.RunRequest{ConfigVersionID: config})
		refusedWith(t, "a run of their configuration", err, "no such configuration version")
		_, err = w.Runs.DownloadConfig(ctx, shop, config)
		refused(t, "downloading it", err, fault.Forbidden)
		version, err := w.States.AdoptState(ctx, bank, ref("theirs"), stateFile(1, "x"), "")
		must(t, err)
		_, err = w.States.Rollback(ctx, shop, ref("ours"), version.ID)
		refused(t, "rolling back to their state", err, fault.NotFound)
	})
}
