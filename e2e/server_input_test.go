package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"furrow/internal/protocol"
)

// newHCPWorkspace makes the workspace "app" through the HCP API.
func (s *server) newHCPWorkspace() *tfe.Workspace {
	s.t.Helper()
	ws, err := s.hcp().Workspaces.Create(
		s.t.Context(), protocol.DefaultOrganization, tfe.WorkspaceCreateOptions{Name: new("app")},
	)
	must(s.t, err)
	return ws
}

func (s *server) newConfigVersion(ws *tfe.Workspace) *tfe.ConfigurationVersion {
	s.t.Helper()
	cv, err := s.hcp().ConfigurationVersions.Create(
		s.t.Context(), ws.ID, tfe.ConfigurationVersionCreateOptions{AutoQueueRuns: new(false)},
	)
	must(s.t, err)
	return cv
}

// tarEntry is a file, or a symbolic link if it has a target.
type tarEntry struct{ name, content, target string }

func packEntries(t *testing.T, entries ...tarEntry) string {
	t.Helper()
	var packed bytes.Buffer
	stream := gzip.NewWriter(&packed)
	archive := tar.NewWriter(stream)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Mode: 0o644, Size: int64(len(e.content)), Linkname: e.target}
		if e.target != "" {
			header.Typeflag = tar.TypeSymlink
		}
		must(t, archive.WriteHeader(header))
		_, err := archive.Write([]byte(e.content))
		must(t, err)
	}
	must(t, archive.Close())
	must(t, stream.Close())
	return packed.String()
}

func TestServerRefusesBadArchives(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--max-upload=64KiB", "--workers=0")
	ws, client := s.newHCPWorkspace(), s.hcp()
	cv, good := s.newConfigVersion(ws), packEntries(t, tarEntry{name: "main.tf", content: "# Nothing."})
	noise := make([]byte, 65<<10)
	rand.Read(noise)
	for _, bad := range []struct{ archive, says string }{
		{"", "corrupt"},
		{"not an archive", "corrupt"},
		{good[:len(good)-6], "corrupt"},
		{packEntries(t, tarEntry{name: "noise", content: string(noise)}), "limit of 64 KiB"},
		{packEntries(t, tarEntry{name: "a/../../out.tf"}), "a/../../out.tf"},
		{packEntries(t, tarEntry{name: s.path("absolute.tf")}), "absolute.tf"},
		{packEntries(t, tarEntry{name: "upward", target: "../beside"}), "upward"},
		{packEntries(t, tarEntry{name: "rooted", target: s.dir}), "rooted"},
		{packEntries(t, tarEntry{name: "here", target: "."}, tarEntry{name: "chained", target: "here/.."}), "chained"},
	} {
		status := http.StatusUnprocessableEntity
		if len(bad.archive) > len(noise) {
			status = http.StatusRequestEntityTooLarge
		}
		s.rawRequest("", http.MethodPut, cv.UploadURL, bad.archive).is(t, "the upload", status, bad.says)
	}
	_, err := client.Runs.Create(t.Context(), tfe.RunCreateOptions{Workspace: ws, ConfigurationVersion: cv})
	refusedWith(t, "a run", err, "has not been uploaded")
	equal(t, "the number of runs", len(s.runs("app")), 0)
	must(t, client.ConfigurationVersions.UploadTarGzip(t.Context(), cv.UploadURL, strings.NewReader(good)))
}

func TestServerRefusesBadStates(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--workers=0", "--max-upload=64KiB")
	ws, client := s.newHCPWorkspace(), s.hcp()
	file := func(serial int64, lineage string) string {
		return fmt.Sprintf(`{"version": 4, "serial": %d, "lineage": %q}`, serial, lineage)
	}
	sum := func(text string) string { return fmt.Sprintf("%x", md5.Sum([]byte(text))) }
	type upload struct {
		serial                 int64
		lineage, md5, contents string
	}
	options := func(u upload) tfe.StateVersionCreateOptions {
		return tfe.StateVersionCreateOptions{Serial: &u.serial, Lineage: &u.lineage, MD5: &u.md5}
	}
	inline := func(u upload) error {
		opts := options(u)
		opts.State = new(base64.StdEncoding.EncodeToString([]byte(u.contents)))
		_, err := client.StateVersions.Create(t.Context(), ws.ID, opts)
		return err
	}
	inTwoSteps := func(u upload) error {
		announced, err := client.StateVersions.Create(t.Context(), ws.ID, options(u))
		if err != nil {
			return err
		}
		if answer := s.rawRequest("", http.MethodPut, announced.UploadURL, u.contents); answer.status != http.StatusOK {
			return fmt.Errorf("%d: %s", answer.status, answer.body)
		}
		return nil
	}
	current := file(5, "ours")
	must(t, inTwoSteps(upload{5, "ours", sum(current), current}))

	big := file(6, "ours") + strings.Repeat(" ", 64<<10)
	for says, bad := range map[string]upload{
		"already at serial 5":            {4, "ours", sum(file(4, "ours")), file(4, "ours")},
		"has serial 5, but":              {5, "ours", sum(current + " "), current + " "},
		"describes other infrastructure": {6, "theirs", sum(file(6, "theirs")), file(6, "theirs")},
		"but 6 was announced":            {6, "ours", sum(file(4, "ours")), file(4, "ours")},
		"was announced":                  {6, "ours", sum(file(6, "theirs")), file(6, "theirs")},
		"announced md5":                  {6, "ours", sum("other"), file(6, "ours")},
		"not a state file":               {6, "ours", sum("{"), "{"},
		"limit of 64 KiB":                {6, "ours", sum(big), big},
	} {
		refusedWith(t, "an inline state", inline(bad), says)
		refusedWith(t, "a state in two steps", inTwoSteps(bad), says)
	}
	equal(t, "the state", strings.TrimSpace(s.ok("furrow", "state", "pull", "app").stdout.String()), current)
	versions, err := s.client.StateVersions(t.Context(), "app")
	must(t, err)
	equal(t, "the number of versions", len(versions), 1)
}

