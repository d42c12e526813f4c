package e2e

import (
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

func TestWebFollowsAPreviewAndCancelsIt(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	edge := s.newStandIn()
	b := s.visit().click("Previews").shows("No previews")
	const hostile = `aws_vpc.main["<img src=x onerror=alert(1)>"]`
	s.write(files{"docs.yaml": inlineDoc("network", echoModule, "vars: {v: 1}", "pool: edge", "approval: manual") +
		inlineDoc("broken", echoModule, "vars: {v: 1}", "pool: edge", "dependsOn: [network]") +
		inlineDoc("slow", echoModule, "vars: {v: 1}", "pool: edge", "dependsOn: [broken, network]")})
	command := s.start("furrow", "plan", "-f", "docs.yaml").awaitOutput("queued")
	previews, err := s.client.Previews(t.Context(), 1)
	must(t, err)
	address := protocol.PreviewPath(protocol.DefaultOrganization, previews[0].ID)

	unreloaded := b.watch(address)
	b.phase("network", "Queued").phase("slow", "Waiting")
	edge.planned(edge.take(),
		resourceChange("aws_eip.nat", `["create"]`, "null", `{"domain": "vpc"}`),
		resourceChange(hostile, `["delete", "create"]`, `{"cidr": "10.0.0.0/16"}`, `{"cidr": "10.1.0.0/16"}`))
	b.phase("network", "+2 ~0 -1").showsIn("#losses", "Replace "+hostile+" in network")
	b.showsIn("#workspace-network", "Why: new.", `"10.0.0.0/16" → "10.1.0.0/16"`, "It would not be applied at once")
	b.clickOn(find("summary", `e.innerText.includes("aws_eip.nat")`)).shows(`domain = "vpc"`)
	must(t, edge.take().Finish(t.Context(), run.Result{Outcome: run.Failed, Message: "Error: No valid credentials"}))
	b.showsIn("#workspace-broken", "Failed", "No valid credentials", "comes after network").inspect("preview")
	unreloaded()

	b.click("See the run and its log").showsIn("#details", "network", "A preview, for").click(previews[0].ID)
	b.click("Cancel preview").clickOn(find("dialog[open] button", `e.innerText === "Cancel preview"`))
	b.shows("The preview was canceled").phase("slow", "Not planned")
	command.wait().exits(1).says("The preview was canceled")
	b.click("Previews").showsIn("#previews", "Canceled").inspect("previews")
}
