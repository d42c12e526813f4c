package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestANewProjectsTeamMeetsTheWalls(t *testing.T) {
	t.Parallel()
	needLandlock(t)
	s := newServer(t)
	const lend = "furrow pool allow default --project shop"
	s.ok("furrow", "project", "create", "shop").says(lend)
	s.ok("furrow", "team", "create", "devs")
	s.ok("furrow", "grant", "set", "devs", "admin", "--project", "shop")
	token := strings.TrimSpace(s.ok("furrow", "token", "create", "--team", "devs").stdout.String())
	team := s.with("FURROW_TOKEN=" + token)
	apply := func(document string) *process {
		return team.write(files{"team.yaml": document}).run("furrow", "apply", "-f", "team.yaml", "--wait")
	}

	apply(doc("Workspace", "app", "{project: shop}")).exits(0)
	cli := s.cloudDir("tofu", "app", `resource "terraform_data" "a" {}`)
	cli.try("plan").exits(1).says("is not lent to project shop")
	team.run("furrow", strings.Fields(lend)[1:]...).exits(1)
	s.ok("furrow", strings.Fields(lend)[1:]...).says("shop")
	cli.do("plan").says("1 to add")

	// Runs may write the directory that holds all of a test's own, so another team's repository lies elsewhere.
	theirs, err := os.MkdirTemp("/var/tmp", "furrow-theirs-") //nolint:usetesting // See above.
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(theirs) })
	repository := newShell(t)
	repository.dir = theirs
	commitSourceTree(repository, "one")
	address := "git::file://" + theirs + "//app"
	apply(sourceDoc("direct", address, "project: shop")).exits(1).says("a path on a worker")
	caller := `module "m" { source = "` + address + `" }`
	apply(inlineDoc(
		"caller", caller, "project: shop", "retry: {maxAttempts: 1}",
	)).exits(1).says("Failed to download module")
	s.settle(sourceDoc("allowed", address, "project: shop"))
}
