package web_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/dispatch"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/workspaces"
)

const (
	org = protocol.DefaultOrganization
	app = "/app/" + org
)

func declared(name string, labels map[string]string, upstreams ...string) protocol.Workspace {
	header := protocol.Header{
		APIVersion: protocol.APIVersion,
		Kind:       protocol.KindWorkspace,
		Metadata:   protocol.Metadata{Name: name, Labels: labels},
	}
	return protocol.Workspace{Header: header, Spec: workspace.Spec{Module: "# " + name, DependsOn: upstreams}}
}

func (s *site) declare(documents ...protocol.Workspace) {
	s.t.Helper()
	_, err := s.Documents.Apply(s.t.Context(), s.admin, org, protocol.ApplyRequest{
		Documents: protocol.Documents{Workspaces: documents},
	})
	must(s.t, err)
	_, err = s.Lifecycle.ReconcileDue(s.t.Context())
	must(s.t, err)
}

// granted signs in a new user, whose team has a level on one workspace.
func (s *site) granted(level access.Level, name string) *guest {
	s.t.Helper()
	user := "may-" + string(level)
	s.addUser(user, "")
	s.addTeam(user)
	client := s.client(s.token)
	_, err := client.ChangeMembers(s.t.Context(), user, protocol.MembersChange{Add: []string{user}})
	must(s.t, err)
	_, err = client.SetGrant(s.t.Context(), protocol.GrantRequest{Team: user, Level: level, Workspace: name})
	must(s.t, err)
	return s.as(user)
}

// job is one that the test has claimed and started, as a worker would.
type job struct {
	site  *site
	lease dispatch.Lease
	// page is the address of its run.
	page string
}

func (s *site) take() job {
	s.t.Helper()
	worker, err := s.Tokens.Authenticate(s.t.Context(), s.Tokens.LocalWorkerToken())
	must(s.t, err)
	claimed, err := s.Dispatch.Claim(
		s.t.Context(), worker, protocol.ClaimRequest{Protocol: protocol.WorkerProtocol, Worker: "w1"},
	)
	must(s.t, err)
	if claimed == nil {
		s.t.Fatal("there is no job")
	}
	j := job{
		s, dispatch.Lease{Caller: worker, JobID: claimed.ID, Secret: claimed.Lease},
		app + "/" + claimed.Run.WorkspaceName + "/runs/" + claimed.Run.RunID,
	}
	must(s.t, s.Dispatch.Start(s.t.Context(), j.lease))
	return j
}

func (j job) finish(result run.Result) job {
	j.site.t.Helper()
	must(j.site.t, j.site.Dispatch.Finish(j.site.t.Context(), j.lease, result))
	return j
}

// plans ends a plan that adds x.a, and destroys as many as it is told.
func (j job) plans(destroy int) job {
	j.site.t.Helper()
	plan := run.Plan{
		HasChanges: true,
		Counts:     run.Counts{Add: 1, Destroy: destroy},
		Changes:    []run.Change{{Address: "x.a", Action: run.Create}},
	}
	return j.finish(run.Result{Outcome: run.Succeeded, Plan: &plan})
}

// applies ends an apply, in whose state x.a has a size, and a password that an output gives too.
func (j job) applies(serial int, engineVersion string) {
	j.site.t.Helper()
	password, _ := json.Marshal(fmt.Sprint("hunter-", serial))
	must(j.site.t, j.site.Dispatch.Upload(j.site.t.Context(), j.lease, protocol.State, bytes.NewReader(fmt.Appendf(nil,
		`{"version": 4, "terraform_version": %q, "serial": %d, "lineage": "l",
		"outputs": {"pw": {"value": %s, "type": "string", "sensitive": true}},
		"resources": [{"mode": "managed", "type": "x", "name": "a",
		"instances": [{"attributes": {"size": "size-%[2]d", "password": %[3]s}}]}]}`,
		engineVersion, serial, password))))
	j.finish(run.Result{Outcome: run.Succeeded})
}

// page requires that a page is served, with each text.
func (g *guest) page(address string, texts ...string) reply {
	g.site.t.Helper()
	return g.get(address).is(http.StatusOK, texts...)
}

// uploaded makes a workspace with an uploaded configuration, and returns a function that starts a run of it.
func (s *site) uploaded(name string) (start func() (runID string)) {
	s.t.Helper()
	ctx, ref := s.t.Context(), authz.Ref{Org: org, Name: name}
	_, err := s.Workspaces.CreateWorkspace(ctx, s.admin, org, name, workspaces.SettingsChange{})
	must(s.t, err)
	cv, err := s.Runs.CreateConfigVersion(ctx, s.admin, ref, run.ConfigVersion{})
	must(s.t, err)
	var packed bytes.Buffer
	must(s.t, archive.PackFiles(&packed, map[string][]byte{"main.tf": nil}))
	must(s.t, s.Runs.UploadConfig(ctx, s.admin, cv.ID, bytes.NewReader(packed.Bytes())))
	return func() string {
		created, err := s.Runs.CreateRun(ctx, s.admin, ref, lifecycle.RunRequest{ConfigVersionID: cv.ID})
		must(s.t, err)
		return created.ID
	}
}
