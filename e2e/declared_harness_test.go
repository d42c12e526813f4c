package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// echoModule keeps its variable v in a resource, and gives it back as the output o.
const echoModule = `variable "v" {}
resource "terraform_data" "a" { input = var.v }
output "o" { value = terraform_data.a.output }
`

// inlineSpec returns the spec of an inline module, with more fields in YAML's flow style.
func inlineSpec(module string, fields ...string) string {
	return "{" + strings.Join(append([]string{"module: " + quote(module)}, fields...), ", ") + "}"
}

func inlineDoc(name, module string, fields ...string) string {
	return doc("Workspace", name, inlineSpec(module, fields...))
}

func sourceDoc(name, source string, fields ...string) string {
	return doc("Workspace", name, "{"+strings.Join(append([]string{"source: " + quote(source)}, fields...), ", ")+"}")
}

// fedBy is the field that sets v to an upstream's output o.
func fedBy(upstream string) string {
	return "varsFrom: {v: {workspace: " + upstream + ", output: o}}"
}

// settle applies documents whose workspaces must all become Ready.
func (s *server) settle(documents ...string) *process {
	s.t.Helper()
	return s.apply(strings.Join(documents, ""), "--wait").exits(0)
}

// declaredStatus returns the status of a workspace that must exist.
func (s *server) declaredStatus(name string) *protocol.WorkspaceStatus {
	s.t.Helper()
	return s.declaredDocument(name).Status
}

func (s *server) declaredDocument(name string) protocol.Workspace {
	s.t.Helper()
	ws, err := protocol.Get[protocol.Workspace](s.t.Context(), s.client, protocol.KindWorkspace, name)
	must(s.t, err)
	return ws
}

// publishes requires that a workspace's output o is this JSON.
func (s *server) publishes(name, want string) {
	s.t.Helper()
	equal(s.t, "the output of "+name, string(s.declaredStatus(name).Outputs["o"]), want)
}

// awaitPublished waits until a workspace is Ready with this JSON as its output o.
func (s *server) awaitPublished(name, want string) *protocol.WorkspaceStatus {
	s.t.Helper()
	return s.await(name, "Ready with "+want, func(st *protocol.WorkspaceStatus) bool {
		return st.Phase == workspace.Ready && !st.Busy && string(st.Outputs["o"]) == want
	})
}

// awaitCause waits until a workspace's status has the reason.
func (s *server) awaitCause(name, reason string) *protocol.WorkspaceStatus {
	s.t.Helper()
	return s.await(name, reason, func(st *protocol.WorkspaceStatus) bool { return string(st.Reason) == reason })
}

// hasRun requires that each workspace has had this many runs.
func (s *server) hasRun(times int, names ...string) {
	s.t.Helper()
	for _, name := range names {
		equal(s.t, "the number of runs of "+name, len(s.runs(name)), times)
	}
}

// workspaceNames lists the workspaces that exist, with spaces between.
func (s *server) workspaceNames() string {
	s.t.Helper()
	all, err := protocol.List[protocol.Workspace](s.t.Context(), s.client, protocol.KindWorkspace, nil)
	must(s.t, err)
	var names []string
	for _, ws := range all {
		names = append(names, ws.Metadata.Name)
	}
	return strings.Join(names, " ")
}

// ledger is a directory that stands for the real world: modules record there what they did.
type ledger struct{ shell }

// newLedgerServer starts a server whose runs may write to the ledger.
func newLedgerServer(t *testing.T, settings ...string) (*server, ledger) {
	world := ledger{shell{t: t, dir: t.TempDir()}}
	return newServer(t, append(settings, "FURROW_SANDBOX_ALLOW="+world.dir)...), world
}

// module is like echoModule, but records +NAME=V when it creates and -NAME=V when it destroys.
// Either fails while the file NAME.broken exists, and waits while NAME.held does, after it has made NAME.waits.
func (l ledger) module(name string) string {
	return fmt.Sprintf(`variable "v" {}
resource "terraform_data" "a" {
  input            = var.v
  triggers_replace = var.v
  provisioner "local-exec" {
    command = "%[1]s echo +%[2]s=${self.input} >> entries"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "%[1]s echo -%[2]s=${self.input} >> entries"
  }
}
output "o" { value = terraform_data.a.output }
`, fmt.Sprintf(
		"cd '%s'; while [ -e %[2]s.held ]; do echo yes > %[2]s.waits; sleep 0.1; done; test ! -e %[2]s.broken &&", l.dir,
		name,
	), name)
}

// doc declares a workspace with the ledger's module.
func (l ledger) doc(name string, fields ...string) string {
	return inlineDoc(name, l.module(name), fields...)
}

func (l ledger) set(flags ...string) {
	for _, flag := range flags {
		l.write(files{flag: ""})
	}
}

func (l ledger) clear(flags ...string) {
	l.t.Helper()
	for _, flag := range flags {
		must(l.t, os.Remove(l.path(flag)))
	}
}

// awaitHeld waits until the provisioners of all these workspaces are waiting.
func (l ledger) awaitHeld(names ...string) {
	l.t.Helper()
	for _, name := range names {
		eventually(l.t, "the provisioner of "+name, func() bool { return l.read(name+".waits") != "" })
	}
}

// records requires exactly these entries since the last look.
func (l ledger) records(want string) {
	l.t.Helper()
	equal(l.t, "what was done", flat(l.read("entries")), want)
	l.write(files{"entries": ""})
}