func TestServerRefusesBadRequests(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--workers=0")
	ws, client := s.newHCPWorkspace(), s.hcp()
	cv := s.newConfigVersion(ws)
	must(
		t,
		client.ConfigurationVersions.UploadTarGzip(
			t.Context(), cv.UploadURL, strings.NewReader(packEntries(t, tarEntry{name: "main.tf"})),
		),
	)

	for says, options := range map[string]tfe.RunCreateOptions{
		`option "terraform-version"`:   {TerraformVersion: new("1.2.3"), PlanOnly: new(true)},
		`option "invoke-action-addrs"`: {InvokeActionAddrs: []string{"action.a.b"}},
		"line 1":                       {Variables: []*tfe.RunVariable{{Key: "v", Value: "[1,"}}},
		"refresh":                      {RefreshOnly: new(true), Refresh: new(false)},
	} {
		options.Workspace = ws
		_, err := client.Runs.Create(t.Context(), options)
		refusedWith(t, "a run", err, says)
	}
	for says, bad := range map[string]tfe.Variable{
		"line 2":                    {Key: "v", Value: "{\n  a = = 1\n}", HCL: true, Category: tfe.CategoryTerraform},
		"not a valid variable name": {Key: "a b", Category: tfe.CategoryTerraform},
		"cannot be overridden":      {Key: "TF_WORKSPACE", Value: "other", Category: tfe.CategoryEnv},
		"use terraform or env":      {Key: "v", Category: "policy-set"},
	} {
		_, err := s.addHCPVariable(bad)
		refusedWith(t, "a variable", err, says)
	}
	_, err := client.Workspaces.UpdateByID(t.Context(), ws.ID, tfe.WorkspaceUpdateOptions{
		WorkingDirectory: new("../beside"),
		Description:      new("changed"),
	})
	refusedWith(t, "a working directory", err, "../beside")

	ofWorkspace := fmt.Sprintf(`"relationships": {"workspace": {"data": {"type": "workspaces", "id": %q}}}`, ws.ID)
	for attributes, says := range map[string]string{
		`{"exclude-addrs": ["a.b"]}`:                               "exclude-addrs",
		`{"is-destroy": "yes"}`:                                    "is-destroy cannot be a JSON string",
		`{"target-addrs": [""]}`:                                   "address",
		`{"variables": [{"key": "v", "value": "1", "hcl": true}]}`: "hcl",
	} {
		body := `{"data": {"attributes": ` + attributes + `, ` + ofWorkspace + `}}`
		s.rawRequest(
			s.client.Token, http.MethodPost, "/api/v2/runs", body,
		).is(t, attributes, http.StatusUnprocessableEntity, says)
	}
	below := "/api/v2/workspaces/" + ws.ID
	for _, path := range []string{
		"/api/v2/runs", "/api/v2/organizations/default/workspaces", below + "/vars", below + "/state-versions",
		below + "/configuration-versions",
	} {
		for _, body := range []string{
			"", "{", "[]", "{}", `{"data": null}`, `{"data": []}`, `{"data": {"attributes": 1}}`, `{"data": {}} x`,
		} {
			s.rawRequest(s.client.Token, http.MethodPost, path, body).is(
				t, path+" with "+body, http.StatusUnprocessableEntity, `{"errors":[`, "JSON:API",
			)
		}
	}

	equal(t, "the number of runs", len(s.runs("app")), 0)
	equal(t, "the description", s.hcpWorkspace("app").Description, "")
	variables, err := s.client.Variables(t.Context(), "app")
	must(t, err)
	equal(t, "the number of variables", len(variables), 0)
}

func TestServerReportsInvalidConfiguration(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	ws, client := s.newHCPWorkspace(), s.hcp()
	s.write(files{"broken.tf": "\nresource \"terraform_data\" \"a\" {\n  input = = 1\n}\n"})
	cv, err := client.ConfigurationVersions.Create(t.Context(), ws.ID, tfe.ConfigurationVersionCreateOptions{})
	must(t, err)
	must(t, client.ConfigurationVersions.Upload(t.Context(), cv.UploadURL, s.dir))
	status := s.await("app", "done", func(st *protocol.WorkspaceStatus) bool { return st.Run != nil && st.Run.Done })
	equal(t, "the run's status", status.Run.Status, "errored")
	equal(t, "the state's serial", status.State.Serial, 0)
	equal(t, "the lock's holder", status.LockedBy, "")
	s.ok("furrow", "logs", "app").says("broken.tf", "3", "Invalid expression")
}
