package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

func backendBlock(kind string, arguments ...string) string {
	return fmt.Sprintf("terraform {\n  backend %q {\n%s\n  }\n}\n", kind, strings.Join(arguments, "\n"))
}

// checked runs a drift check that must exit with the code, and returns how it was made.
func (s *server) checked(name string, exit int) workspace.Method {
	s.t.Helper()
	return decode[protocol.SyncResult](s.run("furrow", "sync", name, "-o", "json").exits(exit)).Method
}

// awaitWaitingPlan waits for a plan other than the one with the ID to need approval, and returns its ID.
func (s *server) awaitWaitingPlan(name, except string) string {
	s.t.Helper()
	return s.await(name, "a waiting plan", func(st *protocol.WorkspaceStatus) bool {
		return st.Run != nil && st.Run.Confirmable && !st.Busy && st.Run.ID != except
	}).Run.ID
}

func TestModulesRunOnTheStateInTheirOwnBackends(t *testing.T) {
	t.Parallel()
	stores, settings := newStateStores(t)
	s := newServer(t, settings...)
	for _, c := range []struct{ kind, engine, shared, name, value, object, alias string }{
		{
			"s3", "terraform", "bucket = \"states\"\nuse_path_style = true\nuse_lockfile = true", "key", "app",
			"env:/prod/app", `backendConfig: {key: "env:/prod/app"}`,
		},
		{
			"gcs", "tofu", `bucket = "states"`, "prefix", "app", "app/prod.tfstate",
			"backendConfig: {prefix: /app/}, terraformWorkspace: prod",
		},
		{
			"azurerm", "tofu", "storage_account_name = \"furrow\"\ncontainer_name = \"states\"", "key", "app",
			"appenv:prod", `backendConfig: {key: "appenv:prod"}`,
		},
	} {
		name := c.kind
		plain := s.in(name).with(settings...).write(files{
			"main.tf":        echoModule,
			"backend.tf":     backendBlock(c.kind),
			"env/shared.hcl": c.shared + "\n",
		})
		plain.ok(c.engine, "init", "-backend-config=env/shared.hcl", "-backend-config="+c.name+"="+c.value)
		plain.ok(c.engine, "workspace", "new", "prod")
		plain.ok(c.engine, "apply", "-auto-approve", "-var=v=one")
		before := string(stores[name].Get(t, "states", c.object))
		declare := func(as string, fields ...string) string {
			return sourceDoc(
				as, "./"+name,
				append(fields, "vars: {v: one}", "engine: {binary: "+c.engine+"}", "backendConfigFiles: [env/shared.hcl]")...,
			)
		}

		s.settle(declare(name, "backendConfig: {"+c.name+": "+c.value+"}", "terraformWorkspace: prod"))
		status := s.declaredStatus(name)
		equal(t, "whether the first plan has changes", status.Run.HasChanges, false)
		equal(t, "the lineage", status.State.Lineage, summarizeState(t, []byte(before)).Lineage)
		equal(t, "whether the location names the object", strings.HasSuffix(status.State.Location, "states/"+c.object), true)
		s.publishes(name, `"one"`)
		s.checked(name, 0)
		equal(t, "the second check in "+name, s.checked(name, 0), workspace.ByReplay)

		plain.ok(c.engine, "apply", "-auto-approve", "-var=v=theirs")
		equal(t, "the check after another's apply", s.checked(name, 2), workspace.ByPlan)
		s.publishes(name, `"theirs"`)

		s.apply(declare("twin", c.alias), "--wait").exits(1).says("Workspace " + name + " already keeps its state in")
		s.ok("furrow", "delete", "workspace", "twin", "--wait").says("destroys nothing")
	}
}

func TestAnOldEngineUsesTheCLIWorkspacesOfAPgBackend(t *testing.T) {
	t.Parallel()
	database := testenv.Postgres(t)
	s := newServer(t, oldTerraformPath(t))
	const module = echoModule + `resource "random_id" "r" { byte_length = 2 }
output "w" { value = terraform.workspace }`
	plain := s.in("app").write(files{"main.tf": module, "backend.tf": backendBlock("pg")})
	plain.ok("terraform", "init", "-backend-config=conn_str="+database)
	plain.ok("terraform", "workspace", "new", "prod")
	plain.ok("terraform", "apply", "-auto-approve", "-var=v=one")
	declare := func(name string) string {
		return sourceDoc(name, "./app", "vars: {v: one}", "engine: {binary: terraform, version: "+testenv.OldTerraform+"}",
			"backendConfig: {conn_str: "+quote(database)+", skip_index_creation: true}", "terraformWorkspace: "+name)
	}
	s.settle(declare("prod"))
	equal(t, "whether the first plan has changes", s.declaredStatus("prod").Run.HasChanges, false)
	equal(t, "the check", s.checked("prod", 0), workspace.ByPlan)

	// A name that the backend lacks may be a typing mistake.
	s.apply(declare("fresh")).exits(0)
	s.ok("furrow", "approve", s.awaitWaitingPlan("fresh", ""))
	equal(t, "terraform.workspace", string(s.awaitPublished("fresh", `"one"`).Outputs["w"]), `"fresh"`)
	plain.ok("terraform", "workspace", "list").says("fresh")
}

