package stage

import (
	"fmt"
	"testing"

	"furrow/internal/core/run"
)

var app = Subject{
	ID:        "ws-1",
	Name:      "app",
	Project:   "shop",
	ProjectID: "prj-1",
	Labels:    map[string]string{"env": "prod"},
}

func TestWhichTasksAWorkspaceCalls(t *testing.T) {
	task := func(scope Scope) *RunTask { return &RunTask{Scope: scope} }
	attached := []Attachment{{
		WorkspaceID: "ws-1",
		Stages:      []run.StageName{run.PrePlan, run.PostPlan},
		Enforcement: run.Advisory,
	}}
	const mandatory = "post_plan mandatory;"
	for name, c := range map[string]struct {
		rule Rule
		want string
	}{
		"all":          {Rule{RunTask: task(Scope{All: true})}, mandatory},
		"an exception": {Rule{RunTask: task(Scope{All: true, Except: []string{"app"}})}, ""},
		"any one field": {
			Rule{RunTask: task(Scope{Workspaces: []string{"db"}, Labels: map[string]string{"env": "prod"}})},
			mandatory,
		},
		"not every label": {Rule{RunTask: task(Scope{Labels: map[string]string{"env": "prod", "tier": "1"}})}, ""},
		"a renamed project": {
			Rule{RunTask: task(Scope{Projects: []string{"store"}}), ProjectIDs: []string{"prj-1"}}, mandatory,
		},
		"another's name, by ID": {Rule{RunTask: task(Scope{Workspaces: []string{"app"}}), Managed: &Managed{}}, ""},
		"attached": {
			Rule{RunTask: task(Scope{}), Managed: &Managed{Attachments: attached}},
			"pre_plan advisory;post_plan advisory;",
		},
		"attached more weakly": {
			Rule{RunTask: task(Scope{All: true}), Managed: &Managed{Attachments: attached}},
			"pre_plan advisory;" + mandatory,
		},
		"attached, but turned off": {
			Rule{RunTask: task(Scope{All: true}), Managed: &Managed{Attachments: attached, Disabled: true}}, "",
		},
	} {
		got := ""
		for _, s := range For(app, []Rule{c.rule}).Stages {
			got += fmt.Sprintf("%s %s;", s.Name, s.Tasks[0].Enforcement)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyWhatCanStopARunOutdatesIt(t *testing.T) {
	digest := func(rego string, scope Scope, more ...Rule) string {
		set := &PolicySet{Scope: scope, Modules: map[string]string{"p.rego": rego}, Policies: []Policy{{Name: "p"}}}
		return For(app, append(more, Rule{PolicySet: set})).Digest
	}
	all := Scope{All: true}
	first := digest("1", all)
	if first == "" || first == digest("2", all) || first == digest("1", all, Rule{RunTask: &RunTask{Scope: all}}) {
		t.Error("a change to something mandatory kept the digest")
	}
	if first != digest("1", Scope{Workspaces: []string{"app"}}, Rule{
		RunTask: &RunTask{Scope: all, Enforcement: run.Advisory},
	}) {
		t.Error("a scope, or something advisory, changed the digest")
	}
}
