package previewreport

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"furrow/internal/core/preview"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

const page = "https://furrow.example/app/acme/-/previews/preview-1"

func dependent(name string) protocol.PreviewWorkspace {
	return protocol.PreviewWorkspace{
		Outcome: preview.Outcome{
			Name: name, Result: preview.Changes, Counts: run.Counts{Change: 1},
			Why: preview.Why{
				Upstreams: []preview.Upstream{{Name: "network", Route: preview.ByOutputs, Outputs: []string{"vpc_id"}}},
			},
		},
		Changes: []run.Change{{Address: "aws_lb.main", Action: run.Update, Diff: []run.DiffLine{
			{Op: run.Changed, Name: "vpc", Was: `"vpc-1"`, Value: "(known after apply)"},
		}}},
	}
}

func example() protocol.Preview {
	network := protocol.PreviewWorkspace{
		Outcome: preview.Outcome{
			Name: "network", Result: preview.Changes, Counts: run.Counts{Add: 2, Destroy: 1},
			Why:   preview.Why{Files: &run.Cause{Files: []run.ChangedFile{{Path: "network/main.tf"}}, Total: 1}},
			Waits: []preview.Wait{{Reason: preview.WaitApproval, Message: "It destroys, so it needs `furrow approve`."}},
		},
		Changes: []run.Change{
			{Address: "aws_eip.nat", Action: run.Create, Diff: []run.DiffLine{{Op: run.Added, Name: "n", Value: "1"}}},
			{Address: "aws_vpc.main", Action: run.Replace, Diff: []run.DiffLine{
				{Op: run.Changed, Name: "cidr", Was: `"10.0.0.0/16"`, Value: `"10.1.0.0/16"`, Forces: true},
			}},
		},
		Stages: []run.Stage{{PolicySets: []run.PolicySetResult{{Name: "cost", Policies: []run.PolicyResult{
			{Name: "tags", Enforcement: run.Mandatory, Status: run.StagePassed},
			{Name: "nat", Enforcement: run.Advisory, Status: run.StageFailed, Messages: []string{"ask @finance"}},
		}}}}},
	}
	return protocol.Preview{State: preview.Finished, Workspaces: []protocol.PreviewWorkspace{
		dependent("app"),
		{Outcome: preview.Outcome{
			Name: "broken", Effect: preview.New, Result: preview.Failed, Message: "Error: Missing argument\n  on main.tf",
		}},
		{Outcome: preview.Outcome{
			Name: "dns", Result: preview.Deferred, Message: "for_each needs a value that is not known yet.",
			Why: preview.Why{Upstreams: []preview.Upstream{{Name: "network", Route: preview.ByState}}},
		}},
		{Outcome: preview.Outcome{Name: "logs", Effect: preview.Renamed, RenamedFrom: "log", Result: preview.None}},
		network,
		dependent("shop"),
	}}
}

