package planjson_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/drift"
	"furrow/internal/core/run"
	"furrow/internal/terraform/planjson"
	"furrow/internal/testenv"
)

func awsModule(sshPort int, databaseCIDR, lastEffect, description string) string {
	return fmt.Sprintf(`
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}
provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
}
resource "aws_security_group" "db" {
  name = "db"
  dynamic "ingress" {
    for_each = { %[1]d = "10.0.0.0/8", 443 = "10.1.0.0/16", 5432 = %[2]q }
    content {
      from_port   = ingress.key
      to_port     = ingress.key
      protocol    = "tcp"
      cidr_blocks = [ingress.value]
    }
  }
}
resource "aws_security_group" "web" {
  name = "web"
  dynamic "ingress" {
    for_each = { 80 = %[4]q, 81 = "m", 82 = "n" }
    content {
      from_port   = ingress.key
      to_port     = ingress.key
      protocol    = "tcp"
      cidr_blocks = ["10.0.0.0/8"]
      description = ingress.value
    }
  }
}
resource "aws_iam_policy" "p" {
  name = "p"
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [for i in range(31) : { Sid = "S${i}", Effect = i == 30 ? %[3]q : "Deny", `+
		`Action = "s3:GetObject", Resource = "arn:aws:s3:::b${i}/*" }]
  })
}
output "group" { value = aws_security_group.db.id }`, sshPort, databaseCIDR, lastEffect, description)
}

// signedLines returns the lines that add, remove or change a value, without the engines' padding and punctuation.
func signedLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(strings.Join(strings.Fields(line), " "), ",")
		// Of values that are empty or open a deeper one, the engines print some and leave out others.
		if regexp.MustCompile(`^[-+~] `).MatchString(line) && !regexp.MustCompile(`([\[{(]|""|null)$`).MatchString(line) {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}

func openByHand(t *testing.T, moto *testenv.AWS, groupID string) {
	form := url.Values{
		"Action":                            {"AuthorizeSecurityGroupIngress"},
		"GroupId":                           {groupID},
		"IpPermissions.1.IpProtocol":        {"tcp"},
		"IpPermissions.1.FromPort":          {"3389"},
		"IpPermissions.1.ToPort":            {"3389"},
		"IpPermissions.1.IpRanges.1.CidrIp": {"203.0.113.0/24"},
	}
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, moto.URL, strings.NewReader(form.Encode()))
	testenv.Must(t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Authorization",
		"AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/ec2/aws4_request, SignedHeaders=host, Signature=0")
	resp, err := http.DefaultClient.Do(req)
	testenv.Must(t, err)
	defer resp.Body.Close()
	if answer, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK {
		t.Fatalf("moto answers %s: %s", resp.Status, answer)
	}
}

func TestAWSDiffsAreTheEngines(t *testing.T) {
	t.Parallel()
	moto := testenv.Moto(t)
	m := newModule(t, "tofu", awsModule(22, "10.2.0.0/16", "Deny", "a"))
	m.env = append(m.env, moto.Env()...)
	m.run("init")
	m.run("apply", "-auto-approve")
	applied := m.run("state", "pull")
	var state struct {
		Outputs struct{ Group struct{ Value string } }
	}
	testenv.Must(t, json.Unmarshal(applied, &state))
	openByHand(t, moto, state.Outputs.Group.Value)
	m.write("main.tf", awsModule(8022, "0.0.0.0/0", "Allow", "z"))
	drawn := string(m.run("plan", "-no-color", "-out=saved"))
	showJSON, schemas := m.run("show", "-json", "saved"), m.run("providers", "schema", "-json")

	plan := describe(t, showJSON, schemas, planjson.Options{})
	holds(t, drawn, "Plan: "+plan.Counts.String()+".")
	for _, change := range plan.Changes {
		got, want := signedLines(change.Text()), signedLines(section(drawn, change.Address))
		if len(got) == 0 || !slices.Equal(got, want) {
			t.Errorf("got\n%s\nThe engine prints\n%s", change.Text(), section(drawn, change.Address))
		}
	}
	holds(t, text(plan), `+ { + cidr_blocks = [ + "0.0.0.0/0" ]`, `- { - cidr_blocks = [ - "203.0.113.0/24" ]`,
		`~ policy = jsonencode({ ~ Statement = [ # 30 unchanged elements ~ { Action = "s3:GetObject" ~ Effect = "Deny" -> `+
			`"Allow" Resource = "arn:aws:s3:::b30/*" Sid = "S30" } ]`)

	// The new description moves its rule within the set.
	left := drift.Filter(plan.Changes, []drift.Pattern{{Attributes: []string{"ingress.*.description", "policy"}}})
	if len(left) != 1 || left[0].Address != "aws_security_group.db" {
		t.Errorf("the patterns leave %s", list(run.Plan{Changes: left}))
	}

	// Every plan's JSON has what its refresh found.
	refreshed := describe(t, showJSON, schemas, planjson.Options{RefreshOnly: true})
	outside, _ := run.FindChange(refreshed.Asides, "aws_security_group.db", true)
	if got := flat(outside); strings.Count(got, "from_port") != 1 ||
		!strings.Contains(got, `+ { + cidr_blocks = [ + "203.0.113.0/24" ]`) {
		t.Errorf("one rule was added by hand, but the diff is\n%s", outside.Text())
	}
}
