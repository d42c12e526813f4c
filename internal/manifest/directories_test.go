package manifest

import (
	"fmt"
	"testing"
)

const clusterSecret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db, uid: abc, generation: 4}\n" +
	"stringData: {password: pod}\n"

func TestAnotherToolsManifestInAModuleIsThatModulesFile(t *testing.T) {
	enter(t, files{
		"d/app/furrow.yaml":      native("Workspace", "app") + "spec: {source: .}\n",
		"d/app/main.tf":          "",
		"d/app/k8s/secret.yaml":  clusterSecret,
		"d/fetched/main.tf":      "",
		"d/fetched/k8s/all.yaml": "apiVersion: apps/v1\nkind: Deployment\n---\n" + clusterSecret,
		"d/secrets.yaml":         clusterSecret,
	})
	b := load(t, "d")
	wantJSON(t, b.Documents.Secrets[0].Metadata, `{"name":"db"}`)
	wantLines(t, b.Skipped, "d/app/k8s/secret.yaml:1: not read", "d/fetched/k8s/all.yaml:4: not read")
	with := b.Documents.Workspaces[0].Spec.Upload.Digest
	write(t, files{"d/app/k8s/secret.yaml": clusterSecret + "# edited\n"})
	if load(t, "d").Documents.Workspaces[0].Spec.Upload.Digest == with {
		t.Error("the manifest is not in the upload")
	}
	if got := len(load(t, "d/app/k8s/secret.yaml").Documents.Secrets); got != 1 {
		t.Errorf("naming the file gave %d Secrets", got)
	}
}

func TestNoDirectoryIsSkippedInSilence(t *testing.T) {
	enter(t, files{
		"shared/p.yaml":      native("Profile", "p") + "spec: {}\n",
		"shared/loop":        "-> ../shared",
		"staging/b.yaml":     native("Workspace", "b"),
		"prod/a.yaml":        native("Workspace", "a") + "spec:\n",
		"prod/common":        "-> ../shared",
		"prod/up":            "-> ..",
		"prod/.old/c.yaml":   native("Workspace", "c"),
		"prod/.github/w.yml": "on: push\n",
	})
	b := load(t, "prod")
	wantLines(t, b.Skipped, "prod/.old: not read", "prod/up: not read")
	if got, want := fmt.Sprint(
		b.Places,
	), "[{Profile p prod common/p.yaml  false} {Workspace a prod a.yaml  true}]"; got != want {
		t.Errorf("the places are %s, want %s", got, want)
	}
	write(t, files{"prod/mounted": "-> ../nowhere"})
	wantLines(t, refusal(t, "prod"), "prod/mounted: is a link that leads nowhere")
}

func TestASpecThatIsMissingIsNotOneWrittenAsEmpty(t *testing.T) {
	for text, want := range map[string]bool{
		native("Workspace", "a"):                                                true,
		native("Workspace", "a") + "spec: {}":                                   false,
		native("Profile", "a") + "spec:\n":                                      true,
		native("Secret", "a") + "spec:\n  data:\n":                              true,
		native("Secret", "a") + "spec: {data: {}}":                              false,
		native("Stack", "a") + "spec:\n  workspaces:\n":                         true,
		native("Stack", "a") + "spec:\n  workspaces: []\n":                      false,
		native("Stack", "a") + "spec:\n  workspaces:\n  - name: b\n    spec:\n": true,
	} {
		places := loadText(t, text).Places
		if got := places[len(places)-1].Blank; got != want {
			t.Errorf("blank is %t for:\n%s", got, text)
		}
	}
}
