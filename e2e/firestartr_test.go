package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"furrow/internal/core/gate"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

// workspaceClaim returns a claim for the workspace NAME-ws, with more lines of providers.terraform.
func workspaceClaim(name string, lines ...string) string {
	return fmt.Sprintf("---\nkind: TFWorkspaceClaim\nname: %s\nowner: group:platform\nproviders:\n  terraform:\n"+
		"    name: %[1]s-ws\n    %s\n",
		name, strings.Join(lines, "\n    "))
}

func firestartrConfig(name string, lines ...string) string {
	return fmt.Sprintf(
		"---\napiVersion: firestartr.dev/v1\nkind: FirestartrProviderConfig\nmetadata: {name: %s}\nspec:\n  %s\n",
		name, strings.Join(lines, "\n  "),
	)
}

func clusterSecret(name, key, value string) string {
	return fmt.Sprintf(
		"---\napiVersion: v1\nkind: Secret\nmetadata: {name: %s, namespace: infra}\ntype: Opaque\ndata: {%s: %s}\n",
		name, key, base64.StdEncoding.EncodeToString([]byte(value)),
	)
}

func TestFirestartrClaimsRunUnchanged(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	repo := e.in("modules").write(files{"network/main.tf": `variable "net" {}
output "id" { value = "vpc-${var.net.region}" }
output "zones" { value = var.net.zones }`})
	repo.ok("sh", "-c",
		"git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm one && git tag v1")

	const password, token = "correct-horse", "provider-token"
	e.write(files{
		"claims/claims_defaults.yaml": "TFWorkspaceClaim:\n  providers:\n    terraform:\n      policy: full-control\n" +
			"      sync: {enabled: true, schedule: '0 0 1 1 *'}\n",
		"claims/team.yaml": "kind: GroupClaim\nname: platform\n",
		"claims/network.yaml": workspaceClaim("network", "source: Remote", "module: git::file://"+repo.dir+"//network?ref=v1",
			"tfStateKey: a1850b50-677d-4a81-92a4-1318503b5568", "values: {net: {region: eu, zones: [1, 2]}}",
			"context: {providers: []}",
			"variants: [{name: dr, overrides: {values: {net: {region: us}}}}]"),
		"claims/app/claim.yaml": workspaceClaim("app", "source: Inline",
			"context: {providers: [{name: disk}, {name: extra}]}",
			"files: [{source: data/motd.txt, destination: conf/motd.txt}]", "values:",
			"  zones: ${{ tfworkspace:network:outputs.zones }}", "  password: ref:secretsclaim:vault:password",
			"  deep:", "    peers:",
			"    - url: https://${{ tfworkspace:network-ws-dr:outputs.id }}/?p=${{ secret:vault.password }}",
			"      zones: ${{ tfworkspace:network-ws-dr:outputs.zones }}"),
		"claims/app/data/motd.txt": "hello",
		"claims/app/vars/declared.tf": "variable \"zones\" {}\nvariable \"password\" { sensitive = true }\n" +
			"variable \"deep\" {}\n",
		"claims/app/main.tf": fmt.Sprintf(`resource "local_file" "f" {
  provider = local.from_config
  filename = %q
  content  = jsonencode([var.zones, var.password, var.deep, file("conf/motd.txt"), local.token])
}`, e.cloud.path("app")),
		"cluster.yaml": clusterSecret("vault", "password", password) + clusterSecret("tokens", "token", token) +
			firestartrConfig(
				"disk", "type: local", "source: hashicorp/local", "version: 2.0.0",
				`config: '{"alias": "from_config"}'`,
			) +
			firestartrConfig("extra", "type: local", "config: '{}'", `inline: 'locals { token = "${{ secrets.TOK }}" }'`,
				"secrets: {TOK: {secretRef: {name: tokens, namespace: infra, key: token}}}"),
	})
	e.ok("furrow", "apply", "-f", "claims", "-f", "cluster.yaml", "--wait").
		says("claims/team.yaml:1: GroupClaim platform",
			"workspace network-ws has no context.backend, so its state will be Furrow's").hides(password, token)
	e.wantFile("app",
		`[[1,2],"correct-horse",{"peers":[{"url":"https://vpc-us/?p=correct-horse","zones":[1,2]}]},`+
			`"hello","provider-token"]`)
	e.ok("furrow", "logs", "app-ws").hides(password, token)

	network := decode[protocol.Workspace](e.ok("furrow", "get", "workspace", "network-ws", "-o", "json"))
	equal(t, "the output", string(network.Status.Outputs["id"]), `"vpc-eu"`)
	equal(t, "where the state is", network.Status.State.Location, "Furrow")
	equal(t, "the engine", network.Status.Engine.Binary, "tofu")
	equal(t, "the next check, at midnight in Madrid",
		network.Status.Sync.Next.Format("Jan 2 15:04 MST"), "Dec 31 23:00 UTC")

	// The defaults name no sync policy, so a check only reports.
	e.remove("app")
	e.syncNow("app-ws", 2)
	e.awaitPhase("app-ws", workspace.Drifted)
	e.wantFile("app", "")
}

