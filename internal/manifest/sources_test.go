package manifest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/archive"
)

func local(name, source string) string {
	return native("Workspace", name) + "spec:\n  source: " + source + "\n"
}

// wantUpload checks the first workspace's subdirectory, and the files and links in its archive.
func wantUpload(t *testing.T, b *Bundle, subdir, want string) {
	t.Helper()
	upload := b.Documents.Workspaces[0].Spec.Upload
	data := b.Archives[upload.Digest]
	if upload.Subdir != subdir || archive.Digest(data) != upload.Digest {
		t.Fatalf("upload = %+v, want subdir %q and the digest of an archive", upload, subdir)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for r := tar.NewReader(unzipped); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		if h.Typeflag != tar.TypeDir {
			names = append(names, h.Name)
		}
	}
	if got := strings.Join(names, " "); got != want {
		t.Errorf("packed %s\nwant   %s", got, want)
	}
}

func TestLocalSources(t *testing.T) {
	calls := func(source string) string { return `module "m" { source = "` + source + `" }` }
	for name, c := range map[string]struct {
		tree         files
		subdir, want string
	}{
		"what is local is left out": {files{
			"w.yaml":                        local("w", "./app"),
			"app/main.tf":                   "",
			"app/.terraform.lock.hcl":       "",
			"app/stale":                     "-> nowhere",
			"app/data.yaml":                 "{{ broken",
			"app/.git/HEAD":                 "",
			"app/.terraform/modules/m.json": "",
			"app/terraform.tfstate":         "",
			"app/terraform.tfstate.backup":  "",
			"app/terraform.tfstate.d/x/y":   "",
		}, "", ".terraform.lock.hcl data.yaml main.tf stale"},
		"terraformignore": {files{
			"w.yaml":               local("w", "./app"),
			"app/main.tf":          "",
			"app/.terraformignore": "\ufeff# logs\r\n*.log\r\n  \r\n/top\r\nbuild/\r\n!build/keep\r\nv?.txt\r\n",
			"app/a.log":            "",
			"app/sub/b.log":        "",
			"app/top":              "",
			"app/sub/top":          "",
			"app/build/x/y":        "",
			"app/build/keep":       "",
			"app/sub/build":        "",
			"app/v1.txt":           "",
		}, "", ".terraformignore build/keep main.tf sub/build sub/top"},
		"subdirectory": {
			files{"w.yaml": local("w", "./repo//app"), "repo/app/main.tf": "", "repo/app/v.tf": "-> ../v.tf", "repo/v.tf": ""},
			"app", "app/main.tf app/v.tf v.tf",
		},
		"called modules": {files{
			"envs/w.yaml":         local("w", "./app"),
			"envs/app/main.tf":    calls("../../lib/base"),
			"envs/other/main.tf":  "",
			"secret.txt":          "",
			"lib/base/main.tf":    calls("../deep"),
			"lib/base/zones.json": "[1]",
			"lib/deep/main.tf":    "",
			"lib/unused/main.tf":  "",
		}, "envs/app", "envs/app/main.tf lib/base/main.tf lib/base/zones.json lib/deep/main.tf"},
		"either engine's modules": {files{
			"w.yaml":     local("w", "./app"),
			"app/m.tf":   calls("../a"),
			"app/m.tofu": calls("../b"),
			"a/main.tf":  "",
			"b/main.tf":  "",
		}, "app", "a/main.tf app/m.tf app/m.tofu b/main.tf"},
		"module behind a link": {files{
			"w.yaml":         local("w", "./app"),
			"app/main.tf":    calls("../base"),
			"base":           "-> lib/v2",
			"lib/v2/main.tf": "",
			"other":          "-> app",
		}, "app", "app/main.tf base lib/v2/main.tf"},
		"documents beside the module": {files{
			"w.yaml":      local("w", "."),
			"s.yaml":      native("Secret", "s"),
			"main.tf":     "",
			"values.yaml": "replicas: 1",
			"chart.yaml":  "{{ broken",
		}, "", "chart.yaml main.tf values.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			enter(t, c.tree)
			wantUpload(t, load(t, "."), c.subdir, c.want)
		})
	}
}

