package resolve

import (
	"reflect"
	"slices"
	"testing"

	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
)

func TestARotatedTokenReachesARepeatAndStartsNoRun(t *testing.T) {
	s := InputSources{
		Workspace: &workspace.Workspace{
			Spec: workspace.Spec{Source: "git::https://git.example/a//app?ref=main", SourceSecret: "git"},
		},
		Secrets: map[string]workspace.Secret{"git": {Data: map[string]string{"token": "old"}}},
	}
	applied, _ := s.Inputs()
	s.Secrets["git"].Data["token"] = "new"
	repeated, _ := s.Repeat(applied)
	want := []source.Access{{URL: "https://git.example/a", Credentials: source.Credentials{Password: "new"}}}
	if !slices.Equal(repeated.GitCredentials, want) {
		t.Errorf("a repeat gets %v, want %v", repeated.GitCredentials, want)
	}
	_, before := applied.Fingerprinted()
	if _, after := repeated.Fingerprinted(); !reflect.DeepEqual(before, after) {
		t.Errorf("the fingerprint has changed from %v to %v", before, after)
	}
}
