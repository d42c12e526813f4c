package main

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-tfe"

	"furrow/internal/protocol"
)

// workload is some work whose input can be made larger. prepare writes an input of size n, and returns the work.
type workload struct {
	name    string
	usual   int
	prepare func(user *meter, s server, n int) func()
}

// growth compares what Furrow's own processes use at ten times an input's usual size with what they use at that size.
func growth(l *lab) (figures []figure) {
	const times, most = 10, 12
	for _, w := range []workload{
		{"documents in a directory", 500, manyFiles}, {"documents in one apply", 200, manyDocuments},
		{"files in an archive", 500, largeArchive}, {"resources in a state", 2000, pushedState},
		{"lines in a log", 5000, longLog}, {"variables", 500, manyVariables}, {"resources in a plan", 100, largePlan},
	} {
		usual, large := l.consume(w, w.usual), l.consume(w, times*w.usual)
		sizes := fmt.Sprintf("%d %s against %d", times*w.usual, w.name, w.usual)
		figures = append(
			figures, figure{"CPU, " + sizes, large.cpu, usual.cpu, "s", most},
			figure{"Peak memory, " + sizes, large.megabytes, usual.megabytes, "MB", times},
		)
	}
	return figures
}

func (l *lab) consume(w workload, n int) consumption {
	s := l.startServer("--rate-limit", "0")
	defer s.stop()
	user := &meter{shell: l.shell(s.env)}
	return user.measure(s, w.prepare(user, s, n))
}

func workspaceDocument(name, spec string) string {
	return fmt.Sprintf("---\napiVersion: furrow/v1\nkind: Workspace\nmetadata: {name: %s, labels: {team: a}}\nspec: %s\n",
		name, spec)
}

// chained returns a CLI-driven workspace, which starts no run. All but every tenth depend on the one before.
func chained(i int) string {
	if i%10 == 0 {
		return workspaceDocument(fmt.Sprint("w", i), "{}")
	}
	return workspaceDocument(fmt.Sprint("w", i), fmt.Sprintf("{dependsOn: [w%d], vars: {zones: [a, b]}}", i-1))
}

func manyFiles(user *meter, _ server, n int) func() {
	for i := range n {
		dir := fmt.Sprint("w", i)
		check(os.MkdirAll(filepath.Join(user.dir, dir, "module"), 0o700))
		user.write(dir+"/module/main.tf", "# "+dir)
		user.write(dir+"/workspace.yaml", workspaceDocument(dir, "{source: ./module, vars: {zones: [a, b]}}"))
	}
	return func() { user.furrow("validate", "-f", ".") }
}

func manyDocuments(user *meter, _ server, n int) func() {
	var documents strings.Builder
	for i := range n {
		documents.WriteString(chained(i))
	}
	user.write("all.yaml", documents.String())
	return func() { user.furrow("apply", "-f", "all.yaml") }
}

// filler returns text that compresses about as badly as any real input.
func filler(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()[:size]
}

// converging writes a workspace of the module in the directory "module", and returns the work of applying it.
func converging(user *meter, module, fields string) func() {
	check(os.MkdirAll(filepath.Join(user.dir, "module"), 0o700))
	user.write("module/main.tf", module)
	user.write("w.yaml", workspaceDocument("w", "{source: ./module, "+fields+"}"))
	return func() {
		user.furrow("apply", "-f", "w.yaml", "--wait")
		user.furrow("logs", "w")
	}
}

const oneResource = "resource \"terraform_data\" \"a\" {}\n"

func largeArchive(user *meter, _ server, n int) func() {
	work := converging(user, oneResource, "")
	for i := range n {
		user.write(fmt.Sprint("module/file", i), filler(4<<10))
	}
	return work
}

func longLog(user *meter, _ server, n int) func() {
	command := fmt.Sprintf("seq -f '%%080.0f' %d", n)
	return converging(
		user,
		fmt.Sprintf("resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" { command = %q }\n}\n", command),
		"",
	)
}

func manyVariables(user *meter, _ server, n int) func() {
	var module, values strings.Builder
	for i := range n {
		fmt.Fprintf(&module, "variable \"v%d\" {}\n", i)
		fmt.Fprintf(&values, "v%d: %q, ", i, filler(500))
	}
	return converging(user, module.String()+oneResource, "vars: {"+values.String()+"}")
}

// largePlan stops at the plan, which waits for approval.
func largePlan(user *meter, _ server, n int) func() {
	converging(
		user,
		fmt.Sprintf("resource \"terraform_data\" \"a\" {\n  count = %d\n  input = {for i in range(20) : i => %q}\n}\n",
			n, filler(50)),
		"approval: manual",
	)
	return func() {
		const needsApproval = 2
		user.furrowExiting(needsApproval, "apply", "-f", "w.yaml", "--wait")
		user.furrow("logs", "w")
	}
}

func pushedState(user *meter, s server, n int) func() {
	resources := make([]string, n)
	for i := range resources {
		resources[i] = fmt.Sprintf(
			`{"mode":"managed","type":"x_y","name":"r%d","provider":"provider[\"a/b/x\"]",`+
				`"instances":[{"attributes":{"id":%q}}]}`,
			i, filler(2000),
		)
	}
	state := []byte(`{"version":4,"serial":1,"lineage":"l","resources":[` + strings.Join(resources, ",") + "]}")
	ctx := context.Background()
	hcp := must(tfe.NewClient(&tfe.Config{Address: s.client.URL, Token: s.client.Token}))
	ws := must(hcp.Workspaces.Create(ctx, protocol.DefaultOrganization, tfe.WorkspaceCreateOptions{Name: new("w")}))
	return func() {
		announced := tfe.StateVersionCreateOptions{Serial: new(int64(1)), MD5: new(fmt.Sprintf("%x", md5.Sum(state)))}
		must(hcp.StateVersions.Upload(ctx, ws.ID, tfe.StateVersionUploadOptions{
			StateVersionCreateOptions: announced,
			RawState:                  state,
		}))
		user.furrow("state", "pull", "w")
	}
}
