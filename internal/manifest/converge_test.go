package manifest

import (
	"encoding/base64"
	"strings"
	"testing"
)

const (
	convergeResource = `kind: stdterraform
kind_version: 1
name: queue
spec:
  source: git::https://git.example/infra.git//queue?ref=v3
`
	convergeConfig = `{"kind": "stdterraform", "kind_version": 1, "name": "states", "is_default": true,
"spec": {"s3": {"bucket": "b", "endpoint": "http://127.0.0.1:5000"}}}`
	convergeManifest = `kind: stdterraform
kind_version: 1
finalizer_name: converge.dev/stdterraform
spec_schema: {type: object}
reactions:
- {name: work, trigger: specChange, emits: [status, conditions]}
- {name: teardown, trigger: deleteRequested, emits: [finalizer], finalizer: converge.dev/stdterraform}
`
	configHead = "type: providerconfig\nkind: stdterraform\nkind_version: 1\nname: c\n"
)

func TestConvergeResource(t *testing.T) {
	b := loadText(t, convergeResource+`  tf_version: 1.10.6
  vars: {shards: 4, version: 1.10, zones: '["a", "b"]'}
labels: {converge.sh/prune: false}
provider_config_ref: states
uid: 7b0f6a52-3c1d-4e8f-9a27-5d6c4b3a2e10
`)
	wantJSON(
		t, b.Documents.Workspaces,
		`[{"apiVersion":"furrow/v1","kind":"Workspace","metadata":{"name":"queue","labels":{"converge.sh/prune":"false"}},`+
			`"spec":{"source":"git::https://git.example/infra.git//queue?ref=v3",`+
			`"engine":{"binary":"terraform","version":"1.10.6"},`+
			`"textVars":{"shards":"4","version":"1.10","zones":"[\"a\", \"b\"]"},"profiles":["states"],"class":"stdterraform",`+
			`"stateID":"7b0f6a52-3c1d-4e8f-9a27-5d6c4b3a2e10","policy":"full-control","approval":"auto"}}]`,
	)
}

func TestConvergeVersionPatterns(t *testing.T) {
	for basic, want := range map[string]string{
		`latest:^1\.7`:                 `latest:^1\.7`,
		`latest:^1\.\(7\|8\)\.[0-9]\+`: `latest:^1\.(7|8)\.[0-9]+`,
		`latest:1.7|1.8+(x)?`:          `latest:1.7[|]1.8[+][(]x[)][?]`,
		`latest:[[:digit:]+\]\{2\}\>`:  `latest:[[:digit:]+\\]{2}\b`,
	} {
		if got := loadText(t, convergeResource+"  tf_version: '"+basic+
			"'\n").Documents.Workspaces[0].Spec.Engine.Version; got != want {
			t.Errorf("%s became %s, want %s", basic, got, want)
		}
	}
}

func TestConvergeProfiles(t *testing.T) {
	raw := "terraform {\nbackend \"pg\" { schema_name = \"__CONVERGE_STATE_KEY__\" }\n}"
	for text, want := range map[string]string{
		convergeConfig: `{"backend":{"type":"s3","prefix":"terraform/",` +
			`"s3":{"bucket":"b","region":"us-east-1","endpoint":"http://127.0.0.1:5000"}},` +
			`"env":{"AWS_DEFAULT_REGION":"us-east-1","AWS_ENDPOINT_URL":"http://127.0.0.1:5000","AWS_REGION":"us-east-1"},` +
			`"engine":{"binary":"terraform"},"enforceEngine":true,"defaultFor":"stdterraform"}`,
		configHead + "spec: {s3: {bucket: other}}": `{"backend":{"s3":{"bucket":"other"}}}`,
		configHead + "spec: {binary: tofu}": "" +
			`{"engine":{"binary":"tofu"},"enforceEngine":true}`,
		configHead + "spec: {backend: gcs, gcs: {bucket: g}, state_prefix: p/}": "" +
			`{"backend":{"type":"gcs","prefix":"p/","gcs":{"bucket":"g"}}}`,
		configHead + "spec: {backend: azurerm, azurerm: {storage_account: a, container: c, resource_group: " +
			"r, use_azuread_auth: false}}": `{"backend":{"type":"azurerm",` +
			`"azurerm":{"storageAccount":"a","container":"c","resourceGroup":"r","useAzureADAuth":false}}}`,
		configHead + "spec: {}\ndata: " +
			base64.StdEncoding.EncodeToString(
				[]byte(raw),
			): `{"backend":{"raw":"terraform {\nbackend \"pg\" { schema_name = \"__CONVERGE_STATE_KEY__\" }\n}"}}`,
		convergeManifest + "max_transient_attempts: 0": `{"defaultFor":"stdterraform"}`,
		convergeManifest + "max_transient_attempts: 20\ntask_deadline_secs: 900\nresync_interval_secs: 60": "" +
			`{"defaultFor":"stdterraform","timeout":"900s",` +
			`"retry":{"maxAttempts":20},"sync":{"enabled":true,"period":"60s","policy":"apply"}}`,
	} {
		wantJSON(t, loadText(t, text).Documents.Profiles[0].Spec, want)
	}
	b := loadText(t, convergeManifest+"max_inflight: 5\norphan_grace_secs: 5\n")
	wantLines(t, b.Warnings, "f.yaml:8: max_inflight: has no effect", "f.yaml:9: orphan_grace_secs: has no effect")
	wantJSON(t, b.Documents.Profiles[0].Metadata, `{"name":"kind.stdterraform"}`)
}

