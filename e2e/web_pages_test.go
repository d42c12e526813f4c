package e2e

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

var screenshots = flag.String("screenshots", "",
	"a directory for pictures of every page; the best also go to docs/images")

// published are the pictures that the manual shows.
var published = map[string]string{
	"converging-desktop-light": "graph", "fleet-desktop-light": "fleet", "run-desktop-dark": "run",
}

// inspect requires that the page fits a desktop and a phone, and takes its pictures if they are wanted.
func (b *browser) inspect(name string) {
	b.t.Helper()
	for _, device := range []struct {
		name          string
		width, height int64
	}{{"phone", 390, 844}, {"desktop", 1280, 720}} {
		b.do(chromedp.EmulateViewport(device.width, device.height))
		if width := evaluate[int64](b, "document.documentElement.scrollWidth"); width > device.width {
			b.t.Errorf("the page %s is %d wide on a %s of %d", name, width, device.name, device.width)
		}
		for _, scheme := range []string{"dark", "light"} {
			if *screenshots != "" {
				b.photograph(name+"-"+device.name+"-"+scheme, scheme)
			}
		}
	}
}

func (b *browser) photograph(name, scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(
		b.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}},
	)
	must(b.t, err)
	size := evaluate[[2]float64](b,
		"[innerWidth, Math.min(Math.max(document.documentElement.scrollHeight, innerHeight), 2000)]")
	save := func(file string, format page.CaptureScreenshotFormat, quality *int64, height, scale float64) {
		shot, err := chromedp.Call(b.ctx, page.CaptureScreenshot, page.CaptureScreenshotParams{
			Format:                format,
			Quality:               quality,
			CaptureBeyondViewport: new(true),
			Clip:                  &page.Viewport{Width: size[0], Height: height, Scale: scale},
		})
		must(b.t, err)
		must(b.t, os.MkdirAll(filepath.Dir(file), 0o755))
		must(b.t, os.WriteFile(file, shot.Data, 0o644))
	}
	save(filepath.Join(*screenshots, name+".png"), page.CaptureScreenshotFormatPng, nil, size[1], 1)
	if short, ok := published[name]; ok {
		height := evaluate[float64](b,
			`Math.min(document.querySelector("main").getBoundingClientRect().bottom + scrollY - 28, 900)`)
		save(
			filepath.Join(testenv.Root(), "docs", "images", short+".webp"), page.CaptureScreenshotFormatWebp,
			new(int64(88)), height, 1.5,
		)
	}
}

const (
	networkModule = `resource "terraform_data" "vpc" { input = "10.0.0.0/16" }
resource "terraform_data" "subnet" {
  count = 3
  input = cidrsubnet(terraform_data.vpc.output, 8, count.index)
}
resource "terraform_data" "gateway" { input = terraform_data.vpc.id }
resource "terraform_data" "route" { input = [terraform_data.gateway.id, terraform_data.subnet[0].id] }
output "vpc_cidr" { value = terraform_data.vpc.output }
output "subnets" { value = terraform_data.subnet[*].output }
`
	databaseModule = `variable "subnets" {}
variable "dir" {}
variable "size" { default = 100 }
variable "release" { default = "16.4" }
variable "replicas" { default = 2 }
resource "random_password" "admin" { length = 24 }
resource "terraform_data" "primary" {
  input = { subnets = var.subnets, storage_gb = var.size, engine_version = var.release }
}
resource "terraform_data" "replica" {
  count = var.replicas
  input = "replica-${count.index}"
}
resource "local_file" "settings" {
  filename = "${var.dir}/postgresql.conf"
  content  = "listen_addresses = '*'\nport = 5432\nmax_connections = ${2 * var.size}\nwal_level = replica\n"
}
output "endpoint" { value = "db-${var.release}.internal:5432" }
output "password" {
  value     = random_password.admin.result
  sensitive = true
}
`
)

func labelledDoc(name, labels, module string, fields ...string) string {
	return inlineDoc(name+", labels: {"+labels+"}", module, fields...)
}

