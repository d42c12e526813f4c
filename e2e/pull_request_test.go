package e2e

import (
	"strconv"
	"strings"
	"testing"

	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

func TestAPullRequestAtGiteaIsPreviewedAndItsMergeIsReported(t *testing.T) {
	t.Parallel()
	const hookSecret, password = "between us", "hunter2-of-the-database"
	gitea := testenv.StartGitea(t)
	author, bot, outsider := gitea.AddUser("author"), gitea.AddUser("bot"), gitea.AddUser("outsider")
	repo := gitea.NewRepository(author, "infra")
	repo.Grant(bot, "write")
	repo.Grant(outsider, "read")
	network := func(name string) string {
		return `resource "terraform_data" "net" { triggers_replace = "` + name + `" }
output "id" { value = terraform_data.net.id }`
	}
	repo.Push(author, "main", map[string]string{
		"furrow/all.yaml": doc("Workspace", "network", "{source: ../network, approval: auto}") + "\n---\n" +
			doc("Workspace", "app", "{source: ../app, varsFrom: {net: {workspace: network, output: id}, "+
				"password: {secret: db, key: password}}}"),
		"network/main.tf": network("one"),
		"app/main.tf": `variable "net" {}
variable "password" {}
resource "terraform_data" "app" { input = "${var.net} ${var.password}" }`,
	})

	// Nothing is polled within the test, so every step must be woken.
	s := newServer(t, "--poll-interval=1h")
	repo.AddWebhook(s.client.URL+protocol.WebhookPath(protocol.DefaultOrganization, "infra"), hookSecret)
	s.apply(strings.Join([]string{
		doc("Secret", "db", "{data: {password: "+password+"}, projects: ['Default Project']}"),
		doc("Secret", "forge", "{data: {token: "+bot.Token+", hook: "+hookSecret+"}}"),
		doc("Repository", "infra", "{url: '"+repo.URL+"', forge: gitea, secret: forge, "+
			"webhookSecret: {secret: forge, key: hook}, documents: furrow/}"),
	}, "\n---\n"), "--wait").exits(0)

	await := func(number int, head, state string, texts ...string) string {
		t.Helper()
		var comments []string
		var statuses []testenv.GiteaStatus
		shown := poll(func() bool {
			statuses = repo.Statuses(head)
			comments = repo.Comments(number, bot)
			for _, text := range texts {
				if len(comments) == 0 || !strings.Contains(comments[0], text) {
					return false
				}
			}
			return len(statuses) > 0 && statuses[0].Status == state
		})
		if !shown || len(comments) != 1 {
			t.Fatalf("want %s and one comment with %q, have %+v and %q\n%s", state, texts, statuses, comments,
				s.ok("furrow", "get", "repository", "infra").stdout.String())
		}
		equal(t, "the status's name", statuses[0].Context, "furrow/default/infra")
		equal(t, "the first status", statuses[len(statuses)-1].Status, "pending")
		return comments[0]
	}

	head := repo.Push(author, "wider", map[string]string{"network/main.tf": "resource {"})
	number := repo.Open(author, "wider", "Widen the network")
	await(number, head, "failure", "network")
	head = repo.ForcePush(author, "wider", map[string]string{"network/main.tf": network("two")})
	comment := await(number, head, "success", "terraform_data.net", "terraform_data.app")
	equal(t, "whether the comment holds a secret", strings.Contains(comment, password), false)

	forked := repo.Fork(outsider).Push(outsider, "other", map[string]string{"network/main.tf": network("three")})
	other := repo.Open(outsider, "outsider:other", "Another way")
	await(other, forked, "pending", "/furrow allow "+forked)
	s.ok("furrow", "get", "repository", "infra").says("Widen the network", "passed", "notAllowed", forked)
	s.ok("furrow", "allow", "infra", strconv.Itoa(other), forked)
	await(other, forked, "success", "terraform_data.net", "Pull request "+strconv.Itoa(number))

	repo.Merge(author, number, "squash")
	await(other, forked, "failure", "conflicts", "network/main.tf")
	await(number, head, "success", "After the merge")
	eventually(t, "both applies are reported as matching", func() bool {
		comment = repo.Comments(number, bot)[0]
		return strings.Count(comment, "[applied]") == 2 && strings.Count(comment, "| yes |") == 2
	})
}
