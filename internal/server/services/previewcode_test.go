package services_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/preview"
	"furrow/internal/core/repository"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	previews "furrow/internal/server/preview"
	"furrow/internal/server/store"
)

// sendFiles uploads files as a caller, and returns their digest.
func (w *world) sendFiles(c access.Caller, files map[string]string) string {
	w.t.Helper()
	data, digest := packFiles(w.t, files)
	must(w.t, w.Archives.Put(w.t.Context(), c, org, digest, strings.NewReader(string(data))))
	return digest
}

// previewMerge previews a pull request whose merge has the files.
func (w *world) previewMerge(files map[string]string) *previewing {
	w.t.Helper()
	merge := previews.Merge{BaseRef: "refs/heads/main", Archive: w.sendFiles(admin, files), Revision: "merged"}
	must(w.t, w.store.View(w.t.Context(), func(tx *store.Tx) error {
		repo, err := tx.Document(w.defaultOrgID(), protocol.KindRepository, "infra")
		merge.PullRequest = preview.PullRequest{RepositoryID: repo.ID, Repository: repo.Name, Number: 1}
		return err
	}))
	p, err := w.Previews.CreateForMerge(w.t.Context(), merge)
	must(w.t, err)
	merge.ID = p.ID
	again, err := w.Previews.CreateForMerge(w.t.Context(), merge)
	must(w.t, err)
	equal(w.t, "the version after asking again", again.Version, p.Version)
	return &previewing{world: w, caller: admin, id: p.ID}
}

func withFile(files map[string]string, name, text string) map[string]string {
	files = maps.Clone(files)
	files[name] = text
	return files
}

func TestAPreviewPlansOnlyTheRootsThatReadAChangedFile(t *testing.T) {
	eachMonorepo(t, func(t *testing.T, m *monorepo) {
		for _, name := range []string{"one", "two"} {
			m.put(name, workspace.Spec{})
			m.deploy(name)
		}
		before := m.realRecords()
		files := map[string]string{"one/main.tf": "second", "two/main.tf": "first", "README.md": "news"}
		specs := map[string]workspace.Spec{}
		for _, name := range []string{"one", "two"} {
			specs[name] = workspace.Spec{Source: "git::https://git.example/infra.git//" + name}
			if m.uploaded {
				upload := &workspace.Upload{Digest: m.sendFiles(admin, files), Subdir: name}
				specs[name] = workspace.Spec{Source: "..//" + name, Upload: upload}
			}
		}
		req := proposing(specs)
		req.Ref = "topic"
		if m.uploaded {
			_, err := m.tryPreview(admin, req)
			refused(t, "a ref with no git source", err, fault.Invalid)
			req.Ref = ""
		}
		p := m.previewAs(admin, req)
		if !m.uploaded {
			p.want("fetching:")
			fetch := m.takeFetch()
			equal(t, "the ref", fetch.Fetch.Address.Ref, "topic")
			fetch.deliverFiles("topic's head", files)
		}
		j := p.plan("one")
		m.wantFile(j, "one/main.tf", "second")
		j.finish(reading(planned(created), "one/main.tf", "README.md"))
		p.want("finished: one changes")
		equal(t, "why", fmt.Sprint(p.of("one").Why.Files.Files), "[{one/main.tf modified}]")
		equal(t, "the real records", m.realRecords(), before)
		if m.uploaded {
			return
		}

		must(t, m.Dispatch.QueueFetches(t.Context()))
		equal(t, "the sources", m.number(`SELECT COUNT(*) FROM sources`), 1)
		p = m.previewAs(admin, req)
		m.takeFetch().finish(run.Result{Outcome: run.Failed, Message: "no such ref"})
		p.want("finished: one failed, two failed")
	})
}

func TestAPreviewKeepsTheModulesThatTheRealRunWould(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", module("1"))
		res := planned(created)
		res.LockFile = "applied"
		res.Modules.Installed = []run.Module{{Key: "vpc", Version: "1.0.0"}}
		w.finishRun("app", res)
		res.LockFile = "previewed"

		valued := module("1")
		valued.TextVars = map[string]string{"size": "2"}
		p := w.previewOf("app", valued)
		j := p.plan("app")
		equal(t, "the modules kept for a new value", len(j.Run.Inputs.Modules.Installed), 1)
		j.finish(res)
		p.want("finished: app changes")
		must(t, w.store.View(t.Context(), func(tx *store.Tx) error {
			stored, err := previews.Read(tx, p.id)
			must(t, err)
			basis, err := previews.BasisOf(tx, stored.Item("app"))
			equal(t, "the basis", basis.Resolved.LockFile+" "+basis.Spec.TextVars["size"], "previewed 2")
			return err
		}))

		in := w.previewOf("app", module("2")).plan("app").Run.Inputs
		equal(t, "the modules kept for new code", len(in.Modules.Installed), 0)
		equal(t, "the providers", in.Earlier.LockFile, "applied")
	})
}

