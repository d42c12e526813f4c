package server

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"

	"furrow/internal/server/signed"
)

// A route can succeed only on something that is in the right state. This file makes a workspace for each such state.

const (
	workerAPI   = "POST /worker/v1"
	oneResource = `{"mode":"managed","type":"a","name":"b","instances":[{"attributes":{}}]}`
	signedPath  = `(/signed/[^"]+)`
	signedGrant = `/signed/([^/]+)`
)

// announce returns the request for a state version, with the file in it or without.
func announce(file string, inline bool) string {
	attributes := fmt.Sprintf(`"serial":2,"md5":"%x"`, md5.Sum([]byte(file)))
	if inline {
		attributes += fmt.Sprintf(`,"state":%q`, base64.StdEncoding.EncodeToString([]byte(file)))
	}
	return `{"data":{"attributes":{` + attributes + `}}}`
}

func stateWith(resources string) string {
	return `{"version":4,"serial":2,"lineage":"l","resources":[` + resources + `]}`
}

// addWorkspace makes a workspace with a configuration. The key stands for its ID, as does $IT until the next.
func (s *stage) addWorkspace(name, key string) {
	s.do(`POST /api/v2/organizations/acme/workspaces {"data":{"attributes":{"name":"`+name+`"},`+
		`"relationships":{"project":{"data":{"id":"$PROJECT"}}}}}`, key, firstID, "IT", firstID)
	s.upload(key + "_CONFIG")
}

func (s *stage) upload(key string) {
	s.do(`POST /api/v2/workspaces/$IT/configuration-versions {"data":{"attributes":{"auto-queue-runs":false}}}`,
		key, firstID, "UPLOAD", signedPath)
	s.do(`PUT $UPLOAD $ARCHIVE`)
}

func (s *stage) queueRun(key string) {
	s.do(`POST /api/v2/runs {"data":{"relationships":{"workspace":{"data":{"id":"$IT"}}}}}`, key, firstID)
}

// begin has a worker claim and start the job that waits. With room for checks, it keeps no slot back.
func (s *stage) begin(keep ...string) {
	keep = append(keep, "JOB", firstID, "LEASE", `"lease":"([^"]+)"`)
	s.do(workerAPI+`/claim {"protocol":1,"worker":"w","checks":true}`, keep...)
	s.do(workerAPI + `/jobs/$JOB/start`)
}

// awaitTask leaves a run whose policy has given the verdict, and which waits for its run task.
func (s *stage) awaitTask(key, verdict string) (task *visitor) {
	s.queueRun(key)
	s.begin("RULES", `"(doc-[a-z0-9]{16})"`)
	s.do(`PUT /worker/v1/jobs/$JOB/artifacts/plan-json ` + planJSON)
	s.do(`PUT /worker/v1/jobs/$JOB/artifacts/plan-archive $ARCHIVE`)
	s.do(workerAPI + `/jobs/$JOB/result {"outcome":"succeeded","evidence":{},` +
		`"plan":{"hasChanges":true,"changes":[{"address":"a.b","action":"create"}]},` +
		`"policies":[{"setID":"$RULES","policy":"p","status":"` + verdict + `"}]}`)
	s.do(`GET /api/v2/runs/$`+key+`/task-stages`, key+"_STAGE", firstID, "CALL", `"task-results","id":"([^"]+)"`)
	// No loop runs here to send the task its token.
	token := signed.NewTaskToken(s.store, s.values["CALL"])
	return &visitor{role: "task", token: token}
}

func (s *stage) passTask(task *visitor) {
	s.doAs(task, `PATCH /api/v2/task-results/$CALL/callback {"data":{"attributes":{"status":"passed"}}}`)
}

// apply leaves a resource in the state, and ends as it is told.
func (s *stage) apply(outcome string) {
	s.passTask(s.awaitTask("APPLIED", "passed"))
	s.do(`POST /api/v2/runs/$APPLIED/actions/apply`)
	s.begin()
	s.do(`PUT /worker/v1/jobs/$JOB/artifacts/state ` + stateWith(oneResource))
	s.do(workerAPI + `/jobs/$JOB/result {"outcome":"` + outcome + `"}`)
}

// addRunsAtRest leaves no job waiting, so the next claim gets the next run.
func (s *stage) addRunsAtRest() {
	s.addWorkspace("planned", "IT")
	s.passTask(s.awaitTask("PLANNED", "passed"))
	s.queueRun("BEHIND")
	s.addWorkspace("denied", "IT")
	s.passTask(s.awaitTask("DENIED", "failed"))
	for name, outcome := range map[string]string{"held": "lost", "doomed": "succeeded", "moving": "succeeded"} {
		s.addWorkspace(name, "IT")
		s.apply(outcome)
	}
	const members = `{"workspaces":[{"name":"member","spec":{"project":"payments"}}]}`
	s.do(`POST ~/apply {"stacks":` + doc("Stack", "leaving", members) + `}`)
	s.do(`GET /api/v2/organizations/acme/workspaces?search[name]=member`, "IT", firstID)
	s.upload("IT_CONFIG")
	s.apply("succeeded")

	s.addWorkspace("scanned", "IT")
	s.visitors = append(s.visitors, s.awaitTask("SCANNED", "passed"))
}

