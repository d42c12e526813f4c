package server

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/server/session"
	"furrow/internal/testenv"
)

// stage is a server with one of everything in the organization acme, and a visitor in every role.
type stage struct {
	*Server
	t       *testing.T
	admin   *visitor
	dataDir string
	// values holds what stands for each $NAME in the table.
	values   map[string]string
	visitors []*visitor
}

// visitor is a caller with a token and, if they are a person, a session.
type visitor struct {
	role, token, csrf string
	cookies           []*http.Cookie
	hookSecret        string
}

var must = testenv.Must

func (s *stage) expand(text string) string {
	return regexp.MustCompile(`\$[A-Z_]+`).ReplaceAllStringFunc(text, func(name string) string {
		value, ok := s.values[name[1:]]
		if !ok {
			s.t.Fatalf("nothing stands for %s in %s", name, text)
		}
		return value
	})
}

func (s *stage) send(ctx context.Context, v *visitor, method, path, body string) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if strings.HasPrefix(body, "{") {
		r.Header.Set("Content-Type", "application/json")
	}
	r.Header.Set("Authorization", "Bearer "+v.token)
	r.Header.Set("X-Gitlab-Token", v.hookSecret)
	r.Header.Set(session.CSRFHeader, v.csrf)
	r.Header.Set(protocol.LeaseHeader, s.values["LEASE"])
	for _, cookie := range v.cookies {
		r.AddCookie(cookie)
	}
	w := httptest.NewRecorder()
	s.Handler.ServeHTTP(w, r)
	return w
}

// do makes a request as the site admin. Each pair of keep is a name, and a pattern that finds its value in the answer.
func (s *stage) do(request string, keep ...string) {
	s.t.Helper()
	parts := append(strings.SplitN(strings.Replace(s.expand(request), " ~", " /api/v1/organizations/acme", 1), " ", 3), "")
	w := s.send(s.t.Context(), s.admin, parts[0], parts[1], parts[2])
	if w.Code >= http.StatusBadRequest {
		s.t.Errorf("%s %s answered %d %s", parts[0], parts[1], w.Code, w.Body)
	}
	for i := 0; i < len(keep); i += 2 {
		match := regexp.MustCompile(keep[i+1]).FindStringSubmatch(w.Body.String() + w.Header().Get("Location"))
		if match == nil {
			s.t.Errorf("%s %s answered with no %s: %s", parts[0], parts[1], keep[i], w.Body)
			match = []string{"", "missing"}
		}
		s.values[keep[i]] = match[1]
	}
}

const (
	firstID  = `"id":"([^"]+)"`
	theToken = `"token":"([^"]+)"`
)

func newStage(t *testing.T) *stage {
	dataDir := t.TempDir()
	opened, err := Open(t.Context(), Config{
		Storage: Storage{DataDir: dataDir}, LeaseTime: time.Hour, PollInterval: time.Hour, FullPlanInterval: time.Hour,
		MaxUpload: 1 << 20, WebhookSecret: "hook", Log: slog.New(slog.NewTextHandler(io.Discard, nil)),
	})
	must(t, err)
	t.Cleanup(func() { opened.Close() })
	opened.StopWaiting()
	// The clock stands still, so that no code, link, lease or session expires, however long a test takes.
	start := time.Now()
	opened.services.Lifecycle.Now = func() time.Time { return start }
	token, err := opened.Tokens.Bootstrap(t.Context(), "")
	must(t, err)
	s := &stage{Server: opened, t: t, admin: &visitor{role: "site-admin", token: token}, values: map[string]string{}}
	s.dataDir = dataDir
	s.addWorkspaces()
	s.addPullRequest()
	s.addTheRest()
	s.addPreview()
	s.addRunsAtRest()
	s.addRuns()
	s.addStates()
	s.addVisitors()
	s.addVacancies()
	s.addCredentials()
	return s
}

func doc(kind, name, spec string) string {
	return fmt.Sprintf(`[{"apiVersion":"furrow/v1","kind":%q,"metadata":{"name":%q},"spec":%s}]`, kind, name, spec)
}

