package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"furrow/internal/core/state"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

// stateStore is a cloud double with the bucket "states", and the backend that leads there.
type stateStore struct {
	testenv.ObjectStore
	backend string
	// suffix follows the state key in the object's name.
	suffix string
}

// newStateStores starts all three, and returns the settings of a server that reaches them.
func newStateStores(t *testing.T) (stores map[string]stateStore, settings []string) {
	moto, azure := testenv.Moto(t), testenv.Azurite(t)
	stores = map[string]stateStore{
		"s3":      {moto, "{s3: {bucket: states, endpoint: " + quote(moto.URL) + "}}", ""},
		"gcs":     {testenv.FakeGCS(t), "{gcs: {bucket: states}}", "/default.tfstate"},
		"azurerm": {azure, "{azurerm: {storageAccount: " + azure.Account + ", container: states}}", ""},
	}
	for _, store := range stores {
		store.CreateBucket(t, "states")
		settings = append(settings, store.Env()...)
	}
	return stores, settings
}

func backendProfile(name, backend string) string {
	return doc("Profile", name, "{backend: "+backend+"}")
}

func summarizeState(t *testing.T, raw []byte) state.Summary {
	t.Helper()
	summary, err := state.Parse(raw)
	must(t, err)
	return summary
}

func TestOwnBackendsHoldStateUnderTheirNativeLocks(t *testing.T) {
	t.Parallel()
	stores, settings := newStateStores(t)
	s, world := newLedgerServer(t, settings...)
	for _, c := range []struct{ kind, engine, arguments string }{
		{"s3", "tofu", "bucket = \"states\"\nuse_lockfile = true\nuse_path_style = true\nkey = %q"},
		{"gcs", "terraform", "bucket = \"states\"\nprefix = %q"},
		{"azurerm", "tofu", "storage_account_name = \"furrow\"\ncontainer_name = \"states\"\nkey = %q"},
	} {
		store, name := stores[c.kind], c.kind
		world.set(name + ".held")
		waiting := s.write(files{"docs.yaml": backendProfile(name, store.backend) +
			world.doc(
				name, "vars: {v: one}", "profiles: ["+name+"]", "engine: {binary: "+c.engine+"}",
			)}).start("furrow", "apply", "-f", "docs.yaml", "--wait")
		eventually(t, "the apply", func() bool { return waiting.gone() || world.read(name+".waits") != "" })
		key := "terraform/workspace/" + s.declaredDocument(name).Metadata.UID + ".tfstate"

		plain := newShell(t, settings...).write(files{
			"main.tf": fmt.Sprintf("terraform {\nbackend %q {\n"+c.arguments+"\n}\n}", c.kind, key),
		})
		plain.ok(c.engine, "init")
		plain.run(c.engine, "plan").exits(1).says("Error acquiring the state lock")

		world.clear(name + ".held")
		waiting.exits(0)
		s.publishes(name, `"one"`)
		equal(t, "the objects in "+name, strings.Join(store.List(t, "states"), " "), key+store.suffix)
		equal(t, "the plain CLI's output", plain.ok(c.engine, "output", "-raw", "o").stdout.String(), "one")
		s.run("furrow", "state", "pull", name).exits(1).says(key)

		s.ok("furrow", "delete", "workspace", name, "--wait")
		world.records("+" + name + "=one -" + name + "=one")
	}
}

func TestRunsStopWhenStateIsNotWhereItWas(t *testing.T) {
	t.Parallel()
	gcs := testenv.FakeGCS(t)
	gcs.CreateBucket(t, "states")
	s, world := newLedgerServer(t, gcs.Env()...)
	raw := func(folder string) string {
		return backendProfile(
			"raw",
			"{raw: "+quote("terraform {\n  backend \"gcs\" {\n    bucket = \"states\"\n    prefix = \""+folder+
				"/__FURROW_STATE_KEY__\"\n  }\n}")+"}",
		)
	}
	app := func(v string) string {
		return world.doc("app", "vars: {v: "+v+"}", "profiles: [raw]", "approval: auto")
	}
	s.settle(raw("here"), app("one"))
	world.records("+app=one")
	uid := s.declaredDocument("app").Metadata.UID
	object := "here/terraform/workspace/" + uid + ".tfstate/default.tfstate"
	equal(t, "the objects", strings.Join(gcs.List(t, "states"), " "), object)

	s.apply(inlineDoc(
		"twin", echoModule, "vars: {v: 1}", "profiles: [raw]", "stateID: "+uid,
	)).exits(1).says("Workspace app already keeps its state in")
	twin := func(name string) string {
		return inlineDoc(name, echoModule, "vars: {v: 1}", "profiles: [raw]", "stateKey: one-key")
	}
	s.apply(twin("left") + twin("right")).exits(1).says("two cannot share one")
	equal(t, "the workspaces", s.workspaceNames(), "app")

	s.apply(raw("there")+app("one"), "--wait").exits(1).says("furrow state migrate app", "here/", "there/")
	s.settle(raw("here"), app("one"))
	s.hasRun(1, "app")

	gcs.Delete(t, "states", object)
	s.apply(app("two"), "--wait").exits(1).says("has vanished", "furrow state migrate app --accept")
	s.run("furrow", "retry", "app", "--wait").exits(1).says("has vanished")
	world.records("")
	s.ok("furrow", "state", "migrate", "app", "--accept")
	s.awaitPublished("app", `"two"`)
	world.records("+app=two")
}

