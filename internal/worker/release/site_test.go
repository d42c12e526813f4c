package release

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
)

func TestBuiltInKeys(t *testing.T) {
	for binary, want := range map[engine.Binary]string{
		engine.Terraform: "C874011F0AB405110D02105534365D9472D7468F",
		engine.Tofu:      "E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80",
	} {
		keys, err := Config{}.trustedKeys(binary)
		if err != nil || len(keys) != 1 || fmt.Sprintf("%X", keys[0].PrimaryKey.Fingerprint) != want {
			t.Fatalf("%s: got %v, %v", binary, keys, err)
		}
		if _, ok := keys[0].SigningKey(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)); !ok {
			t.Errorf("the key for %s expires before 2030", binary)
		}
	}
}

func TestSiteLayouts(t *testing.T) {
	for _, c := range []struct {
		config      Config
		binary      engine.Binary
		index, file string
	}{
		{
			Config{}, engine.Tofu, "https://get.opentofu.org/tofu/api.json",
			"https://github.com/opentofu/opentofu/releases/download/v1.9.0/f",
		},
		{
			Config{}, engine.Terraform, "https://releases.hashicorp.com/terraform/index.json",
			"https://releases.hashicorp.com/terraform/1.9.0/f",
		},
		{Config{TofuMirror: "http://m/t/"}, engine.Tofu, "http://m/t/api.json", "http://m/t/v1.9.0/f"},
		{
			Config{TerraformMirror: "http://m/h"}, engine.Terraform, "http://m/h/terraform/index.json",
			"http://m/h/terraform/1.9.0/f",
		},
		{
			Config{TerraformMirror: "http://m/terraform/"}, engine.Terraform, "http://m/terraform/index.json",
			"http://m/terraform/1.9.0/f",
		},
	} {
		s, err := c.config.site(c.binary)
		if err != nil || s.index.String() != c.index || s.file("1.9.0", "f").String() != c.file {
			t.Errorf("%+v: got %+v, %v", c, s, err)
		}
	}
	for _, c := range []Config{{TofuMirror: "mirror.example"}, {TerraformMirror: "ftp://m"}, {KeyFile: "absent.asc"}} {
		if err := c.Validate(); !fault.Is(err, fault.Invalid) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

var indexes = map[engine.Binary]string{
	engine.Tofu: `{"versions": [{"id": "1.9.0", "files": ["tofu_1.9.0_OS_ARCH.tar.gz"]},
		{"id": "1.8.0", "files": ["tofu_1.8.0_plan9_mips.tar.gz"]}, {"id": "../../1.7.0"}]}`,
	engine.Terraform: `{"versions": {"1.9.0": {"builds": [{"os": "OS", "arch": "ARCH"}]},
		"1.8.0": {"builds": [{"os": "plan9", "arch": "mips"}]}, "../../1.7.0": {}}}`,
}

func TestIndexListsOnlyWhatRunsHere(t *testing.T) {
	here := strings.NewReplacer("OS", runtime.GOOS, "ARCH", runtime.GOARCH)
	for binary, text := range indexes {
		if got, err := (site{binary: binary}).parseIndex([]byte(here.Replace(text))); !slices.Equal(got, []string{"1.9.0"}) {
			t.Errorf("%s: got %v, %v", binary, got, err)
		}
		for _, other := range []string{"<html>", "{}"} {
			if _, err := (site{binary: binary}).parseIndex([]byte(other)); err == nil {
				t.Errorf("%s: %s passed for an index", binary, other)
			}
		}
	}
}

func TestGetGivesUp(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "0123456789")
		if r.URL.Path == "/stall" {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	base, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	if err := get(
		t.Context(), base.JoinPath("stall"), io.Discard, 100, 50*time.Millisecond,
	); !strings.Contains(fmt.Sprint(err), "no answer") {
		t.Errorf("stalled: got %v", err)
	}
	if err := get(
		t.Context(), base, io.Discard, 9, time.Minute,
	); !strings.Contains(fmt.Sprint(err), "larger than 9 bytes") {
		t.Errorf("oversized: got %v", err)
	}
}

func FuzzSiteFiles(f *testing.F) {
	for _, text := range indexes {
		f.Add(text)
	}
	f.Add(strings.Repeat("ab", 32) + "  a.zip\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, binary := range binaries {
			versions, _ := site{binary: binary}.parseIndex([]byte(text))
			if strings.ContainsAny(strings.Join(versions, ""), `/\?#%`) {
				t.Fatalf("unsafe in a path: %q", versions)
			}
		}
		if sum, ok := findChecksum(text, "a.zip"); ok && !strings.Contains(strings.ToLower(text), fmt.Sprintf("%064x", sum)) {
			t.Fatalf("invented the checksum %x", sum)
		}
	})
}
