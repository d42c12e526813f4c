package resolve

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/state"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
)

func materials(spec workspace.Spec, profiles ...workspace.Profile) InputSources {
	return InputSources{
		Workspace: &workspace.Workspace{Name: "app", UID: "UID", Spec: spec}, Profiles: profiles,
		Secrets: map[string]workspace.Secret{"db": {Data: map[string]string{"password": `a"b${c}`}}},
		Outputs: map[string]state.Outputs{
			"net": {"id": {Value: []byte(`9007199254740993`)}, "name": {Value: []byte(`"v\"pc"`)}},
		},
	}
}

func TestReferencesKeepTheirTypeAloneAndAreTextWithinText(t *testing.T) {
	spec := workspace.Spec{Refs: map[string]workspace.Ref{
		"id":   {Workspace: "net", Output: "id"},
		"name": {Workspace: "net", Output: "name"},
		"pw":   {Secret: "db", Key: "password"},
	}}
	spec.Vars = map[string]json.RawMessage{
		"v": []byte(`{"a":["${{ refs.id }}","x-${{refs.name}}-${{ refs.pw }}"],"${{ refs.name }}":""}`),
	}
	in, obstacle := materials(spec).Inputs()
	if want := `{"a":[9007199254740993,"x-v\"pc-a\"b${c}"],"v\"pc":""}`; obstacle != nil || string(in.Vars["v"]) != want {
		t.Fatalf("got %s (%v), want %s", in.Vars["v"], obstacle, want)
	}
	if !slices.Equal(in.SecretVars, []string{"v"}) || !slices.Equal(in.Secrets, []string{`a"b${c}`}) {
		t.Errorf("secrets are %q in %q", in.Secrets, in.SecretVars)
	}
	spec.Vars["v"] = []byte(`"n-${{ refs.id }}"`)
	_, obstacle = materials(spec).Inputs()
	if obstacle == nil || !obstacle.Failed || !strings.Contains(obstacle.Message, "VALUE NOT INTERPOLABLE") {
		t.Errorf("a number within text gave %+v", obstacle)
	}
}

func TestTheSpecWinsOverWorkspaceVariables(t *testing.T) {
	m := materials(workspace.Spec{
		Vars:     map[string]json.RawMessage{"a": []byte("1")},
		TextVars: map[string]string{"b": "2"},
	})
	for _, key := range []string{"a", "b", "c"} {
		m.Variables = append(m.Variables, variable.Variable{Key: key, Value: "stored", Category: variable.Terraform})
	}
	in, _ := m.Inputs()
	if got, _ := json.Marshal(in.Vars); string(got) != `{"a":1,"c":"stored"}` {
		t.Errorf("got %s", got)
	}
}

func TestEngine(t *testing.T) {
	tofu, terraform := engine.Choice{Binary: engine.Tofu}, engine.Choice{Binary: engine.Terraform}
	recorded := engine.Choice{Binary: engine.Terraform, Version: "1.15.5"}
	for name, c := range map[string]struct {
		spec    workspace.Spec
		profile workspace.Profile
		want    engine.Choice
	}{
		"what init recorded":       {want: recorded},
		"declared ignores the CLI": {spec: workspace.Spec{Module: "#"}, want: tofu},
		"another binary's version": {spec: workspace.Spec{Engine: tofu}, want: tofu},
		"the spec over its profile": {
			spec:    workspace.Spec{Module: "#", Engine: terraform},
			profile: workspace.Profile{Engine: tofu},
			want:    terraform,
		},
		"unless that is enforced": {
			spec:    workspace.Spec{Module: "#", Engine: terraform},
			profile: workspace.Profile{Engine: tofu, EnforceEngine: true},
			want:    tofu,
		},
	} {
		m := materials(c.spec, c.profile)
		m.Workspace.Settings.Engine = recorded
		if m.Engine() != c.want {
			t.Errorf("%s: got %+v, want %+v", name, m.Engine(), c.want)
		}
	}
}

func TestBackends(t *testing.T) {
	base := workspace.Profile{Backend: &backend.Config{S3: &backend.S3{Bucket: "old", Region: "eu-west-1"}}}
	over := workspace.Profile{Backend: &backend.Config{S3: &backend.S3{Bucket: "new"}}}
	m := materials(workspace.Spec{}, base, over)
	in, obstacle := m.Inputs()
	if obstacle != nil || in.Backend.Location != "s3://new/terraform/workspace/UID.tfstate" ||
		!strings.Contains(in.Backend.HCL, "eu-west-1") {
		t.Fatalf("got %+v, %+v", in.Backend, obstacle)
	}
	m.Workspace.State.Pinned, m.Profiles = &in.Backend, m.Profiles[:1]
	_, obstacle = m.Inputs()
	if obstacle == nil || !strings.Contains(obstacle.Message, "furrow state migrate app") {
		t.Errorf("a moved state gave %+v", obstacle)
	}

	raw := workspace.Profile{
		Backend: &backend.Config{
			Raw: "terraform {\n backend \"http\" {\n address = \"http://s/__FURROW_STATE_KEY__\"\n" +
				" password = \"${{ secrets.P }}\"\n}\n}",
		},
		Secrets: map[string]workspace.SecretKey{"P": {Secret: "db", Key: "password"}},
	}
	in, obstacle = materials(workspace.Spec{StateKey: `k"${x}`}, raw).Inputs()
	if obstacle != nil || !strings.Contains(in.Backend.HCL, `"http://s/k\"$${x}"`) ||
		!strings.Contains(in.Backend.HCL, `"a\"b$${c}"`) || strings.Contains(in.Backend.Location, "a\"b") {
		t.Errorf("got %+v, %+v", in.Backend, obstacle)
	}
	_, obstacle = materials(workspace.Spec{StateKey: "k"}).Inputs()
	if obstacle == nil {
		t.Error("adopting state without a backend would create everything again")
	}
}

func FuzzReferencesInText(f *testing.F) {
	f.Add(`a "${{ refs.r }}": \`, `"}, ${{ refs.r }}`)
	f.Add("${{refs.r}}", "")
	f.Fuzz(func(t *testing.T, text, value string) {
		text, value = strings.ToValidUTF8(text, ""), strings.ToValidUTF8(value, "")
		// Other white space is escaped in JSON, and so is no part of a placeholder.
		text = strings.NewReplacer("\t", "", "\n", "", "\f", "", "\r", "").Replace(text)
		spec := workspace.Spec{Refs: map[string]workspace.Ref{"unused": {Secret: "db", Key: "password"}}}
		for _, match := range workspace.RefPlaceholder.FindAllStringSubmatch(text, -1) {
			spec.Refs[match[1]] = workspace.Ref{Workspace: "up", Output: "o"}
		}
		spec.Vars = map[string]json.RawMessage{"v": fmt.Appendf(nil, `{%s:[%[1]s]}`, variable.Text(text))}
		m := materials(spec)
		m.Outputs["up"] = state.Outputs{"o": {Value: variable.Text(value)}}
		in, obstacle := m.Inputs()
		var got map[string][]string
		want := workspace.RefPlaceholder.ReplaceAllLiteralString(text, value)
		if err := json.Unmarshal(in.Vars["v"], &got); obstacle != nil || err != nil || len(got) != 1 ||
			!slices.Equal(got[want], []string{want}) {
			t.Errorf("got %s (%v, %v), want %q as the key and as the value", in.Vars["v"], obstacle, err, want)
		}
	})
}