func (s *stage) addWorkspaces() {
	var packed strings.Builder
	must(s.t, archive.PackFiles(&packed, map[string][]byte{"main.tf": []byte("#")}))
	var emptyTree strings.Builder
	must(s.t, protocol.WriteFrames(&emptyTree, func(send func(protocol.Frame) error) error {
		return send(protocol.Frame{Kind: protocol.EndFrame, Digest: tree.Empty})
	}))
	s.values["TREE"] = emptyTree.String()
	s.values["ARCHIVE"], s.values["DIGEST"] = packed.String(), archive.Digest([]byte(packed.String()))
	s.do(`POST /api/v1/organizations {"name":"acme"}`)
	s.do(`POST /api/v1/organizations {"name":"other"}`)
	s.do(`POST ~/projects {"name":"payments"}`, "PROJECT", firstID)
	s.do(`PATCH ~/pools/default {"allWorkspaces":true}`)
	s.do(`POST ~/apply {"secrets":` + doc("Secret", "forge", `{"data":{"hook":"hook"}}`) + `}`)
	s.do(`POST ~/apply {"secrets":` + doc("Secret", "thing", `{"data":{"k":"hidden-value"}}`) + `,"profiles":` +
		doc("Profile", "thing", `{}`) +
		`,"repositories":` + doc("Repository", "thing", repository) +
		`,"notifications":` + doc("Notification", "thing", `{"url":"https://hooks.invalid/x"}`) +
		`,"policySets":` + doc("PolicySet", "thing", policySet) + `,"runTasks":` + doc("RunTask", "thing", runTask) +
		`,"workspaces":` + doc("Workspace", "hidden-workspace", `{"dependsOn":["app"]}`) +
		`,"stacks":` + doc("Stack", "thing", `{"workspaces":[{"name":"child","spec":{"project":"payments"}}]}`) + `}`)
	// It waits for its Profile, and so takes a request for a run without queueing a job.
	s.do(`POST ~/apply {"workspaces":` +
		doc("Workspace", "declared", `{"project":"payments","module":"#","profiles":["absent"]}`) + `}`)
	for name, key := range map[string]string{"app": "WS", "peer": "PEER"} {
		s.do(
			`POST /api/v2/organizations/acme/workspaces {"data":{"attributes":{"name":"`+name+
				`"},"relationships":{"project":{"data":{"id":"$PROJECT"}}}}}`,
			key, firstID,
		)
	}
	s.do(`POST /api/v2/workspaces/$WS/relationships/tags {"data":[{"type":"tags","attributes":{"name":"red"}}]}`)
	s.do(`GET /api/v2/organizations/acme/tags`, "TAG", firstID)
	s.do(`POST ~/workspaces/app/variables {"key":"k","value":"v","category":"terraform"}`, "VAR", firstID)
	state := `{"version":4,"serial":1,"lineage":"l","resources":[],"outputs":{"o":{"value":"v","type":"string"},` +
		`"secret":{"value":"s","type":"string","sensitive":true}}}`
	s.values["STATE"] = fmt.Sprintf(`{"data":{"attributes":{"serial":1,"md5":"%x","state":%q}}}`,
		md5.Sum([]byte(state)), base64.StdEncoding.EncodeToString([]byte(state)))
	s.do(`POST /api/v2/workspaces/$WS/state-versions $STATE`, "VERSION", firstID)
	s.do(`GET /api/v2/state-versions/$VERSION/outputs`, "OUTPUT", firstID, "SECRET_OUTPUT", `.*"id":"(wsout-[^"]+)"`)
}

const (
	planJSON = `{"format_version":"1.2","resource_changes":[{"address":"a.b","mode":"managed",` +
		`"type":"a","name":"b","change":{"actions":["create"],"after":{}}}]}`
	policySet = `{"scope":{"all":true},"overridable":true,"policies":[{"name":"p","query":"data.p.deny"}],` +
		`"modules":{"p.rego":"package p\ndeny := []"}}`
	repository = `{"url":"https://git.invalid/a.git","webhookSecret":{"secret":"forge","key":"hook"}}`
	runTask    = `{"url":"https://tasks.invalid/x","scope":{"all":true}}`
)

// addPlannedRun leaves a plan that has been handed in, and so has a change to show.
func (s *stage) addPlannedRun() {
	s.do(
		`POST /api/v2/runs {"data":{"attributes":{"plan-only":true},"relationships":{"workspace":{"data":{"id":"$WS"}}}}}`,
		"FINISHED", firstID,
	)
	s.begin()
	s.do(
		`POST ` + protocol.WorkerBase +
			`/jobs/$JOB/result {"outcome":"succeeded",` +
			`"plan":{"hasChanges":true,"changes":[{"address":"a.b","action":"create"}]}}`,
	)
}

// addPreview previews a rename, which has an item and needs no worker.
func (s *stage) addPreview() {
	s.do(`POST /api/v1/organizations/acme/previews {"workspaces":[{"apiVersion":"furrow/v1","kind":"Workspace",`+
		`"metadata":{"name":"renamed"},"spec":{"renamedFrom":"app"}}]}`, "PREVIEW", firstID)
}

