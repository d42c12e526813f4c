package e2e

import (
	"os"
	"strings"
	"testing"
)

// A team keeps prod/ in a directory, and makes the usual mistakes with it. Nothing is made twice, or destroyed.
func TestMistakesWithDocumentsDestroyAndDuplicateNothing(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	module := world.module("net") + "output \"out\" { value = terraform.workspace }\n"
	network := func(name string, fields ...string) string {
		fields = append(fields, "approval: auto", "varsFrom: {v: {secret: db, key: k}}", "shareState: {workspaces: [reader]}")
		return sourceDoc(name, "../net", fields...)
	}
	reader := func(fields ...string) string {
		return inlineDoc(
			"reader", readsState("localterraform.com", "net")+"variable \"n\" { default = 0 }\n",
			append(fields, "dependsOn: [net]")...,
		)
	}
	s.write(files{
		"net/main.tf":       module,
		"prod/net.yaml":     network("net"),
		"prod/secrets.yaml": doc("Secret", "db", "{data: {k: one}}"),
		"apps/reader.yaml":  reader(),
	})
	s.ok("furrow", "apply", "-f", "prod", "-f", "apps", "--wait")
	world.records("+net=one")

	s.write(files{
		"staging/net.yaml": network("net", "timeout: 1h"),
		"old.yaml":         s.ok("furrow", "get", "workspace", "net", "-o", "yaml").all.String(),
	})
	s.run("furrow", "apply", "-f", "staging").exits(1).says(
		"staging/net.yaml:4", "belongs to the set", "/prod,", "--take-over",
	)
	s.ok("furrow", "apply", "-f", "staging", "--take-over", "--dry-run").says("workspace/net configured")
	s.write(files{"edited.yaml": strings.Replace(s.read("old.yaml"), "approval: auto", "approval: manual", 1)})
	s.ok("furrow", "apply", "-f", "edited.yaml").says("workspace/net configured")
	s.run("furrow", "apply", "-f", "old.yaml").exits(1).says("old.yaml:", "would undo later edits")
	s.write(files{"prod/net.yaml": doc("Workspace", "net", "")})
	s.run("furrow", "apply", "-f", "prod").exits(1).says("may have been cut off")

	must(t, os.Remove(s.path("prod/secrets.yaml")))
	s.write(files{"prod/net.yaml": network("vpc")})
	s.run("furrow", "apply", "-f", "prod", "--prune", "--wait").exits(2).says("secret/db spared", "renamedFrom: net")

	s.write(files{"prod/net.yaml": network("vpc", "renamedFrom: net")})
	s.ok("furrow", "apply", "-f", "prod", "--prune", "--wait").says("workspace/vpc configured, renamed from net")
	equal(t, "the workspaces", s.workspaceNames(), "reader vpc")
	s.hasRun(1, "vpc", "reader")

	// The module still sees its first name, and the reader finds the state by that.
	s.write(files{"net/main.tf": module + "# edited\n", "apps/reader.yaml": reader("vars: {n: 1}")})
	s.ok("furrow", "apply", "-f", "prod", "-f", "apps", "--wait")
	s.hasRun(2, "vpc", "reader")
	equal(t, "what the reader sees", string(s.declaredStatus("reader").Outputs["out"]), `"net"`)
	world.records("")
}