func TestStateMigratesRoundEveryBackendAndBack(t *testing.T) {
	t.Parallel()
	stores, settings := newStateStores(t)
	s, world := newLedgerServer(t, settings...)
	for name, store := range stores {
		s.apply(backendProfile(name, store.backend)).exits(0)
	}
	// Each stop changes an output, so that the copy left behind falls out of date.
	stop := 0
	declare := func(profile string) string {
		stop++
		module := world.module("app") + `output "stop" { value = ` + strconv.Itoa(stop) + " }"
		return inlineDoc("app", module, "vars: {v: one}", "profiles: ["+profile+"]", "engine: {binary: terraform}")
	}
	s.settle(declare(""))
	lineage := s.declaredStatus("app").State.Lineage
	key := "terraform/workspace/" + s.declaredDocument("app").Metadata.UID + ".tfstate"
	moveTo := func(profile string) *process {
		app := declare(profile)
		s.apply(app, "--wait").exits(1).says("furrow state migrate app")
		moved := s.ok("furrow", "state", "migrate", "app")
		s.settle(app)
		var raw []byte
		if store, own := stores[profile]; own {
			raw = store.Get(t, "states", key+store.suffix)
		} else {
			raw = []byte(s.ok("furrow", "state", "pull", "app").stdout.String())
		}
		arrived := summarizeState(t, raw)
		equal(t, "the lineage in "+profile, arrived.Lineage, lineage)
		equal(t, "the output in "+profile, string(arrived.Outputs["stop"].Value), strconv.Itoa(stop))
		return moved
	}
	for _, profile := range []string{"s3", "gcs", "azurerm", ""} {
		moveTo(profile)
	}
	moveTo("s3").says("older copy")
	s.run("furrow", "state", "migrate", "app").exits(1).says("already in")

	gcs := stores["gcs"]
	foreign := strings.ReplaceAll(string(gcs.Get(t, "states", key+gcs.suffix)), lineage, "somebody-elses")
	gcs.Put(t, "states", key+gcs.suffix, []byte(foreign))
	s.apply(declare("gcs")).exits(0)
	s.run("furrow", "state", "migrate", "app").exits(1).says("other state", "somebody-elses", "--accept")
	equal(t, "the other state", string(gcs.Get(t, "states", key+gcs.suffix)), foreign)
	world.records("+app=one")
}

func TestHostedStateVersionsAreListedPulledAndRolledBack(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	s.settle(inlineDoc("app", echoModule, "vars: {v: first}"))
	old := strconv.FormatInt(s.declaredStatus("app").State.Serial, 10)
	s.settle(inlineDoc("app", echoModule, "vars: {v: second}"))
	pull := func(flags ...string) state.Summary {
		return summarizeState(
			t, []byte(s.ok("furrow", append([]string{"state", "pull", "app"}, flags...)...).stdout.String()),
		)
	}
	latest := pull()
	equal(t, "the current output", string(latest.Outputs["o"].Value), `"second"`)
	equal(t, "the earlier output", string(pull("--version", old).Outputs["o"].Value), `"first"`)
	s.run("furrow", "state", "rollback", "app", "99").exits(1).says("furrow state list app")

	s.ok("furrow", "state", "rollback", "app", old)
	restored := pull()
	equal(t, "the restored output", string(restored.Outputs["o"].Value), `"first"`)
	equal(t, "the restored serial", restored.Serial, latest.Serial+1)
	versions := decode[[]protocol.StateVersion](s.ok("furrow", "state", "list", "app", "-o", "json"))
	equal(t, "the newest version's note", versions[0].Note, "rolled back to serial "+old)
	equal(t, "whether the replaced version is kept", slices.ContainsFunc(versions, func(v protocol.StateVersion) bool {
		return v.Serial == latest.Serial && !v.Current
	}), true)
}