func TestThePreviewOfAMergeHasItsDocumentsAndItsFollowers(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		files := withFile(declares("app", "vars: {v: 1}"), "own/main.tf", "# 1")
		b := w.followBranch(repository.Spec{}, files)
		m := newMonorepo(w, false)
		m.deploy("app")
		w.elapsed.Add(int64(time.Second))
		w.declare("own", workspace.Spec{Source: "git::" + infraURL + "//own?ref=main"})
		w.takeFetch().deliverFiles(b.revision(), b.files)
		w.pass(0)
		m.deploy("own")
		w.putSecret("s", map[string]string{"k": "dummy"})
		before := w.realRecords()

		w.previewMerge(withFile(b.files, "README.md", "news")).want("finished:")
		for _, name := range []string{"app", "own"} {
			p := w.previewMerge(withFile(b.files, name+"/main.tf", "# 2"))
			j := p.plan(name)
			m.wantFile(j, name+"/main.tf", "# 2")
			equal(t, "the revision", j.Run.Inputs.Revision, "merged")
			j.finish(planned(created))
			p.want("finished: " + name + " changes")
		}

		greedy := declares("app", "varsFrom: {v: {secret: s, key: k}}")["furrow/app.yaml"]
		p := w.previewMerge(withFile(b.files, "furrow/app.yaml", greedy))
		p.want("errored:")
		equal(t, "whether the refusal has its place", strings.Contains(p.read().Message, "furrow/app.yaml:"), true)
		equal(t, "the real records", w.realRecords(), before)
	})
}

func TestAnUploadIsComparedWithTheCommitThatItIsAPartOf(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		m := newMonorepo(w, false)
		m.put("app", workspace.Spec{})
		m.deploy("app")
		for text, want := range map[string]string{"first": "finished:", "second": "planning: app pending"} {
			digest := w.sendFiles(admin, map[string]string{"main.tf": text, "notes.txt": "local"})
			w.previewOf("app", workspace.Spec{Source: "./app", Upload: &workspace.Upload{Digest: digest}}).want(want)
		}
	})
}

func TestAPreviewGivesItsCallerNoMoreThanTheyHave(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		dev := w.teamCaller("dev", access.LevelPlan, "shop")
		reader := w.teamCaller("reader", access.LevelRead, "shop")
		outsider := w.teamCaller("outsider", access.LevelAdmin, "elsewhere")
		inShop := func(spec workspace.Spec) workspace.Spec {
			spec.Project = "shop"
			return spec
		}
		w.putSecret("s", map[string]string{"k": "dummy"}, "shop")
		w.settle("net", inShop(module("1")))
		w.settle("hidden", taking("net"))
		w.settle("app", inShop(taking("hidden")))

		for what, spec := range map[string]workspace.Spec{
			"a Secret":         {Module: "#", VarsFrom: fromSecret},
			"a hidden output":  {Module: "#", DependsOn: []string{"hidden"}},
			"another pool":     {Module: "#", Pool: "production"},
			"another state":    {Module: "#", StateKey: "theirs"},
			"another Profile":  {Module: "#", Profiles: []string{"aws"}},
			"a worker's files": {Source: "git::file:///srv/repo"},
		} {
			_, err := w.tryPreview(dev, proposing(map[string]workspace.Spec{"net": spec}))
			refused(t, what, err, fault.Forbidden)
		}
		for name, c := range map[string]access.Caller{"new": dev, "net": reader, "app": outsider} {
			_, err := w.tryPreview(c, proposing(map[string]workspace.Spec{name: inShop(module("2"))}))
			equal(t, "whether "+c.Name+" is refused", fault.Is(err, fault.Forbidden) || fault.Is(err, fault.Invalid), true)
		}

		upload := &workspace.Upload{Digest: w.sendFiles(dev, map[string]string{"main.tf": "# 2"})}
		p := w.previewAs(dev, proposing(map[string]workspace.Spec{"net": {Source: "./net", Upload: upload}}))
		_, err := w.Previews.Cancel(t.Context(), reader, org, p.id)
		refused(t, "a reader's cancel", err, fault.Forbidden)
		p.plan("net").finish(foreseeing(knownText("tomorrow")))
		p.want("finished: app deferred, net changes")
		w.wantNoJob()
		equal(t, "whether the hidden workspace is named", strings.Contains(fmt.Sprintf("%+v", p.read()), "hidden"), false)
		_, err = w.Previews.Get(t.Context(), outsider, org, p.id, protocol.PreviewQuery{})
		refused(t, "an outsider's read", err, fault.NotFound)
		p.caller = admin
		p.want("finished: app deferred, hidden deferred, net changes")
	})
}