// addRuns leaves a plan in a worker's hands, so that there is a lease and a run's token.
func (s *stage) addRuns() {
	s.do(`POST /api/v2/workspaces/$WS/configuration-versions {"data":{"attributes":{"auto-queue-runs":false}}}`,
		"CONFIG", firstID, "UPLOAD", `(/signed/[^"]+)`)
	s.do(`PUT $UPLOAD $ARCHIVE`)
	s.addPlannedRun()
	s.addQueryAndTest()
	s.do(`POST /api/v2/runs {"data":{"relationships":{"workspace":{"data":{"id":"$WS"}}}}}`,
		"RUN", firstID, "PLAN", `"(plan-[a-z0-9]{16})"`, "APPLY", `"(apply-[a-z0-9]{16})"`)
	s.begin("RUN_TOKEN", theToken)
	for _, name := range []protocol.Artifact{protocol.PlanJSON, protocol.RenderedPlan} {
		s.do(`PUT ` + protocol.WorkerBase + `/jobs/$JOB/artifacts/` + string(name) + ` ` + planJSON)
	}
	s.do(`POST /api/v2/runs/$RUN/comments {"data":{"attributes":{"body":"hello"}}}`, "COMMENT", firstID)
	s.do(`GET /api/v2/runs/$RUN/run-events`, "EVENT", firstID)
	s.do(`GET /api/v2/runs/$RUN/task-stages`,
		"STAGE", firstID, "TASK", `"task-results","id":"([^"]+)"`, "EVALUATION", `"policy-evaluations","id":"([^"]+)"`)
	// Outcomes are listed only once the stage has begun.
	s.values["OUTCOME"] = strings.Replace(s.values["EVALUATION"], "poleval", "psout", 1) + "-0"
	s.values["PLAN_JSON"] = string(protocol.PlanJSON)
	s.values["POLICY_SPEC"] = policySet
	s.do(`POST ~/workspaces/app/checks`, "CHECK", `"ticket":"([^"]+)"`)
	s.do(`POST /api/v2/workspaces/$PEER/run-triggers {"data":{"relationships":{"sourceable":{"data":{"id":"$WS"}}}}}`,
		"TRIGGER", firstID)
}

// addQueryAndTest leaves both running, and asked to stop.
func (s *stage) addQueryAndTest() {
	s.values["NEW_QUERY"] = s.expand(
		`{"data":{"relationships":{"workspace":{"data":{"id":"$WS"}},"configuration-version":{"data":{"id":"$CONFIG"}}}}}`,
	)
	s.do(`POST /api/v2/queries $NEW_QUERY`, "QUERY", firstID)
	s.begin()
	s.do(`POST /api/v2/queries/$QUERY/actions/cancel`)

	const tests = "POST /api/v2/organizations/acme/tests/registry-modules/private/acme/thing/aws"
	s.do(`POST ~/modules {"name":"thing","provider":"aws","project":"payments"}`)
	s.do(tests+`/vars {"data":{"attributes":{"key":"t","value":"v","category":"env"}}}`, "TEST_VAR", firstID)
	s.do(tests+`/test-runs/configuration-versions {"data":{}}`, "TEST_CONFIG", firstID, "UPLOAD", `(/signed/[^"]+)`)
	s.do(`PUT $UPLOAD $ARCHIVE`)
	s.values["NEW_TEST"] = s.expand(`{"data":{"relationships":{"configuration-version":{"data":{"id":"$TEST_CONFIG"}}}}}`)
	s.do(tests+`/test-runs $NEW_TEST`, "TEST", firstID)
	s.begin()
	s.do(tests + `/test-runs/$TEST/cancel`)
}