func (s *stage) addStates() {
	s.values["STATE_FILE"] = stateWith("")
	s.values["NEXT_STATE"] = announce(stateWith(""), true)
	s.addWorkspace("locked", "LOCKED")
	s.addWorkspace("idle", "IDLE")
	s.upload("NEWER_CONFIG")
	s.do(`POST /api/v2/workspaces/$IDLE/state-versions $STATE`, "IDLE_VERSION", firstID)
	s.do(`POST /api/v2/workspaces/$IDLE/state-versions `+announce(stateWith(""), false),
		"ANNOUNCED", firstID, "STATE_GRANT", signedGrant)
	s.do(`POST /api/v2/workspaces/$IDLE/configuration-versions {"data":{}}`,
		"AWAITED", firstID, "CONFIG_GRANT", signedGrant)
	s.do(`GET /api/v2/plans/$PLAN`, "LOG_GRANT", signedGrant)

	populate := `POST /api/v2/workspaces/$IT/state-versions ` + announce(stateWith(oneResource), true)
	s.addWorkspace("populated", "POPULATED")
	s.do(populate)
	s.addWorkspace("gone", "GONE")
	s.do(populate, "ORPHAN", firstID)
	s.do(`DELETE /api/v2/workspaces/$GONE`)

	s.do(`DELETE ~/stacks/leaving`)
	s.do(`DELETE ~/workspaces/doomed`)
	s.do(`POST ~/apply {"profiles":` + doc("Profile", "bucket",
		`{"backend":{"s3":{"bucket":"state","region":"eu-west-1"}}}`) +
		`,"workspaces":` + doc("Workspace", "moving", `{"profiles":["bucket"]}`) + `}`)
}

// addVacancies makes what can be deleted, since it holds nothing.
func (s *stage) addVacancies() {
	s.do(`POST ~/modules {"name":"vacant","provider":"aws","project":"payments"}`)
	s.do(`POST ~/projects {"name":"vacant"}`, "VACANT", firstID)
	s.do(`POST ~/projects {"name":"visible"}`)
	for _, level := range []string{"read", "plan", "write", "admin"} {
		s.do(`POST ~/grants {"team":"` + level + `","level":"read","project":"visible"}`)
		s.do(`POST ~/grants {"team":"` + level + `","level":"` + level + `","project":"vacant"}`)
	}
	const org = "POST /api/v1/organizations/vacant"
	s.do(`POST /api/v1/organizations {"name":"vacant"}`)
	s.do(org + `/teams {"name":"admins"}`)
	s.do(org + `/grants {"team":"admins","level":"admin"}`)
	s.do(org + `/members {"user":"org-admin-user","teams":["admins"]}`)
	s.do(org + `/members {"user":"owner-user","teams":["owners"]}`)
}

// addCredentials makes what lets anyone in who has it.
func (s *stage) addCredentials() {
	const client = "client_id=terraform-cli&redirect_uri=http://localhost:10000/login"
	const verifier = "a-verifier-that-has-the-43-characters-needed"
	challenge := sha256.Sum256([]byte(verifier))
	s.values["CONSENT"] = client + "&response_type=code&code_challenge_method=S256&code_challenge=" +
		base64.RawURLEncoding.EncodeToString(challenge[:])
	s.do(`POST /oauth/authorize?$CONSENT answer=allow&days=30`, "CODE", `code=([\w-]+)`)
	s.values["REDEMPTION"] = s.expand(client + "&grant_type=authorization_code&code=$CODE&code_verifier=" + verifier)
	s.do(`POST /api/v1/sign-in/password {"user":"thing","password":"a-long-enough-phrase"}`)
	s.do(`POST /api/v1/sign-in/links {}`, "LINK", `=([\w-]+)"`)
	s.do(`POST /api/v1/sign-in/links {"user":"thing"}`, "INVITATION", `=([\w-]+)"`)
	s.do(`POST /api/v1/tokens?name=thing {}`, "USER_TOKEN", theToken)
	s.visitors = append(s.visitors, &visitor{role: "forge", hookSecret: "hook"})
}

// setScene commits what a row needs to be different for each visitor.
func (s *stage) setScene(r row, v *visitor) {
	if !slices.Contains(r.marks, "holder") {
		return
	}
	// Whoever cannot take the lock finds the site admin holding it.
	actions := s.expand("/api/v2/workspaces/$LOCKED/actions/")
	s.send(s.t.Context(), s.admin, http.MethodPost, actions+"force-unlock", "")
	for _, taker := range []*visitor{v, s.admin} {
		s.send(s.t.Context(), taker, http.MethodPost, actions+"lock", "")
	}
}
