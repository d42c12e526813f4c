package e2e

import (
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/testenv"
)

// demoUser is someone who has started `furrow demo`. The shell is their second terminal, in the demo's directory.
type demoUser struct {
	shell
	demo *process
}

func startDemo(t *testing.T, flags ...string) demoUser {
	t.Helper()
	sh := newShell(t, "TMPDIR="+t.TempDir(), "FURROW_SANDBOX_ALLOW=")
	demo := sh.start("furrow", append([]string{"demo"}, flags...)...)
	// Only the demo itself can stop the programs that it has started.
	t.Cleanup(func() { demo.stop(syscall.SIGTERM) })
	demo.awaitOutput("Changes appear below")
	sh.dir = regexp.MustCompile(`with its data in (.*)\.`).FindStringSubmatch(demo.all.String())[1]
	return demoUser{sh, demo}
}

// follow runs the command that the demo has suggested, and that begins with prefix.
func (u demoUser) follow(prefix string) *process {
	u.t.Helper()
	for line := range strings.Lines(u.demo.all.String()) {
		if strings.HasPrefix(line, "  "+prefix) {
			return u.start("sh", "-c", ". ./env &&"+line)
		}
	}
	u.demo.fail("the demo does not suggest %s", prefix)
	return nil
}

func (u demoUser) quit(destroyed ...string) {
	u.t.Helper()
	u.demo.stop(syscall.SIGINT).exits(0).says("Stopped the server and removed " + u.dir)
	for _, name := range destroyed {
		u.demo.says(name + " Deleted")
	}
	left, err := filepath.Glob(u.dir + "*")
	must(u.t, err)
	equal(u.t, "what the demo left", strings.Join(left, " "), "")
}

// The demo runs examples/site, and its last tip examples/cli.
func TestDemoTipsWork(t *testing.T) {
	t.Parallel()
	u := startDemo(t)
	u.demo.says("7 workspaces are Ready")
	newCookieClient(t, nil).get(u.demo.printed(linkPattern)).is(t, "the demo's link", http.StatusOK, "Signed in as")
	page := u.follow("cat ").wait().exits(0).says("is always").stdout.String()
	u.follow("rm ").wait().exits(0)
	u.follow("furrow graph").wait().exits(0).says("page (Ready, stack site)")
	u.follow("cd ").input("yes\n").exits(0).says("Apply complete!", `greeting = "Hello from a remote run"`)
	eventually(t, "the page's return", func() bool { return u.read("www/index.html") == page })
	u.quit("pet", "page", "hello")
}

// freePorts returns the first of n unused ports, from below those that the system hands out.
func freePorts(t *testing.T, n int) int {
	t.Helper()
	for port, free := 20000+rand.N(10000), 0; port < 32768; port++ {
		l, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
		if err != nil {
			free = 0
			continue
		}
		l.Close()
		free++
		if free == n {
			return port - n + 1
		}
	}
	t.Fatal("no ports are free")
	return 0
}

func TestClusterDemoGoesOnWithoutTwoServersAndAWorker(t *testing.T) {
	t.Parallel()
	temp := t.TempDir()
	sh := newShell(t, "TMPDIR="+temp, "FURROW_SANDBOX_ALLOW=", "PORT="+strconv.Itoa(freePorts(t, 4)))
	// The script takes furrow from the bin beside it.
	for name, target := range map[string]string{
		"bin":     binDir,
		"scripts": filepath.Join(testenv.Root(), "scripts"),
		".tools":  filepath.Join(testenv.Root(), ".tools"),
	} {
		must(t, os.Symlink(target, sh.path(name)))
	}
	demo := sh.start("bash", sh.path("scripts/demo-cluster.sh"))
	t.Cleanup(func() { demo.stop(syscall.SIGTERM) })
	demo.awaitOutput("Ctrl-C stops everything").says(`"Hello, `, "worker-0", "worker-1")

	tips := regexp.MustCompile(`(?s)In another shell:(.*)Ctrl-C`).FindStringSubmatch(demo.stdout.String())[1]
	sh.ok("bash", "-ec", tips).says("name is clean")
	demo.stop(syscall.SIGINT).exits(0)
	left, err := os.ReadDir(temp)
	must(t, err)
	equal(t, "the number of files that the demo left", len(left), 0)
}

// With --aws it runs examples/aws.
func TestDemoOnMoto(t *testing.T) {
	t.Parallel()
	u := startDemo(t, "--aws")
	moto := testenv.AWS{URL: regexp.MustCompile(`AWS, at (\S+)\.`).FindStringSubmatch(u.demo.all.String())[1]}
	bucket := u.ok("sh", "-c", ". ./env && furrow output bucket name --raw").stdout.String()
	equal(t, "the bucket's objects", strings.Join(moto.List(t, bucket), " "), "hello.txt report.txt")
	equal(t, "the number of states in S3", len(moto.List(t, "states")), 2)
	u.quit("report", "bucket")
}

// This demo runs examples/pull-request.
func TestDemoOfAPullRequestReachesTwoDependents(t *testing.T) {
	t.Parallel()
	u := startDemo(t, "--pull-request")
	u.demo.says("/app/default/-/previews/")
	browser, page := newCookieClient(t, nil), u.demo.printed(`http://\S+/pulls/1`)
	eventually(t, "the comment", func() bool { return strings.Contains(browser.get(page).body, "firewall_rule") })
	browser.get(page).is(t, "the pull request", http.StatusOK,
		"terraform_data.subnet", "terraform_data.server", "terraform_data.firewall_rule", "10.0.8.10", "known after apply")
	u.follow("furrow graph").wait().exits(0).says("database (Ready, stack shop) uses remote state")
	u.quit("network", "app", "database")
}