func (s *stage) addTheRest() {
	s.do(
		`POST /api/v2/organizations/acme/policies {"data":{"attributes":{"name":"rule","kind":"opa",`+
			`"query":"data.p.deny","enforcement-level":"advisory"}}}`,
		"POLICY", firstID,
	)
	s.do("PUT /api/v2/policies/$POLICY/upload package p\ndeny := []")
	s.do(`POST /api/v2/organizations/acme/policy-sets {"data":{"attributes":{"name":"rules","kind":"opa"}}}`,
		"POLICY_SET", firstID)
	for name, key := range map[string]string{"scan": "RUN_TASK", "spare": "SPARE_TASK"} {
		s.do(
			`POST /api/v2/organizations/acme/tasks {"data":{"attributes":{"name":"`+name+
				`","url":"https://tasks.invalid/x","category":"task"}}}`,
			key, firstID,
		)
	}
	s.do(
		`POST /api/v2/workspaces/$PEER/tasks {"data":{"attributes":{"enforcement-level":"advisory"},`+
			`"relationships":{"task":{"data":{"id":"$RUN_TASK"}}}}}`,
		"ATTACHMENT", firstID,
	)
	s.do(`POST ~/pools {"name":"thing"}`, "POOL", firstID)
	s.do(`POST ~/pools/thing/tokens {}`, "POOL_TOKEN", firstID)
	s.do(`POST ~/variable-sets {"name":"thing","global":true}`, "SET", firstID)
	s.do(
		`POST /api/v2/varsets/$SET/relationships/vars {"data":{"attributes":{"key":"s","value":"v","category":"terraform"}}}`,
		"SET_VAR", firstID,
	)
	s.do(`POST ~/variable-sets {"name":"narrow"}`, "NARROW_SET", firstID)
	s.do(`POST ~/variable-sets {"name":"owned","owner":"payments"}`)
	s.do(`POST /api/v1/users {"name":"thing"}`, "USER", firstID)
	s.do(`POST ~/teams {"name":"thing"}`, "TEAM", firstID)
	s.do(`POST ~/teams {"name":"spare"}`, "SPARE_TEAM", firstID)
	s.do(`POST ~/members {"user":"thing","teams":["thing"]}`, "MEMBER", firstID)
	s.do(`POST ~/grants {"team":"thing","level":"read","workspace":"app"}`, "GRANT", firstID)
	s.do(`POST ~/grants {"team":"thing","level":"read","project":"payments"}`, "PROJECT_GRANT", firstID)
	s.do(`POST /api/v2/teams/$TEAM/authentication-token`, "TOKEN", firstID)
	s.do(`POST /api/v2/organizations/acme/authentication-token`, "ORG_TOKEN", theToken)
}

func (s *stage) addVisitors() {
	person := func(role, org, team string) {
		s.do(`POST /api/v1/users {"name":"` + role + `-user"}`)
		s.do(`POST /api/v1/organizations/` + org + `/members {"user":"` + role + `-user","teams":[` + team + `]}`)
		s.visitors = append(s.visitors, s.signIn(s.bearer(role, "name="+role+"-user")))
	}
	person("outsider", "other", `"owners"`)
	person("member", "acme", "")
	for _, role := range []string{"outputs", "read", "plan", "write", "admin", "org-admin"} {
		grant := `"level":"` + role + `","project":"payments"`
		if role == "org-admin" {
			grant = `"level":"` + string(access.LevelAdmin) + `"`
		}
		s.do(`POST ~/teams {"name":"` + role + `"}`)
		s.do(`POST ~/grants {"team":"` + role + `",` + grant + `}`)
		person(role, "acme", `"`+role+`"`)
	}
	person("owner", "acme", `"owners"`)
	s.visitors = append(s.visitors, s.signIn(s.admin), &visitor{role: "anonymous"},
		&visitor{role: "worker", token: s.Tokens.LocalWorkerToken()}, &visitor{role: "run", token: s.values["RUN_TOKEN"]},
		&visitor{role: "org-token", token: s.values["ORG_TOKEN"]},
		s.bearer("team-token", "kind=team&organization=acme&name=plan"),
		s.bearer("outsider-token", "kind=organization&organization=other"), s.bearer("audit", "kind=audit&organization=acme"))
}

func (s *stage) bearer(role, owner string) *visitor {
	s.do(`POST /api/v1/tokens?`+owner+` {}`, "SECRET", theToken)
	return &visitor{role: role, token: s.values["SECRET"]}
}

// signIn gives a person a session, by way of a link.
func (s *stage) signIn(v *visitor) *visitor {
	ctx := s.t.Context()
	caller, err := s.Tokens.Authenticate(ctx, v.token)
	must(s.t, err)
	link, err := s.SignIn.CreateSignInLink(ctx, caller, protocol.LinkRequest{})
	must(s.t, err)
	answer := s.send(ctx, v, http.MethodGet, link.Path, "").Result()
	defer answer.Body.Close()
	v.cookies = answer.Cookies()
	match := regexp.MustCompile(`name="csrf" value="([^"]+)"`).FindStringSubmatch(s.send(
		ctx, v, http.MethodGet, "/settings/account", "",
	).Body.String())
	if match == nil {
		s.t.Fatalf("%s is not signed in", v.role)
	}
	v.csrf = match[1]
	return v
}