func same(t *testing.T, got, want string) {
	t.Helper()
	want = strings.ReplaceAll(want, "´", "`")
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestTextEndsWithASummaryThatBeginsWithLosses(t *testing.T) {
	same(t, Text(example(), page), `Plan for network: 2 to add, 0 to change, 1 to destroy.
  replace  aws_vpc.main
    ~ cidr = "10.0.0.0/16" -> "10.1.0.0/16" # forces replacement
  create   aws_eip.nat
    + n = 1

Plan for each of app, shop: 0 to add, 1 to change, 0 to destroy.
  update   aws_lb.main
    ~ vpc = "vpc-1" -> (known after apply)

────────────────────────────────────────────────────────────

Deletes and replacements:
  replace  network  aws_vpc.main

Workspaces:
  network  changes     +2 ~0 -1  change to network/main.tf
  broken   failed                new
  dns      deferred              reads the state of network
  app      changes     +0 ~1 -0  takes vpc_id from network
  shop     changes     +0 ~1 -0  takes vpc_id from network
  logs     no changes            renamed from log

Failed:
  broken: Error: Missing argument
        on main.tf

Deferred:
  dns: for_each needs a value that is not known yet.

Policies and run tasks:
  network: advisory policy cost/nat failed: ask @finance
  network: 1 check passed.

Would not be applied at once:
  network: It destroys, so it needs ´furrow approve´. (Approval)

6 workspaces: 1 failed, 3 with changes, 1 deferred, 1 unchanged; 1 to destroy, 2 to change, 2 to add.
https://furrow.example/app/acme/-/previews/preview-1
`)
}

func TestComment(t *testing.T) {
	c := Comment{
		Marker: "<!-- furrow -->", Preview: new(example()), PageURL: page, Head: "0123456789abcdef",
		Overlaps: []Overlap{{Number: 8, URL: "https://git.example/pulls/8", Workspaces: []string{"app"}}},
		Merge:    "fedcba9876543210",
		Applies: []Apply{
			{Workspace: "network", Result: "applied", RunURL: "https://furrow.example/run-1", Match: Matched},
			{Workspace: "app", Result: "waits for approval", Match: Differed, Differences: []string{"x.b is new."}},
		},
	}
	same(t, Markdown(c, 65536), `<!-- furrow -->

### Furrow: 6 workspaces: 1 failed, 3 with changes, 1 deferred, 1 unchanged; 1 to destroy, 2 to change, 2 to add

**Merged as** ´fedcba987654´

| Workspace | After the merge | Matched the preview |
|---|---|---|
| ´app´ | waits for approval | **no**: ´x.b´ is new. |
| ´network´ | [applied](https://furrow.example/run-1) | yes |

#### The preview before the merge

**Deletes and replacements**

- **replace** ´aws_vpc.main´ in ´network´

| Workspace | Result | Why |
|---|---|---|
| ´network´ | ´+2 ~0 -1´ | change to ´network/main.tf´ |
| ´broken´ | **failed** | new |
| ´dns´ | **deferred** | reads the state of ´network´ |
| ´app´ | ´+0 ~1 -0´ | takes ´vpc_id´ from ´network´ |
| ´shop´ | ´+0 ~1 -0´ | takes ´vpc_id´ from ´network´ |
| ´logs´ | no changes | renamed from ´log´ |

**Other open pull requests affect the same workspaces**

- [Pull request 8](https://git.example/pulls/8): ´app´

**Failed:** ´broken´

´´´text
│ Error: Missing argument
│   on main.tf
´´´

**Deferred**

- ´dns´: ´for_each´ needs a value that is not known yet.

**Policies and run tasks**

- ´network´: advisory policy ´cost/nat´ failed: ask ´@finance´
- ´network´: 1 check passed.

**Would not be applied at once**

- ´network´: It destroys, so it needs ´furrow approve´. (Approval)

<details><summary><code>network</code>: 2 to add, 0 to change, 1 to destroy</summary>

´´´diff
- replace aws_vpc.main
!     cidr = "10.0.0.0/16" -> "10.1.0.0/16" # forces replacement
+ create aws_eip.nat
+     n = 1
´´´

</details>

<details><summary><code>app</code>, <code>shop</code>: 0 to add, 1 to change, 0 to destroy, in each</summary>

´´´diff
! update aws_lb.main
!     vpc = "vpc-1" -> (known after apply)
´´´

</details>

For commit ´0123456789ab´. [See the whole preview](https://furrow.example/app/acme/-/previews/preview-1).`)
}

func TestCommentWithoutAPreview(t *testing.T) {
	c := Comment{Title: "Waiting to be allowed", Notices: []string{"Comment `/furrow allow 0123`."}, Head: "0123"}
	same(t, Markdown(c, 65536), "### Furrow: Waiting to be allowed\n\n**Note:** Comment `/furrow allow 0123`.\n\n"+
		"For commit `0123`.")
}

func TestDetailGivesWayInOrder(t *testing.T) {
	p := example()
	for i := range 200 {
		ws := dependent(fmt.Sprintf("zone-%03d", i))
		created := run.Change{Address: "aws_instance.new", Action: run.Create}
		for line := range 30 {
			created.Diff = append(created.Diff, run.DiffLine{Op: run.Added, Name: "fresh", Value: fmt.Sprint(i, line)})
		}
		ws.Changes = append(ws.Changes, created)
		p.Workspaces = append(p.Workspaces, ws)
	}
	c := Comment{Marker: "<!-- furrow -->", Preview: &p, PageURL: page}
	// Each of these must outlast those before it.
	order := []string{
		"fresh =", "vpc =", "+ create aws_instance.new", "`zone-199`", "**replace** `aws_vpc.main`", page, "1 failed",
	}
	lost := 0
	for limit := len(Markdown(c, all)); limit > 0; limit = limit * 9 / 10 {
		text := Markdown(c, limit)
		for lost < len(order) && !strings.Contains(text, order[lost]) {
			lost++
		}
		for _, later := range order[lost:] {
			if !strings.Contains(text, later) {
				t.Fatalf("in %d bytes, %q has gone before %q", limit, later, order[lost])
			}
		}
		if lost > 0 && lost < 5 && !strings.Contains(text, "no room for everything") {
			t.Fatalf("in %d bytes, the comment does not say that it is shortened", limit)
		}
	}
	if lost != len(order) {
		t.Errorf("%q never went", order[lost])
	}
}

func TestPlansThatWereCutShortAreNotCalledTheSame(t *testing.T) {
	a, b := dependent("a"), dependent("b")
	a.Changes[0].OmittedLines, b.Changes[0].OmittedLines = 5, 5
	if plans := distinctPlans([]protocol.PreviewWorkspace{a, b}); len(plans) != 2 {
		t.Errorf("there are %d plans", len(plans))
	}
}

func TestJSONKeepsTheContract(t *testing.T) {
	pending := []protocol.PreviewWorkspace{{Outcome: preview.Outcome{Name: "a", Result: preview.Pending}}}
	for want, p := range map[string]protocol.Preview{
		`"workspaces":[]`:    {State: preview.Finished},
		`"changes":[]`:       {State: preview.Planning, Workspaces: pending},
		`"result":"pending"`: {State: preview.Planning, Workspaces: pending},
		`{"address":"aws_lb.main","action":"update"`: example(),
	} {
		if got, _ := json.Marshal(JSON(p, page)); !strings.Contains(string(got), want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}

func TestHeadline(t *testing.T) {
	with := func(state preview.State, results ...preview.Result) (p protocol.Preview) {
		p.State = state
		for _, result := range results {
			p.Workspaces = append(p.Workspaces, protocol.PreviewWorkspace{Outcome: preview.Outcome{Result: result}})
		}
		return p
	}
	for want, p := range map[string]protocol.Preview{
		"No workspace is affected":              with(preview.Finished),
		"No changes in 1 workspace":             with(preview.Finished, preview.None),
		"Planning: 1 of 2 workspaces done":      with(preview.Planning, preview.None, preview.Pending),
		"2 workspaces: 1 deferred, 1 unchanged": with(preview.Finished, preview.None, preview.Deferred),
		"The preview was canceled":              with(preview.Canceled, preview.None),
		"The preview failed":                    with(preview.Errored),
	} {
		same(t, Headline(p), want)
	}
}
