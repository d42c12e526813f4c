package manifest

import (
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/core/backend"
	"furrow/internal/core/workspace"
)

// claim returns six lines, after which the fields of providers.terraform may follow.
func claim(name, source string) string {
	return "kind: TFWorkspaceClaim\nname: " + name + "\nproviders:\n  terraform:\n    name: " + name +
		"-ws\n    source: " + source + "\n"
}

func inline(name string) string { return claim(name, "Inline") + "    module: '# m'\n" }

const fullClaim = `kind: TFWorkspaceClaim
name: db
type: resource
owner: group:data
version: 1.0
providers:
  terraform:
    name: orders
    source: remote
    module: github.com/acme/modules//db?ref=v1
    policy: create-update-only
    tfStateKey: a1850b50-677d-4a81-92a4-1318503b5568
    sync: {enabled: true, schedule: 0 3 * * 1L, policy: apply}
    values:
      size: {gb: 9007199254740993, zones: [a, b]}
    context:
      providers: [{name: eu}, {name: dns}]
      backend: {name: states}
    variants:
    - name: dr
      overrides:
        tfStateKey: b512ff18-e324-4c54-8a56-a132382081a3
        values: {size: {zones: [c]}}
        context: {providers: [{name: us}]}
        sync: {policy: observe}
`

const providerConfigs = `apiVersion: firestartr.dev/v1
kind: FirestartrProviderConfig
metadata: {name: states, namespace: infra}
spec:
  type: aws
  source: hashicorp/aws
  version: "6.0.0"
  config: '{"bucket": "acme", "encrypt": true, "token": "${{ secrets.TOK }}"}'
  inline: provider "aws" {}
  secrets:
    TOK: {secretRef: {name: aws, namespace: infra, key: token}}
---
apiVersion: firestartr.dev/v1
kind: FirestartrProviderConfig
metadata: {name: eu}
spec:
  type: aws
  config: |
    {"max_retries": 3, "assume_role": [{"role_arn": "r", "tags": {"a": "b"}}],
     "default_tags": {"tags": {"cost center": "1"}}, "allowed_account_ids": ["1"]}
`

func config(kind, json string) string {
	return "apiVersion: firestartr.dev/v1\nkind: FirestartrProviderConfig\nmetadata: {name: c}\nspec:\n  type: " + kind +
		"\n  config: |\n    " + json + "\n"
}

func TestClaimAndVariant(t *testing.T) {
	b := loadText(t, fullClaim)
	const code = `"spec":{"source":"git::https://github.com/acme/modules.git//db?ref=v1","engine":{"binary":"tofu"},`
	wantJSON(
		t, b.Documents.Workspaces[0],
		`{"apiVersion":"furrow/v1","kind":"Workspace","metadata":{"name":"orders"},`+code+
			`"vars":{"size":{"gb":9007199254740993,"zones":["a","b"]}},"profiles":["eu","dns","states.backend"],`+
			`"stateKey":"a1850b50-677d-4a81-92a4-1318503b5568",`+
			`"policy":"apply","approval":"auto","sync":{"enabled":true,"schedule":"0 3 * * `+
			`1L","timezone":"Europe/Madrid","policy":"apply"}}}`,
	)
	wantJSON(
		t, b.Documents.Workspaces[1],
		`{"apiVersion":"furrow/v1","kind":"Workspace","metadata":{"name":"orders-dr"},`+code+
			`"vars":{"size":{"gb":9007199254740993,"zones":["c","b"]}},"profiles":["us","dns","states.backend"],`+
			`"stateKey":"b512ff18-e324-4c54-8a56-a132382081a3",`+
			`"policy":"apply","approval":"auto","sync":{"enabled":true,"schedule":"0 3 * * `+
			`1L","timezone":"Europe/Madrid","policy":"observe"}}}`,
	)
	wantLines(t, b.Warnings)
}