func TestDigestFollowsOnlyTheModule(t *testing.T) {
	enter(t, files{"w.yaml": local("a", ".") + "---\n" + local("b", ".//sub"), "main.tf": "", "sub/main.tf": ""})
	digest := func() string {
		b := load(t, ".")
		if len(b.Archives) != 1 {
			t.Fatalf("%d archives, want one for both workspaces", len(b.Archives))
		}
		return b.Documents.Workspaces[0].Spec.Upload.Digest
	}
	first := digest()
	write(t, files{"w.yaml": local("a", ".") + "  vars: {n: 1}\n", "terraform.tfstate": "{}"})
	if digest() != first {
		t.Error("editing a document changed the source")
	}
	write(t, files{"main.tf": "# edited"})
	if digest() == first {
		t.Error("editing the module did not change the source")
	}
}

func TestSourceRefusals(t *testing.T) {
	for want, tree := range map[string]files{
		`w.yaml:5: spec.source: ./app: "out" is a link that leads outside`: {"app/main.tf": "", "app/out": "-> ../w.yaml"},
		`w.yaml:5: spec.source: ./app: entry "out" is a link to "../gone"`: {"app/main.tf": "", "app/out": "-> ../gone"},
		`w.yaml:5: spec.source: ./app: "app/v.tf" is a link that leads outs`: {
			"app/main.tf": `module "m" { source = "../b" }`,
			"b/main.tf":   "",
			"app/v.tf":    "-> ../v.tf",
			"v.tf":        "",
		},
		`w.yaml:5: spec.source: ./app holds no .tf or .tofu file`: {
			"app/readme":         "",
			"app/.hidden.tf":     "",
			"app/dir.tf/main.tf": "",
		},
		`w.yaml:5: spec.source: ./app: .terraformignore:2: the pattern is`: {
			"app/main.tf":          "",
			"app/.terraformignore": "a\n[b\n",
		},
	} {
		tree["w.yaml"] = local("w", "./app")
		enter(t, tree)
		wantLines(t, refusal(t, "w.yaml"), want)
	}
}

func TestDocumentsInsideModules(t *testing.T) {
	enter(t, files{"w.yaml": local("w", "./app"), "app/main.tf": "", "app/example.yaml": native("Workspace", "example")})
	wantLines(t, load(t, ".").Skipped, "app/example.yaml:1: not read, because the file belongs to a module")
	if n := len(load(t, ".", "app/example.yaml").Documents.Workspaces); n != 2 {
		t.Errorf("%d workspaces, want the named file's too", n)
	}

	enter(t, files{"w.yaml": local("w", "."), "main.tf": "", "broken.yaml": native("Secret", "s") + "\tspec:"})
	wantLines(t, refusal(t, "."), "broken.yaml:4: invalid YAML")
}

func TestStandardInput(t *testing.T) {
	enter(t, files{"app/main.tf": ""})
	kept := local("kept", "./elsewhere") + "  upload: {digest: 'sha256:00'}\n"
	b, err := Load([]string{"-"}, Options{
		Stdin: strings.NewReader(local("w", "./app") + "  upload: {digest: old}\n---\n" + kept),
	})
	if err != nil {
		t.Fatal(err)
	}
	wantUpload(t, b, "", "main.tf")
	wantJSON(t, b.Documents.Workspaces[1].Spec.Upload, `{"digest":"sha256:00"}`)
	wantLines(t, b.Warnings, "<stdin>:12: spec.source: ./elsewhere is not here, so the copy on the server is kept")
}

func TestDirectoryIsNotTakenForARegistryModule(t *testing.T) {
	enter(t, files{"w.yaml": local("w", "infra/envs/prod"), "infra/envs/prod/main.tf": ""})
	wantLines(t, refusal(t, "w.yaml"), "w.yaml:5: spec.source: infra/envs/prod is a directory here")
}

func TestLocalArchiveIsUploaded(t *testing.T) {
	var packed bytes.Buffer
	if err := archive.PackFiles(&packed, map[string][]byte{"v1/app/main.tf": nil}); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "m.tgz"), packed.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	wantUpload(t, loadText(t, local("w", "file://"+dir+"/m.tgz//*/app")), "*/app", "v1/app/main.tf")
}