func TestFirestartrRefusalsUseItsWords(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--workers=0")
	const initializer = "initializers/SyncerInitializer: "
	for line, want := range map[string]string{
		"sync: {enabled: true, policy: fix}": "Policy fix or observe not found",
		"sync: {enabled: true, policy: apply}": initializer +
			"incompatible policies 'observe' and 'apply' for TFWorkspaceClaim/a",
		"sync: {enabled: true, period: 5w}": initializer +
			"period incorrect '5w' for TFWorkspaceClaim/a",
		"sync: {enabled: true, schedule: often}": initializer +
			"sync-schedule: cron incorrect 'often' for TFWorkspaceClaim/a",
		"sync: {enabled: true, schedule: '@daily', schedule_timezone: Madrid}": "schedule_timezone",
		"files: [{source: docs.yaml, destination: ../x}]":                      "Path traversal detected: ../x",
		"variables: {}": "variables: unknown field",
	} {
		s.apply(workspaceClaim("a", "source: Inline", "module: '#'", line)).exits(1).says("docs.yaml:10", want)
	}
	s.apply("kind: GroupClaim\nname: platform\n").exits(1).says(`"GroupClaim" is not supported`)
	s.run("furrow", "get", "workspace", "a-ws").exits(1)

	s.apply(workspaceClaim("a", "source: Inline", "module: '#'")).exits(0)
	s.run("furrow", "delete", "workspace", "a-ws", "--yes").exits(1).
		says("Operation DELETE not allowed by policy `observe`, to allow this operation, " +
			"switch to one of the following policies: `full-control`")
}

func TestFirestartrStateIsAdoptedByItsKey(t *testing.T) {
	t.Parallel()
	const (
		bucket, key = "states", "b512ff18-e324-4c54-8a56-a132382081a3"
		module      = "variable \"size\" {}\nresource \"terraform_data\" \"db\" { input = var.size }\n" +
			"output \"id\" { value = terraform_data.db.id }\n"
	)
	aws := testenv.Moto(t)
	aws.CreateBucket(t, bucket)
	s := newServer(t, aws.Env()...)
	before := s.in("before").write(files{
		"main.tf":               module,
		"terraform.tfvars.json": `{"size": 1}`,
		"backend.tf": fmt.Sprintf(
			"terraform {\n  backend \"s3\" {\n    bucket = %q\n    key = %q\n    use_path_style = true\n  }\n}\n", bucket, key),
	})
	before.ok("tofu", "init")
	before.ok("tofu", "apply", "-auto-approve")
	id := strings.TrimSpace(before.ok("tofu", "output", "-json", "id").stdout.String())
	state := string(aws.Get(t, bucket, key))

	move := func(lines ...string) *process {
		return s.apply(
			clusterSecret("aws", "secret", "a-dummy-secret-key")+firestartrConfig(
				"states", "type: aws", "source: hashicorp/aws", "version: 6.0.0",
				`config: '{"bucket": "states", "region": "us-east-1", "use_path_style": true, "access_key": `+
					`"test", "secret_key": "${{ secrets.KEY }}"}'`,
				"secrets: {KEY: {secretRef: {name: aws, namespace: infra, key: secret}}}",
			)+
				workspaceClaim(
					"db",
					append(lines, "source: Inline", "module: "+quote(module), "tfStateKey: "+key,
						"context: {providers: [], backend: {name: states}}")...,
				),
			"--wait",
		)
	}
	move("values: {size: 1}").exits(0)
	status := s.awaitPhase("db-ws", workspace.Ready)
	equal(t, "the reason under the default policy", status.Reason, "Observed")
	equal(t, "whether the first plan has changes", status.Run.HasChanges, false)
	equal(t, "the state after observing", string(aws.Get(t, bucket, key)), state)

	move("values: {size: 2}", "policy: apply").exits(2)
	s.ok("furrow", "approve", s.awaitGate("db-ws", gate.GuardWeakened, "policy observe").Run.ID)
	status = s.awaitPhase("db-ws", workspace.Ready)
	equal(t, "the resource's ID", string(status.Outputs["id"]), id)
	equal(t, "what was added, changed and destroyed", status.Run.Counts.Short(), "+0 ~1 -0")
	equal(t, "the objects in the bucket", fmt.Sprint(aws.List(t, bucket)), "["+key+"]")
	before.write(files{"terraform.tfvars.json": `{"size": 2}`}).ok("tofu", "plan", "-detailed-exitcode")
}