func TestClaimReferences(t *testing.T) {
	b := loadText(t, inline("app")+`    values:
      host: ${{ tfworkspace:db:outputs.host }}
      password: ref:secretsclaim:vault:pw
      token: ${{secret:my.vault.tok}}
      workflow: ${{ github.ref }}
      nested:
      - url: pg://${{ TFWorkspace:orders-dr:outputs.host }}:${{ tfworkspace:later:outputs.port }}
      - ${{ secret:a_b.c }} ${{ secret:a.b_c }} ${{ secret:a_b.c }}
---
`+fullClaim)
	spec := b.Documents.Workspaces[0].Spec
	wantJSON(t, spec.VarsFrom,
		`{"host":{"workspace":"orders","output":"host"},"password":{"secret":"vault","key":"pw"},`+
			`"token":{"secret":"my.vault","key":"tok"}}`)
	wantJSON(t, spec.Vars, `{"nested":[{"url":"pg://${{ refs.orders-dr_host }}:${{ refs.later_port }}"},`+
		`"${{ refs.a_b_c }} ${{ refs.a_b_c_2 }} ${{ refs.a_b_c }}"],"workflow":"${{ github.ref }}"}`)
	wantJSON(t, spec.Refs, `{"a_b_c":{"secret":"a_b","key":"c"},"a_b_c_2":{"secret":"a","key":"b_c"},`+
		`"later_port":{"workspace":"later","output":"port"},"orders-dr_host":{"workspace":"orders-dr","output":"host"}}`)
	wantLines(t, b.Warnings,
		"f.yaml:9: providers.terraform.values.host: the module declares no variable host", "f.yaml:10:", "f.yaml:11:",
		"f.yaml:12:", "f.yaml:13:",
		"f.yaml:14: providers.terraform.values.nested.0.url: claim later is not among these files")
}

func TestClaimDirectory(t *testing.T) {
	enter(t, files{
		".git/HEAD": "",
		".config/claims_defaults.yaml": "GroupClaim: {x: 1}\nTFWorkspaceClaim:\n  providers:\n    terraform:\n" +
			"      policy: apply\n      values: {env: dev, n: 1}\n      sync: {enabled: true, period: 1h, policy: apply}\n",
		"claims/a/claim.yaml": claim("a", "inline") +
			"    values: {n: 2}\n    files: [{source: data/x.json, destination: ./conf/x.json}]\n",
		"claims/a/z.tf":            "\ufeff# z",
		"claims/a/sub/b.tf":        "# sub/b\n",
		"claims/a/sub.tf":          "# sub\n",
		"claims/a/.terraform/m.tf": "# hidden\n",
		"claims/a/data/x.json":     "{\"a\": 1}\r\n",
		"claims/b.yaml":            inline("b") + "    sync: {enabled: true}\n",
		"claims/team.yaml":         "kind: GroupClaim\nname: team\ntype: resource\n",
	})
	b := load(t, "claims")
	const a = `{"module":"# sub\n# sub/b\n# z\n","files":{"conf/x.json":"{\"a\": ` +
		`1}\r\n"},"engine":{"binary":"tofu"},"vars":{"env":"dev","n":2},` +
		`"policy":"apply","approval":"auto","sync":{"enabled":true,"period":"1h","policy":"apply"}}`
	wantJSON(t, b.Documents.Workspaces[0].Spec, a)
	wantJSON(t, b.Documents.Workspaces[1].Spec.Sync, `{"enabled":true}`)
	wantLines(t, b.Skipped, "claims/team.yaml:1: GroupClaim team is not a Terraform workspace")
	wantJSON(t, load(t, "claims/a/claim.yaml").Documents.Workspaces[0].Spec, a)

	write(t, files{
		"claims/a/sub/b.tf":           "\n}",
		"claims/claims_defaults.yaml": "TFWorkspaceClaim:\n  providers:\n    terraform: {policy: all}\n",
	})
	wantLines(t, refusal(t, "claims"), "claims/a/sub/b.tf:2: invalid HCL",
		`claims/claims_defaults.yaml:3: TFWorkspaceClaim.providers.terraform.policy: "all" is unknown`)
}

func TestClaimOnlyObservesByDefault(t *testing.T) {
	b := loadText(t, inline("a")+"    sync: {enabled: false, period: never, policy: apply}\n")
	wantJSON(t, b.Documents.Workspaces[0].Spec,
		`{"module":"# m","engine":{"binary":"tofu"},"policy":"observe","approval":"auto","sync":{"enabled":false}}`)
}

func TestStateKeyNeedsBackend(t *testing.T) {
	b := loadText(
		t,
		inline("a")+"    tfStateKey: k\n    variants: [{name: dr, overrides: {}}, {name: s3, overrides: {context: "+
			"{backend: {name: b}}}}]\n",
	)
	var keys []string
	for _, ws := range b.Documents.Workspaces {
		keys = append(keys, ws.Spec.StateKey)
	}
	wantJSON(t, keys, `["","","k"]`)
	const warning = "f.yaml:8: providers.terraform.tfStateKey: is not used: workspace "
	wantLines(
		t, b.Warnings, warning+"a-ws has no context.backend, so its state will be Furrow's", warning+"a-ws-dr has no",
	)
}

