package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// Each secret is m4rk- and its kind, so that a leak names its source. Furrow's own tokens are known by their form.
var anyMarker = regexp.MustCompile(`.{0,80}(m4rk-[a-z]+|furrow(_[a-z]+)?_[A-Za-z0-9]{24}).{0,30}`)

// carelessModule declares nothing sensitive, and puts all that it is given wherever a module can.
const carelessModule = `variable "secret" {}
variable "upstream" {}
variable "stored" {}
variable "hcl" {}
variable "set" {}
variable "late" {}
locals { all = join(" ", [var.secret, var.upstream, var.stored, var.hcl.key, var.set, var.late, local.profile]) }
resource "terraform_data" "bad" {
  input            = local.all
  triggers_replace = local.all
  provisioner "local-exec" { command = "echo ${local.all} $FROM_PROFILE $STORED $AWS_SECRET_ACCESS_KEY | tee %s; env" }
}
resource "terraform_data" "keyed" {
  for_each = toset([var.secret, var.late])
  input    = { (each.key) = jsonencode({ nested = local.all }) }
}
check "complains" {
  assert {
    condition     = terraform_data.bad.output == ""
    error_message = "It holds ${local.all}."
  }
}
output "o" { value = local.all }
output "late" { value = var.late }
output "plain" { value = "in-the-open" }
`

// carefulModule has only secrets that the engine knows of, and Furrow does not.
const carefulModule = `variable "flag" { sensitive = true }
variable "file" { sensitive = true }
resource "terraform_data" "a" { triggers_replace = [var.flag, var.file, sensitive(join("-", ["m4rk", "computed"]))] }
output "o" {
  value     = var.file
  sensitive = true
}
`

// plantInInputs gives the workspace app a secret in each way, and then replaces one and hides another.
func (s *server) plantInInputs(world ledger) {
	secret := func(value string) string {
		return doc("Secret", "db", "{data: {password: "+value+", env: m4rk-profileenv, hcl: m4rk-profilehcl}}")
	}
	quoting := strings.Replace(namePolicy(""), "name: no-bad", "name: no-bad, enforcement: advisory", 1)
	s.settle(secret("m4rk-former"), quoting,
		doc("Profile", "cloud", `{envFrom: {FROM_PROFILE: {secret: db, key: env}}, secrets: {hcl: {secret: db, key: hcl}},
  providers: 'locals { profile = "${{ secrets.hcl }}" }'}`))
	app := inlineDoc("app", fmt.Sprintf(carelessModule, world.path("entries")), "profiles: [cloud]", "approval: auto",
		"varsFrom: {secret: {secret: db, key: password}, upstream: {workspace: cli, output: o}}")
	// It waits for its upstream until it has its variables.
	s.apply(app).exits(0)
	set := func(value string, args ...string) {
		s.start("furrow", args...).input(value).exits(0)
	}
	set("m4rk-stored", "var", "set", "app", "stored", "--sensitive")
	set(`{key = "m4rk-hcl"}`, "var", "set", "app", "hcl", "--sensitive", "--hcl")
	set("m4rk-env", "var", "set", "app", "STORED", "--sensitive", "--env")
	set("m4rk-late", "var", "set", "app", "late")
	s.ok("furrow", "varset", "create", "shared", "--workspace", "app")
	set("m4rk-set", "varset", "set", "shared", "set", "--sensitive")
	s.start("furrow", "var", "set", "app", "bad", "--sensitive", "--hcl").input(`{m4rk-refused`).exits(1)

	scanner := newInbox(s.t)
	task := func(scope string) string {
		return doc("RunTask", "scan",
			"{scope: "+scope+", url: '"+scanner.URL+"/scan?key=m4rk-task', hmacKey: {secret: scan, key: hmac}}")
	}
	s.apply(doc("Secret", "scan", "{data: {hmac: "+taskKey+"}}") + task("{all: true}")).exits(0)
	s.plantInCLIRun(scanner)
	const others = " m4rk-file m4rk-stored m4rk-hcl m4rk-set m4rk-late m4rk-profilehcl m4rk-profileenv m4rk-env " +
		"m4rk-worker"
	s.quoteAsTask(scanner.awaitTask(s.t, 1, run.PostPlan), "m4rk-former m4rk-late")
	s.settle(app)
	world.records("m4rk-former" + others)
	s.apply(task("{workspaces: [cli]}")).exits(0)
	s.settle(secret("m4rk-secret"))
	world.records("m4rk-secret" + others)
	set("m4rk-late", "var", "set", "app", "late", "--sensitive")
}

// plantInCLIRun applies with the stock CLI, past a run task that quotes what it has read in the plan.
func (s *server) plantInCLIRun(in *inbox) {
	c := s.cloudDir("tofu", "cli", carefulModule)
	c.write(files{"secret.auto.tfvars": `file = "m4rk-file"`})
	apply := c.begin("apply", "-auto-approve", "-var", "flag=m4rk-flag")
	req := in.awaitTask(s.t, 0, run.PostPlan)
	s.rawRequest(req.AccessToken, http.MethodGet, req.PlanJSONAPIURL, "").
		is(s.t, "the plan", http.StatusOK, "m4rk-flag", "m4rk-file", "m4rk-computed")
	s.quoteAsTask(req, "m4rk-flag m4rk-computed")
	apply.exits(0)
}