func TestConvergeTypeOption(t *testing.T) {
	const shapeless = "{kind: stdterraform, kind_version: 1, name: c, spec: {}}"
	b, err := Load([]string{"-"}, Options{
		Type:  "pc",
		Stdin: strings.NewReader(shapeless + "\n---\ntype: resource\n" + convergeResource),
	})
	if err != nil || len(b.Documents.Profiles) != 1 || len(b.Documents.Workspaces) != 1 {
		t.Errorf("Load = %+v, %v; want a profile by the option and a workspace by its own type", b, err)
	}
	if _, err := Load([]string{"-"}, Options{Type: "resorc"}); err == nil ||
		!strings.Contains(err.Error(), `did you mean "resource"?`) {
		t.Errorf("a wrong type gave %v", err)
	}
}

func TestConvergeApp(t *testing.T) {
	enter(t, files{
		".git/HEAD":            "",
		"shop/converge.yaml":   "app: shop\n",
		"shop/a/queue.yaml":    convergeResource,
		"shop/b/converge.yaml": "app: billing\n",
		"shop/b/r.yaml":        strings.Replace(convergeResource, "name: queue", "name: r", 1),
	})
	b := load(t, "shop")
	wantJSON(t, []any{b.App, b.Documents.Workspaces[0].Metadata.Labels, b.Documents.Workspaces[1].Metadata.Labels},
		`["shop",{"converge.sh/app":"shop"},{"converge.sh/app":"billing"}]`)
	// A part of an app keeps its label, but must not prune the rest.
	b = load(t, "shop/a")
	wantJSON(t, []any{b.App, b.Documents.Workspaces[0].Metadata.Labels}, `["",{"converge.sh/app":"shop"}]`)
}

func TestConvergeRefusals(t *testing.T) {
	testRefusals(t, [][2]string{
		{"kind: stdcel\nkind_version: 1\nname: shop\nspec: {}\n", `f.yaml:1: kind: converge kind "stdcel" is not supported`},
		{"name: tell\nwatch_kind: stdterraform\n", `f.yaml:1: reactorbinding "tell" is not supported`},
		{strings.Replace(convergeResource, "kind_version: 1\n", "", 1), `f.yaml:1: kind_version is required`},
		{
			strings.Replace(convergeResource, "kind_version: 1", "kind_version: 2", 1),
			`f.yaml:2: kind_version: stdterraform has no version 2`,
		},
		{strings.Replace(convergeResource, "name: queue", "name: a b", 1), `f.yaml:3: name: "a b" is not a valid name`},
		{strings.Replace(convergeResource, "git::https", "ftp", 1), `f.yaml:5: spec.source: source has an unknown scheme`},
		{convergeResource + "  tfversion: latest\n", `f.yaml:6: spec.tfversion: unknown field; did you mean "tf_version"?`},
		{convergeResource + "  tf_version: 1.10\n", `f.yaml:6: spec.tf_version: engine version "1.10" is incomplete`},
		{convergeResource + `  tf_version: latest:\(1\)\1`, `f.yaml:6: spec.tf_version: back-references are not supported`},
		{convergeResource + "  vars:\n    zones: [a]\n", `f.yaml:7: spec.vars.zones: expected text, found a list`},
		{convergeResource + "  vars:\n    a b: c\n", `f.yaml:7: spec.vars.a b: "a b" is not a valid variable name`},
		{convergeResource + "uid: 12\n", `f.yaml:6: uid: "12" is not a UUID`},
		{configHead + "spec:\n  backend: pg\n", `f.yaml:6: spec.backend: "pg" is unknown`},
		{configHead + "spec:\n  binary: pulumi\n", `f.yaml:6: spec.binary: engine binary "pulumi" is unknown`},
		{configHead + "spec: {}\ndata: eA==\n", `f.yaml:6: data: the backend lacks __CONVERGE_STATE_KEY__`},
		{
			convergeConfig + "\n" + strings.Replace(convergeConfig, "states", "more", 1),
			`f.yaml:3: is_default: the providerconfig at f.yaml:1 is the default already`,
		},
		{
			convergeManifest + "- {name: op, trigger: operation}\n",
			`f.yaml:8: reactions.2.trigger: "operation" is not supported`,
		},
		{
			strings.Replace(convergeManifest, "deleteRequested", "specChange", 1),
			`f.yaml:5: reactions: a deleteRequested reaction is missing`,
		},
		{convergeManifest + "task_deadline_secs: -1\n", `f.yaml:8: task_deadline_secs: is negative`},
	})
}