func TestRemoteAddresses(t *testing.T) {
	for module, want := range map[string]string{
		"github.com/o/r":                                     "git::https://github.com/o/r.git",
		"github.com/o/r.git/a/b?ref=v1&depth=1":              "git::https://github.com/o/r.git//a/b?ref=v1",
		"bitbucket.org/o/r//a":                               "git::https://bitbucket.org/o/r.git//a",
		"git@git.example:o/r.git//a?ref=main":                "git::git@git.example:o/r.git//a?ref=main",
		"git::ssh://git@git.example/o/r.git":                 "git::ssh://git@git.example/o/r.git",
		"s3::https://s3-eu-west-1.amazonaws.com/b/m.zip":     "s3://b/m.zip",
		"acme/vpc/aws?version=5.1.0":                         "acme/vpc/aws?version=5.1.0",
		"hg::https://hg.example/r":                           "hg::https://hg.example/r",
		"s3::https://minio.example/b/m?archive=zip":          "s3::https://minio.example/b/m?archive=zip",
		"b.s3.amazonaws.com/vpc":                             "b.s3.amazonaws.com/vpc",
		"b.s3.eu-west-1.amazonaws.com/k/m.tgz//a":            "s3://b/k/m.tgz//a",
		"gcs::https://www.googleapis.com/storage/v1/b/m.zip": "gs://b/m.zip",
		"https://files.example/m.tar.gz//a":                  "https://files.example/m.tar.gz//a",
		"https://files.example/m?archive=zip&version=2":      "https://files.example/m?version=2",
	} {
		if got := loadText(t, claim("a", "Remote")+"    module: "+module).Documents.Workspaces[0].Spec.Source; got != want {
			t.Errorf("%s became %s, want %s", module, got, want)
		}
	}
}

func TestProviderConfigs(t *testing.T) {
	got := map[string]workspace.Profile{}
	for _, doc := range loadText(
		t, providerConfigs+"---\n"+config("kubernetes", `{"namespace": "tf", "host": "h"}`),
	).Documents.Profiles {
		got[doc.Metadata.Name] = doc.Spec
	}
	wantJSON(t, got, `{"c":{"providers":"provider \"kubernetes\" {\n  host = \"h\"\n  namespace = \"tf\"\n}\n"},`+
		`"c.backend":{"backend":{"raw":"terraform {\n  backend \"kubernetes\" {\n    in_cluster_config = true\n    `+
		`namespace = \"tf\"\n    secret_suffix = \"__FURROW_STATE_KEY__\"\n  }\n}\n"}},`+
		`"eu":{"providers":"provider \"aws\" {\n  allowed_account_ids = [\"1\"]\n  assume_role {\n    role_arn = \"r\"\n  `+
		`  tags = {\"a\" = \"b\"}\n  }\n`+
		`  default_tags {\n    tags = {\"cost center\" = \"1\"}\n  }\n  max_retries = 3\n}\n"},`+
		`"states":{"providers":"provider \"aws\" {}"},`+
		`"states.backend":{"backend":{"raw":"terraform {\n  backend \"s3\" {\n    bucket = \"acme\"\n    encrypt = `+
		`\"true\"\n    key = \"__FURROW_STATE_KEY__\"\n`+
		`    token = \"${{ secrets.TOK }}\"\n  }\n}\n"},"secrets":{"TOK":{"secret":"aws","key":"token"}}}}`)
}

func TestProviderTextStaysText(t *testing.T) {
	const secret = `{1 + 1} "$`
	b := loadText(
		t,
		config(
			"x", `{"v": "a\"\n\\ ${file(\"f\")} %{ if } $${{ secrets.S }}{2} %${{ secrets.S }}"}`,
		)+"  secrets: {S: {secretRef: {name: s, key: k}}}\n",
	)
	text := backend.SecretPlaceholder.ReplaceAllLiteralString(
		b.Documents.Profiles[0].Spec.Providers, backend.Escape(secret),
	)
	file, diags := hclsyntax.ParseConfig([]byte(text), "", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatalf("%s: %v", text, diags)
	}
	value, diags := file.Body.(*hclsyntax.Body).Blocks[0].Body.Attributes["v"].Expr.Value(nil)
	if want := "a\"\n\\ ${file(\"f\")} %{ if } $" + secret + "{2} %" + secret; diags.HasErrors() ||
		value.AsString() != want {
		t.Errorf("%s gave %#v, %v; want %q", text, value, diags, want)
	}
	wantLines(t, b.Warnings, "f.yaml:7: spec.config.v: ${ and %{ are passed as text")
}

