package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"testing"

	"furrow/internal/core/fault"
	merkle "furrow/internal/core/tree"
)

// committed writes files into a directory "repo", enters that, and returns its tree.
func committed(t *testing.T, written files) merkle.Tree {
	t.Helper()
	inRepo := files{"outside.yaml": local("outside", "./module"), "module/main.tf": ""}
	for name, text := range written {
		inRepo["repo/"+name] = text
	}
	enter(t, inRepo)
	t.Chdir("repo")
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	built, err := merkle.Build(os.DirFS(dir), nil)
	if err != nil {
		t.Fatal(err)
	}
	return built
}

func TestACommitReadsAsItsCheckoutDoes(t *testing.T) {
	written := maps.Clone(everyFormat)
	maps.Copy(written, files{
		"local.yaml":             local("rooted", "./roots/app"),
		"roots/app/main.tf":      `module "m" { source = "../../modules/m" }`,
		"modules/m/main.tf":      "",
		"modules/m/values.yaml":  "replicas: 1\n",
		"linked":                 "-> .more",
		".more/linked.yaml":      native("Profile", "linked"),
		".hidden/unread.yaml":    native("Profile", "unread"),
		"roots/app/example.yaml": native("Profile", "example"),
	})
	commit, err := LoadCommit(committed(t, written), ".", "infra")
	if err != nil {
		t.Fatal(err)
	}
	checkout := load(t, ".")
	for i, ws := range commit.Documents.Workspaces {
		if ws.Metadata.Name == "rooted" {
			wantJSON(t, ws.Spec.Upload, `{"repository":"infra","subdir":"roots/app"}`)
			commit.Documents.Workspaces[i].Spec.Upload = checkout.Documents.Workspaces[i].Spec.Upload
		}
	}
	want, err := json.Marshal([]any{checkout.Documents, checkout.Skipped, checkout.Places})
	if err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal([]any{commit.Documents, commit.Skipped, commit.Places})
	if err != nil || string(got) != string(want) {
		t.Errorf("the commit gives\n%s, and the checkout\n%s (%v)", got, want, err)
	}
}

func TestNothingLeadsOutOfACommit(t *testing.T) {
	for want, written := range map[string]files{
		"d/a.yaml: cannot be read":     {"d/a.yaml": "-> ../../outside.yaml"},
		"d/up: is a link that leads":   {"d/up": "-> ../..", "d/a.yaml": clean},
		"../../module cannot be read":  {"d/a.yaml": local("a", "../../module"), "module/main.tf": ""},
		"./m is not in the commit":     {"d/a.yaml": local("a", "./m"), "d/m": "-> ../../module"},
		"it is outside the repository": {"d/a.yaml": native("PolicySet", "p") + "spec: {files: [../../module]}"},
		"d: the commit has no such":    {"d": "-> ../module"},
		"../m has no file ../../outside.ya": {"d/a.yaml": native("Workspace", "a") +
			"spec: {source: ../m, varFiles: [../../outside.yaml]}", "m/main.tf": ""},
	} {
		_, err := LoadCommit(committed(t, written), "d", "infra")
		if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v, which lacks %q", written, err, want)
		}
	}
}

func TestTheDocumentsOfACommitHaveALimit(t *testing.T) {
	written := map[string]string{}
	for i := range 5 {
		written[fmt.Sprintf("d/.hidden/%d.yaml", i)] = strings.Repeat("#", 7<<20)
	}
	written["d/a.yaml"] = clean
	large, err := merkle.FromFiles(written)
	if err != nil {
		t.Fatal(err)
	}
	_, err = LoadCommit(large, "d", "infra")
	if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), "32 MiB") {
		t.Error(err)
	}
}

type failingContents struct{ merkle.Objects }

var errStorage = errors.New("the storage failed")

func (failingContents) Open(merkle.Digest) (io.ReadCloser, error) { return nil, errStorage }

func TestAFailureOfTheStorageIsNoBrokenCommit(t *testing.T) {
	failing := committed(t, files{"d/a.yaml": clean})
	failing.Objects = failingContents{failing.Objects}
	if _, err := LoadCommit(failing, "d", "infra"); !errors.Is(err, errStorage) || fault.CodeOf(err) != "" {
		t.Error(err)
	}
}