// oldTerraformPath is the setting of a PATH on which the old Terraform comes first.
func oldTerraformPath(t *testing.T) string {
	old := filepath.Dir(testenv.Engine(t, "terraform", testenv.OldTerraform))
	return "PATH=" + strings.Join([]string{old, binDir, testenv.BinDir(), "/usr/bin", "/bin"}, ":")
}

// lockingStore is the server side of the engines' http backend.
type lockingStore struct {
	url    string
	mu     sync.Mutex
	states map[string][]byte
	locks  map[string][]byte
}

func newLockingStore(t *testing.T) *lockingStore {
	h := &lockingStore{states: map[string][]byte{}, locks: map[string][]byte{}}
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

func (h *lockingStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	h.mu.Lock()
	defer h.mu.Unlock()
	switch path := r.URL.Path; {
	case r.Method == "LOCK" && h.locks[path] != nil:
		http.Error(w, string(h.locks[path]), http.StatusLocked)
	case r.Method == "LOCK":
		h.locks[path] = body
	case r.Method == "UNLOCK":
		delete(h.locks, path)
	case r.Method == http.MethodPost:
		h.states[path] = body
	default:
		_, _ = w.Write(h.states[path])
	}
}

func (h *lockingStore) block(key string) string {
	address := quote(h.url + "/" + key)
	return backendBlock("http", "address = "+address, "lock_address = "+address, "unlock_address = "+address)
}

func TestAnOldPipelineSharesTheStateDuringAMove(t *testing.T) {
	t.Parallel()
	store := newLockingStore(t)
	s, world := newLedgerServer(t)
	pipeline := s.in("pipeline").write(files{"main.tf": world.module("app") + store.block("a")})
	pipeline.ok("tofu", "init")
	pipeline.ok("tofu", "apply", "-auto-approve", "-var=v=one")
	world.records("+app=one")
	app := func(block, v string, fields ...string) string {
		return inlineDoc("app", world.module("app")+block, append(fields, "vars: {v: "+v+"}")...)
	}

	s.apply(app(backendBlock("http"), "one"), "--wait").exits(1).says("main.tf:", "incomplete, and lacks address")
	s.apply(app(
		backendBlock("http"), "one", "backendConfig: {password: hunter2}",
	)).exits(1).says("TF_HTTP_PASSWORD").hides("hunter2")

	// A workspace that never applied destroys nothing unseen.
	s.apply(app(store.block("a"), "two")).exits(0)
	waiting := s.awaitWaitingPlan("app", "")
	s.publishes("app", `"one"`)
	s.ok("furrow", "delete", "workspace", "app").says("never applied", "--orphan")
	waiting = s.awaitWaitingPlan("app", waiting)
	equal(t, "what the waiting plan would destroy", s.declaredStatus("app").Run.Counts.Destroy, 1)
	world.records("")

	// The pipeline's lock is waited for.
	world.set("app.held")
	theirs := pipeline.start("tofu", "apply", "-auto-approve", "-var=v=theirs")
	world.awaitHeld("app")
	s.apply(app(store.block("a"), "two")).exits(0)
	locked := s.awaitCause("app", "StateLocked")
	equal(t, "whether the status names the lock's holder", strings.Contains(locked.Message, "/a is locked by "), true)
	world.clear("app.held", "app.waits")
	theirs.exits(0)
	waiting = s.awaitWaitingPlan("app", waiting)
	s.publishes("app", `"theirs"`)

	// An approved plan waits for the lock too, and is then stale.
	world.set("app.held")
	theirs = pipeline.start("tofu", "apply", "-auto-approve", "-var=v=again")
	world.awaitHeld("app")
	s.ok("furrow", "approve", waiting)
	eventually(t, "the wait for the lock", func() bool { return s.ok("furrow", "logs", waiting).has("Waiting up to") })
	world.clear("app.held")
	theirs.exits(0)
	waiting = s.awaitWaitingPlan("app", waiting)
	s.publishes("app", `"again"`)
	world.records("-app=one +app=theirs -app=theirs +app=again")
	s.ok("furrow", "approve", waiting)
	s.awaitPublished("app", `"two"`)
	world.records("-app=again +app=two")

	// Neither another address nor a dropped block starts from nothing.
	s.apply(app(store.block("b"), "two"), "--wait").exits(1).says("furrow state migrate app", "/a,", "/b.")
	s.awaitCause("app", "StateMoved")
	s.ok("furrow", "state", "migrate", "app", "--accept", "--dry-run").says("holds no state", "Nothing was changed")
	s.ok("furrow", "state", "migrate", "app")
	s.awaitPublished("app", `"two"`)
	equal(t, "a check of the new place", s.checked("app", 0), workspace.ByPlan)
	s.apply(app("", "two"), "--wait").exits(1).says("now say Furrow")
	s.ok("furrow", "state", "migrate", "app")
	s.awaitPublished("app", `"two"`)

	// Hosted state stays hosted until the spec asks for the module's backend, and can be gone back to.
	s.settle(app(store.block("b"), "two"))
	equal(t, "the location", s.declaredStatus("app").State.Location, "Furrow")
	s.apply(app(store.block("b"), "two", "backend: module"), "--wait").exits(1).says("furrow state migrate app")
	s.ok("furrow", "state", "migrate", "app", "--accept").says("holds a state with 1 resource", "terraform_data.a")
	s.awaitPublished("app", `"two"`)
	s.apply(app(store.block("b"), "two", "backend: hosted"), "--wait").exits(1)
	s.ok("furrow", "state", "migrate", "app", "--accept").says("Furrow holds a state with 1 resource")
	s.awaitPublished("app", `"two"`)
	s.ok("furrow", "delete", "workspace", "app", "--wait")
	world.records("-app=two")
}

func TestAProfilesS3BackendIsLockedOnEveryEngine(t *testing.T) {
	t.Parallel()
	moto := testenv.Moto(t)
	moto.CreateBucket(t, "states")
	createLockTable(t, moto.URL)
	s, world := newLedgerServer(t, append(moto.Env(), oldTerraformPath(t))...)
	declare := func(table, binary string) string {
		return backendProfile("s3", "{s3: {bucket: states, endpoint: "+quote(moto.URL)+table+"}}") +
			world.doc("app", "vars: {v: one}", "profiles: [s3]", "stateID: 7b0e6f4e-2f0c-4c0e-9d53-3a1f4f5e6a7b",
				"engine: {binary: "+binary+"}")
	}
	const oldTerraform = "terraform, version: " + testenv.OldTerraform
	const key = "terraform/workspace/7b0e6f4e-2f0c-4c0e-9d53-3a1f4f5e6a7b.tfstate"
	s.apply(declare("", oldTerraform), "--wait").exits(1).says(
		"Terraform "+testenv.OldTerraform, "backend.s3.dynamodbTable",
	)

	world.set("app.held")
	s.apply(declare(", dynamodbTable: locks", oldTerraform)).exits(0)
	s.await("app", "the apply", func(st *protocol.WorkspaceStatus) bool {
		if st.Phase == workspace.NeedsApproval {
			s.ok("furrow", "approve", st.Run.ID)
		}
		return world.read("app.waits") != ""
	})
	plain := newShell(t, moto.Env()...).write(files{
		"main.tf": backendBlock("s3", `bucket = "states"`, "key = "+quote(key), `dynamodb_table = "locks"`,
			"use_path_style = true"),
	})
	plain.ok("tofu", "init")
	plain.run("tofu", "plan").exits(1).says("Error acquiring the state lock", testenv.OldTerraform)
	world.clear("app.held")
	s.awaitPublished("app", `"one"`)
	s.checked("app", 0)
	equal(t, "the second check", s.checked("app", 0), workspace.ByReplay)

	s.settle(declare(", dynamodbTable: locks", "tofu"))
	equal(t, "the objects", strings.Join(moto.List(t, "states"), " "), key)
	world.records("+app=one")
}

func createLockTable(t *testing.T, url string) {
	t.Helper()
	const table = `{"TableName": "locks", "BillingMode": "PAY_PER_REQUEST",
		"KeySchema": [{"AttributeName": "LockID", "KeyType": "HASH"}],
		"AttributeDefinitions": [{"AttributeName": "LockID", "AttributeType": "S"}]}`
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(table))
	must(t, err)
	r.Header.Set("Authorization",
		"AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0")
	r.Header.Set("Content-Type", "application/x-amz-json-1.0")
	r.Header.Set("X-Amz-Target", "DynamoDB_20120810.CreateTable")
	resp, err := http.DefaultClient.Do(r)
	must(t, err)
	defer resp.Body.Close()
	equal(t, "the answer to CreateTable", resp.StatusCode, http.StatusOK)
}