func (s *server) quoteAsTask(req tfe.RunTaskRequest, text string) {
	s.answerTask(req, tfe.TaskResultCallbackRequestOptions{
		Status: tfe.TaskPassed, Message: text,
		Outcomes: []*tfe.TaskResultOutcome{{OutcomeID: "S-1", Description: text, Body: text}},
	})
}

// plantInFailures makes a plan and a fetch fail while they hold secrets.
func (s *server) plantInFailures(notGit *inbox) {
	address := "git::" + strings.Replace(notGit.URL, "http:", "https:", 1) + "/repo"
	s.apply(doc("Secret", "git", "{data: {username: jo, password: m4rk-git}}") +
		sourceDoc("unfetched", address, "sourceSecret: git") +
		inlineDoc("failing", "variable \"v\" {}\noutput \"o\" { value = tonumber(var.v) }",
			"varsFrom: {v: {secret: db, key: password}}")).exits(0)
	for _, name := range []string{"unfetched", "failing"} {
		s.awaitPhase(name, workspace.Failed)
	}
}

func (s *server) userWith(level access.Level) (token string) {
	name := "may-" + string(level)
	s.ok("furrow", "user", "create", name)
	s.ok("furrow", "team", "create", name)
	s.ok("furrow", "team", "add", name, name)
	s.ok("furrow", "grant", "set", name, string(level))
	return decode[struct{ Token string }](s.ok("furrow", "token", "create", "--user", name, "-o", "json")).Token
}

func TestNoSecretReachesAReader(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t, "--allow-private-notifications", "--rate-limit=0",
		"AWS_SECRET_ACCESS_KEY=m4rk-worker", "FURROW_WEBHOOK_SECRET=m4rk-webhook")
	in, down := newInbox(t), newInbox(t)
	down.down.Store(true)
	s.settle(doc("Secret", "hooks", "{data: {key: m4rk-signing, url: "+quote(down.URL+"/m4rk-slack")+"}}"),
		doc("Notification", "hook", "{url: "+quote(in.URL+"/m4rk-hook")+", signingKey: {secret: hooks, key: key}}"),
		doc("Notification", "slack", "{type: slack, urlFrom: {secret: hooks, key: url}}"))
	s.plantInInputs(world)
	s.plantInFailures(down)
	s.await("app", "at rest", func(st *protocol.WorkspaceStatus) bool { return !st.Busy })
	s.awaitEmptyOutbox("hook")

	search := func(where, text string) {
		leak := anyMarker.FindString(text)
		if leak != "" || strings.Contains(text, taskKey) || strings.Contains(text, s.client.Token) {
			t.Errorf("%s holds a secret: %s", where, leak)
		}
	}
	names := []string{"app", "cli", "failing", "unfetched", "db", "cloud", "shared", "hook", "scan", "names"}
	reader := s.crawlAs(s.userWith(access.LevelRead), names...)
	reader.reached(`/runs/run-\w+/logs/apply`, `^/signed/`, `/json-output-redacted$`, `/task-results/`, `/all-vars$`,
		`/policy-set-outcomes/`, `/state-versions/sv-\w+/outputs`, `^/app/default/app/states/sv-`,
		`^/app/default/cli/runs/run-`)
	t.Logf("the reader made %d requests, of which %d were served", len(reader.answers), len(reader.served))
	neighbour := s.crawlAs(s.userWith(access.LevelOutputs), names...)
	neighbour.reached(`/workspaces/app/outputs$`, `^/app/default/app$`)
	equal(t, "whether a plain output shows", strings.Contains(neighbour.answers["/app/default/app"], "in-the-open"), true)
	for who, c := range map[string]*crawl{"a reader": reader, "a neighbour": neighbour} {
		for path, answer := range c.answers {
			search("for "+who+", "+path, answer)
		}
	}

	// These are for more trusted people, but are copied to places that are not.
	for _, command := range []string{"audit --server --limit 0", "list notifications", "list secrets", "list runtasks"} {
		search(command, s.ok("furrow", append(strings.Fields(command), "-o", "json")...).all.String())
	}
	for action, reads := range map[string]int{"plan.read": 1, "state.read": 0, "output.reveal": 0} {
		events := decode[[]access.Event](s.ok("furrow", "audit", "--action", action, "--target", "cli", "-o", "json"))
		events = slices.DeleteFunc(events, func(e access.Event) bool { return e.Actor == "admin" })
		equal(t, "the events "+action+" of the task, the reader and the neighbour", len(events), reads)
	}
	metrics := s.rawRequest(s.client.Token, http.MethodGet, "/metrics", "")
	metrics.is(t, "the metrics", http.StatusOK)
	search("the metrics", metrics.body)
	search("the server's log", s.process.all.String())
	letters := in.at("/m4rk-hook")
	equal(t, "whether there were notifications", len(letters) > 0, true)
	for _, l := range append(letters, down.at("/m4rk-slack")...) {
		// These events are from before that value became a secret.
		search("a notification", fmt.Sprint(l.header, strings.ReplaceAll(string(l.body), "m4rk-late", "")))
	}
}
