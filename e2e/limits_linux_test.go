package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"
	"golang.org/x/sys/unix"

	"furrow/internal/archive"
	"furrow/internal/core/variable"
	"furrow/internal/manifest/node"
	"furrow/internal/server/httpx"
)

// What a refusal may cost. Past either cap, the kernel ends the process.
const (
	cappedBytes      = 768 << 20
	cappedCPUSeconds = 20
)

func TestDocumentsPastALimitAreRefusedUnderACap(t *testing.T) {
	t.Parallel()
	vars := func(text string) string { return doc("Workspace", "w", "\n  vars:\n"+text) }
	bomb := "    a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("    a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	const nearlyAll = node.MaxSize - 1000
	sh := newShell(t)
	capped := fmt.Sprintf(`ulimit -d %d && ulimit -t %d && exec furrow validate -f "$0"`,
		cappedBytes>>10, cappedCPUSeconds)
	for name, c := range map[string]struct{ text, says string }{
		"deep.json":    {strings.Repeat("[", nearlyAll), "limit of 100"},
		"deep.yaml":    {vars("    a: " + strings.Repeat("[", nearlyAll)), "limit of 100"},
		"nested.yaml":  {strings.Repeat("- ", 100_000), "limit of 100"},
		"aliases.yaml": {vars(bomb), "limit of 500000 values"},
		"text.yaml": {
			vars("    a: &a " + strings.Repeat("x", 1<<20) + "\n    b: [" + strings.Repeat("*a,", 100_000) + "]"),
			"or 32 MiB",
		},
		"dense.yaml":  {vars("    a: [" + strings.Repeat("a,", nearlyAll/2) + "]"), "limit of 1000000 commas"},
		"tokens.yaml": {inlineDoc("w", strings.Repeat("(", nearlyAll)), "limit of 1000000 words"},
		"dense.json":  {"[" + strings.Repeat("1,", nearlyAll/2) + "1]", "limit of 500000 values"},
		"errors.json": {
			`{"` + strings.Repeat("k", 1<<20) + `": {` + strings.Repeat(`"a": 1,`, 20_000) + `"a": 1}}`,
			"duplicate key",
		},
		"backend.yaml": {
			doc("Profile", "p", "{backend: {raw: 'a = __FURROW_STATE_KEY__\n\nb = "+strings.Repeat("(", 900_000)+"'}}"),
			"limit of 2000",
		},
		"module.yaml": {inlineDoc("w", "a = "+strings.Repeat("(", 100_000)), "2000"},
	} {
		sh.write(files{name: c.text}).run("sh", "-c", capped, name).exits(1).says(name, c.says)
	}
	sh.run("sh", "-c", "yes | ("+capped+")", "-").exits(1).says("limit of 8 MiB")
}

// packHeaders returns an archive that announces files, and ends before the content of the last.
func packHeaders(t *testing.T, count int, size int64) string {
	t.Helper()
	var packed bytes.Buffer
	stream, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	must(t, err)
	entries := tar.NewWriter(stream)
	for i := range count {
		must(t, entries.WriteHeader(&tar.Header{Name: fmt.Sprint(i), Mode: 0o644, Size: size}))
	}
	must(t, stream.Close())
	return packed.String()
}

func TestRequestsPastALimitAreRefusedUnderACap(t *testing.T) {
	t.Parallel()
	const maxUpload = 16 << 20
	s := newServer(t, "--workers=0", "--max-upload=16MiB")
	for resource, most := range map[int]uint64{unix.RLIMIT_DATA: cappedBytes, unix.RLIMIT_CPU: cappedCPUSeconds} {
		must(t, unix.Prlimit(s.process.cmd.Process.Pid, resource, &unix.Rlimit{Cur: most, Max: most}, nil))
	}
	ws := s.newHCPWorkspace()
	config := s.newConfigVersion(ws).UploadURL
	state, err := s.hcp().StateVersions.Create(t.Context(), ws.ID, tfe.StateVersionCreateOptions{
		Serial: new(int64(1)),
		MD5:    new(strings.Repeat("0", 32)),
	})
	must(t, err)
	large := strings.Repeat(" ", httpx.MaxDocument+1)
	for _, c := range []struct{ method, url, body, says string }{
		{http.MethodPut, config, large[:maxUpload+1], "limit of 16 MiB"},
		{http.MethodPut, config, packHeaders(t, 1, archive.DefaultLimits.Unpacked+1), "limit of 2 GiB"},
		{http.MethodPut, config, packHeaders(t, archive.DefaultLimits.Entries+1, 0), "limit of 200000"},
		{http.MethodPut, state.UploadURL, large, "limit of 16 MiB"},
		{http.MethodPost, "/api/v2/runs", large, "limit of 32 MiB"},
	} {
		s.rawRequest(s.client.Token, c.method, c.url, c.body).is(t, c.says, http.StatusRequestEntityTooLarge, c.says)
	}
	for says, v := range map[string]tfe.Variable{
		"limit is 4194304":       {Value: large[:variable.MaxValue+1]},
		"limit of 1000000 words": {Value: strings.Repeat("[", variable.MaxValue), HCL: true},
		"1000 deep":              {Value: strings.Repeat("[", 100_000), HCL: true},
	} {
		v.Key, v.Category = "v", tfe.CategoryTerraform
		_, err := s.addHCPVariable(v)
		refusedWith(t, "a variable", err, says)
	}
	s.ok("furrow", "get", "workspace", "app")
}
