package e2e

import (
	"strings"
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

func TestAnApprovalAtGiteaAppliesWhatWasPreviewedAndNothingElse(t *testing.T) {
	t.Parallel()
	gitea := testenv.StartGitea(t)
	author, bot, reviewer := gitea.AddUser("author"), gitea.AddUser("bot"), gitea.AddUser("rita")
	repo := gitea.NewRepository(author, "infra")
	repo.Grant(bot, "write")
	repo.Grant(reviewer, "write")
	network := func(name string) string {
		return `resource "terraform_data" "net" { triggers_replace = "` + name + `" }
output "net" { value = { id = terraform_data.net.id, zone = terraform_data.net.id == "" ? "" : "a" } }`
	}
	repo.Push(author, "main", map[string]string{"README.md": "infra"})
	s := newServer(t, "--poll-interval=1h")
	repo.AddWebhook(s.client.URL+protocol.WebhookPath(protocol.DefaultOrganization, "infra"), "hook")
	s.apply(doc("Secret", "forge", "{data: {token: "+bot.Token+", hook: hook}}") +
		doc("Repository", "infra", "{url: '"+repo.URL+"', forge: gitea, secret: forge, "+
			"webhookSecret: {secret: forge, key: hook}, documents: furrow/}")).exits(0)

	// review takes a change through a pull request, and returns that once both workspaces have applied it.
	review := func(branch string, changed map[string]string) int {
		head := repo.Push(author, branch, changed)
		number := repo.Open(author, branch, branch)
		eventually(t, "the preview passes", func() bool {
			statuses := repo.Statuses(head)
			return len(statuses) > 0 && statuses[0].Status == "success"
		})
		repo.Approve(reviewer, number, head)
		repo.Merge(author, number, "squash")
		s.await("app", "applied on the review", func(st *protocol.WorkspaceStatus) bool {
			runs := s.runs("app")
			return st.Phase == workspace.Ready && len(runs) == number && runs[0].Done
		})
		return number
	}
	review("new", map[string]string{
		"furrow/all.yaml": doc("Workspace", "network", "{source: ../network, approval: reviewed}") +
			doc("Workspace", "app", "{source: ../app, approval: reviewed, varsFrom: {net: {workspace: network, output: net}}}"),
		"network/main.tf": network("one"),
		"app/main.tf": `variable "net" {}
resource "terraform_data" "server" { input = var.net.id }
resource "terraform_data" "disk" { triggers_replace = var.net.zone }`,
	})
	// The preview must replace the disk, whose zone is unknown. The real plan leaves it.
	number := review("wider", map[string]string{"network/main.tf": network("two")})
	last := s.runs("app")[0]
	equal(t, "what the dependent's apply destroyed", last.Counts.Destroy, 0)
	s.ok("furrow", "get", "run", last.ID).says("matches the preview of pull request #2 of infra, which rita approved")
	s.ok("furrow", "audit").says("run.review", "#2 of infra, which rita approved")
	eventually(t, "the comment says that both plans matched", func() bool {
		return strings.Count(repo.Comments(number, bot)[0], "| yes") == 2
	})

	repo.Push(author, "main", map[string]string{"network/main.tf": network("three")})
	waiting := s.awaitPhase("network", workspace.NeedsApproval)
	equal(t, "whether the status says why", strings.Contains(waiting.Message, "No merged pull request"), true)
}