// TestWebEveryPage converges the demo's example in front of a browser, brings about every phase, and visits every page.
func TestWebEveryPage(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t, "--workers=2")
	b := s.visit().shows("No workspaces yet", "furrow apply -f hello.yaml")
	b.inspect("empty")

	must(t, os.CopyFS(s.path("site"), os.DirFS(filepath.Join(testenv.Root(), "examples", "site"))))
	s.write(files{"site/stack.yaml": strings.ReplaceAll(s.read("site/stack.yaml"), "/tmp/furrow-site", world.dir)})
	b.open("/app/default/-/graph")
	s.ok("furrow", "apply", "-f", "site/stack.yaml")
	if *screenshots != "" {
		// The page is stopped in mid-flow, by leaving its next request unanswered.
		b.await(`document.querySelector("#node-style.tone-busy, #node-logo.tone-busy") && (window.fetch = () => new ` +
			`Promise(() => {}))`)
		b.inspect("converging")
	}
	s.awaitPhase("page", workspace.Ready)
	equal(t, "whether the example's page has its logo",
		strings.Contains(world.read("index.html"), `<img src="logo.svg"`), true)

	database := func(vars string) string {
		return labelledDoc("database", "env: prod, team: data", databaseModule, "vars: {dir: "+quote(world.dir)+vars+"}",
			"varsFrom: {subnets: {workspace: network, output: subnets}}")
	}
	edge := s.newStandIn()
	s.apply(labelledDoc("network", "env: prod, team: platform",
		networkModule, "sync: {enabled: true, period: 1h, policy: apply}") + database("") +
		labelledDoc("orders", "env: prod", echoModule, "varsFrom: {v: {workspace: database, output: endpoint}}") +
		labelledDoc("billing", "env: staging", `resource "terraform_data" "queue" { input = var.region }`,
			"dependsOn: [network]") +
		labelledDoc("reports", "env: staging", echoModule, "vars: {v: 1}", "dependsOn: [billing]") +
		labelledDoc("edge-cache", "env: prod", echoModule, "pool: edge")).exits(0)
	edge.planned(
		edge.take(), resourceChange("aws_s3_bucket.cache", `["create"]`, "null", "{}"),
		resourceChange("aws_cloudfront_distribution.main", `["create"]`, "null", "{}"),
	)
	must(t, edge.take().Finish(t.Context(), run.Result{
		Outcome:  run.Lost,
		Message:  "The engine was killed during the apply.",
		Suspects: []string{"aws_s3_bucket.cache"},
	}))
	s.awaitPhase("orders", workspace.Ready)
	s.ok("furrow", "sync", "logo")
	world.clear("logo.svg")
	s.run("furrow", "sync", "logo").exits(2)
	s.apply(doc("PolicySet", "guardrails", `{scope: {labels: {team: data}}, modules: {p.rego: `+quote(`package p
small[m] { input.plan.variables.size.value > 500; m := "storage is limited to 500 GB" }
redundant[m] { input.plan.variables.replicas.value < 2; m := "production databases should keep two replicas" }`)+
		`}, policies: [{name: storage-limit, query: data.p.small}, {name: two-replicas, query: `+
		`data.p.redundant, enforcement: advisory}]}`)).exits(0)
	s.apply(database(", size: 250, release: '17.2', replicas: 1")).exits(0)
	waiting := s.awaitPhase("database", workspace.NeedsApproval).Run.ID
	failed := s.awaitPhase("billing", workspace.Failed).Run.ID
	versions, err := s.client.StateVersions(t.Context(), "database")
	must(t, err)
	outputs, err := s.client.Outputs(t.Context(), "database")
	must(t, err)
	password := decodeText(t, outputs, "password")

	const app = "/app/default"
	for _, p := range []struct {
		name, address string
		shows         []string
	}{
		{
			"fleet", app,
			[]string{"Needs attention 4", "Held edge-cache", "Failed billing", "Needs approval database", "Drifted logo"},
		},
		{"graph", app + "/-/graph", []string{"brand", "subnets", "color, paper"}},
		{"workspace", app + "/database", []string{"Review plan", "db-16.4.internal:5432", "(sensitive)"}},
		{"drifted", app + "/logo", []string{"local_file.logo", "1 difference", "Changed outside Furrow"}},
		{"held", app + "/edge-cache", []string{"aws_s3_bucket.cache Create Had begun it", "Release the hold"}},
		{"waiting", app + "/reports", []string{"Go to billing", "No runs yet"}},
		{"runs", app + "/database/runs", []string{"Needs approval", "Applied"}},
		{"resources", app + "/network/resources", []string{"terraform_data.subnet[2]", "3 instances"}},
		{"variables", app + "/database/variables", []string{"Output subnets of network"}},
		{"states", app + "/database/states", []string{"Current"}},
		{"state", app + "/database/states/" + versions[0].ID, []string{"output.password"}},
		{"failed", app + "/billing/runs/" + failed, []string{"Errored", "Error: Reference to undeclared input variable"}},
		{
			"run", app + "/database/runs/" + waiting,
			[]string{"forces replacement", "+ max_connections = 500", "should keep two replicas", "Affects 1"},
		},
		{
			"change", app + "/database/runs/" + waiting + "/change?address=local_file.settings",
			[]string{"+ max_connections = 500"},
		},
		{"output", app + "/network/output?name=subnets", []string{"10.0.2.0/24"}},
		{"account", "/settings", nil}, {"tokens", "/settings/tokens", nil}, {"teams", "/settings/teams", nil},
		{"members", "/settings/members", nil},
		{"variable-sets", "/settings/variable-sets", nil}, {"workers", "/settings/workers", nil},
		{"audit", "/settings/audit", nil}, {"users", "/settings/users", nil},
	} {
		b.open(p.address).shows(p.shows...).hides(password).await(`!document.querySelector("[aria-busy]")`).inspect(p.name)
	}
	b.open(app+"/database/runs/"+waiting).click("Approve").showsIn("dialog[open]",
		"It destroys 2 resources terraform_data.replica[1] local_file.settings").inspect("approve")
	b.open(app + "/database").click("(sensitive) Reveal").shows(password)
	b.tolerate("status of 404")
	b.open(app + "/nowhere").shows(`Workspace "nowhere" not found.`).inspect("not-found")
	b.click("Account").click("Sign out").await(`location.pathname === "/login"`).inspect("sign-in")
}

func decodeText(t *testing.T, outputs protocol.Outputs, name string) (text string) {
	t.Helper()
	must(t, json.Unmarshal(outputs.Outputs[name].Value, &text))
	return text
}