func TestFirestartrRefusals(t *testing.T) {
	const in, initializer = "f.yaml:8: providers.terraform.", "initializers/SyncerInitializer: "
	a, remote := inline("a"), claim("a", "Remote")+"    module: "
	testRefusals(t, [][2]string{
		{a + "    variables: {}\n", in + `variables: unknown field; did you mean "variants"?`},
		{a + "    policy: all\n", in + `policy: "all" is unknown`},
		{a + "    sync: {enabled: true, policy: fix}\n", in + "sync.policy: Policy fix or observe not found"},
		{
			a + "    sync: {enabled: true, policy: apply}\n",
			in + "sync.policy: " + initializer + "incompatible policies 'observe' and 'apply' for TFWorkspaceClaim/a",
		},
		{
			a + "    sync: {enabled: true, period: 5w}\n",
			in + "sync.period: " + initializer + "period incorrect '5w' for TFWorkspaceClaim/a",
		},
		{
			a + "    sync: {enabled: true, schedule: often}\n",
			in + "sync.schedule: " + initializer + "sync-schedule: cron incorrect 'often' for TFWorkspaceClaim/a",
		},
		{a + "    sync: {enabled: true, schedule: '@daily', schedule_timezone: Madrid}\n", in + "sync.schedule_timezone: "},
		{
			a + "    sync: {enabled: true, schedule: '@daily', period: 1m}\n",
			in + "sync.schedule: give period or schedule, not both",
		},
		{a + "    sync: {period: 1m}\n", in + "sync: sync.enabled is required"},
		{a + "    values: {v: 'x ${{ tfworkspace:b.id }}'}\n", in + "values.v: the reference is malformed"},
		{a + "    values: {v: ['${{ refs.x }}']}\n", in + "values.v.0: ${{ refs.NAME }} is Furrow's own placeholder"},
		{a + "    files: [{source: f.yaml, destination: ../x}]\n", in + "files.0.destination: Path traversal detected: ../x"},
		{a + "    files: [{source: gone, destination: x}]\n", in + "files.0.source: gone cannot be read"},
		{
			a + "    tfStateKey: k\n    context: {backend: {name: b}}\n    variants: [{name: dr, overrides: {}}]\n",
			in + "tfStateKey: workspaces a-ws and a-ws-dr would share one state",
		},
		{a + "    variants: [{name: dr, overrides: {module: x}}]\n", in + "variants.0.overrides.module: unknown field"},
		{
			a + "    context: {backend: {name: c}}\n---\n" + config("google", "{}"),
			in + "context.backend.name: Backend type google not supported",
		},
		{
			a + "    context: {backend: {name: c}}\n---\n" + config("aws", "{}"),
			in + "context.backend.name: this config has no bucket",
		},
		{claim("a", "Inline"), "f.yaml:6: providers.terraform.source: an Inline claim needs code"},
		{claim("a", "Local"), `f.yaml:6: providers.terraform.source: "Local" is unknown`},
		{claim("a", "Remote"), "f.yaml:4: providers.terraform: module is required"},
		{
			claim("a", "Inline") + "    module: |\n      # m\n      }\n",
			"f.yaml:9: providers.terraform.module: invalid HCL on its line 2",
		},
		{remote + "acme/vpc/aws?ref=v1", "f.yaml:7: providers.terraform.module: source has a ref"},
		{remote + "git::https://u:p@git.example/r", "f.yaml:7: providers.terraform.module: source contains a credential"},
		{"kind: GroupClaim\nname: g\n", `f.yaml:1: kind: Firestartr kind "GroupClaim" is not supported`},
		{
			"kind: TFWorkspacClaim\nname: g\n",
			`f.yaml:1: kind: "TFWorkspacClaim" is not supported; did you mean "TFWorkspaceClaim"?`,
		},
		{
			"apiVersion: firestartr.dev/v1\nkind: FirestartrTerraformWorkspace\n",
			`f.yaml:2: kind: Firestartr kind "FirestartrTerraformWorkspace" is not supported`,
		},
		{config("x", `{"a": "${{ secrets.TOK }}"}`), "f.yaml:6: spec.config: Secret TOK not found in secrets"},
		{config("x", "{\n    \"a\": b}"), "f.yaml:8: spec.config: invalid JSON"},
		{config("x", `{"a b": 1}`), "f.yaml:7: spec.config.a b: is not the name of an argument"},
		{strings.Replace(config("x", "{}"), "  type: x\n", "", 1), "f.yaml:4: spec: type is required"},
	})
}
