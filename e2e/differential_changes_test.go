package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

const (
	specimenVariables = `variable "round" {}
variable "text" {}
output "round" { value = var.round }
`
	farExpiry = "2999-01-01T00:00:00Z"
)

// newFileSpecimen has only providers that start quickly.
func newFileSpecimen(t *testing.T, engine string) *specimen {
	e := newProbeEstate(t)
	e.cloud.write(files{"far/keep": "", "read": "a", "cached": "a", "function": "a", "local": "a", "unused": "a"})
	s := &specimen{
		estate: e, engine: engine, plain: newShell(t, "TF_CLI_CONFIG_FILE="+testenv.TestProvider(t).Config),
		vars: map[string]string{"text": "a", "expiry": farExpiry},
		tree: files{"extra.tf": "", "note.txt": "a", "main.tf": e.probeModule(specimenVariables + `variable "expiry" {}
provider "probe" {
  alias     = "far"
  directory = "CLOUD/far"
}
resource "probe_file" "near" {
  name    = "managed"
  content = var.text
}
resource "probe_file" "far" {
  provider = probe.far
  name     = "managed"
  content  = var.text
}
resource "local_file" "f" {
  filename = "CLOUD/made"
  content  = data.local_file.note.content
}
resource "time_rotating" "r" { rotation_rfc3339 = var.expiry }
data "local_file" "note" { filename = "${path.module}/note.txt" }
data "local_file" "outside" { filename = "CLOUD/local" }
data "probe_read" "r" { name = "read" }
data "probe_read" "unused" { name = "unused" }
data "probe_cached" "c" { name = "cached" }
resource "terraform_data" "reads" {
  input = [data.probe_read.r.value, data.probe_cached.c.value, data.local_file.outside.content]
}
output "function" { value = provider::probe::read("CLOUD/function") }`)},
	}
	managed := []string{"managed", "far/managed", "made"}
	read := []string{"read", "cached", "function", "local", "unused"}
	s.mutations = []mutation{
		{"file", func() func() { return s.tamper(managed, s.fresh()) }},
		{"file", func() func() { return s.tamper(managed, "") }},
		{"file", func() func() { return s.tamper(read, s.fresh()) }},
		{"file", func() func() { return s.tamper(read, s.fresh()) }},
		{"file", func() func() { return s.tamper(read, "") }},
		{"variable", func() func() { return s.redeclare(s.vars, "text", s.fresh()) }},
		{"configuration", s.reconfigure},
		{"state", s.rollBack},
		{"time", s.expire},
	}
	return s
}

// tamper overwrites one of the files in the cloud. A file with no content is removed.
func (s *specimen) tamper(names []string, content string) func() {
	name := names[s.random.IntN(len(names))]
	set := func(content string) {
		if content == "" {
			must(s.t, os.RemoveAll(s.cloud.path(name)))
		} else {
			s.cloud.write(files{name: content})
		}
	}
	old := s.cloud.read(name)
	set(content)
	return func() { set(old) }
}

// reconfigure prefers changes that make no call to a provider, and so can be seen only in the tree.
func (s *specimen) reconfigure() func() {
	word := s.fresh()
	edits := [][2]string{
		{"note.txt", word},
		{"extra.tf", "# " + word},
		{"extra.tf", `resource "terraform_data" "` + word + `" {}`},
		{"extra.tf", `output "` + word + `" { value = 1 }`},
	}
	edit := edits[s.random.IntN(len(edits))]
	return s.redeclare(s.tree, edit[0], edit[1])
}

// rollBack makes a random version of the state current. With only one version, it makes another.
func (s *specimen) rollBack() func() {
	var current int64
	var others []int64
	for _, version := range decode[[]protocol.StateVersion](s.ok("furrow", "state", "list", "ws", "-o", "json")) {
		if version.Current {
			current = version.Serial
		} else {
			others = append(others, version.Serial)
		}
	}
	if len(others) == 0 {
		s.applyAll()
		s.check()
		return s.rollBack()
	}
	set := func(serial int64) { s.ok("furrow", "state", "rollback", "ws", strconv.FormatInt(serial, 10)) }
	set(others[s.random.IntN(min(len(others), 5))])
	return func() { set(current) }
}

// expire applies an expiry that is near, leaves a trace from before it, and waits until it has passed.
// That check is not compared, since the expiry might fall between it and the plain plan.
func (s *specimen) expire() func() {
	s.applyAll()
	expiry := time.Now().Add(2*time.Second + min(2*s.slowest, 20*time.Second)).Truncate(time.Second)
	s.vars["expiry"] = expiry.UTC().Format(time.RFC3339)
	s.applyAll()
	s.check()
	time.Sleep(time.Until(expiry.Add(time.Second)))
	return func() {
		s.vars["expiry"], s.undos = farExpiry, nil
		s.applyAll()
	}
}

func newAWSSpecimen(t *testing.T, engine string) *specimen {
	moto := motoAccount{t, testenv.Moto(t)}
	s := &specimen{
		estate: newEstate(t, moto.Env()...), engine: engine, plain: newShell(t, moto.Env()...),
		vars: map[string]string{"text": "a"},
		tree: files{"main.tf": specimenVariables + `provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}
resource "aws_sns_topic" "t" {
  name         = "t"
  display_name = var.text
  tags         = { Team = "a", Tier = "a" }
}
resource "aws_ssm_parameter" "p" {
  name  = "/p"
  type  = "String"
  value = "a"
}`},
	}
	const topic = "arn:aws:sns:us-east-1:123456789012:t"
	ssm := func(action, body string) {
		moto.ask("ssm", body, http.Header{
			"Content-Type": {"application/x-amz-json-1.1"},
			"X-Amz-Target": {"AmazonSSM." + action},
		})
	}
	// setting changes one value in moto, and remembers it for the undoing of the next change.
	setting := func(set func(value string)) mutation {
		current := "a"
		return mutation{"moto", func() func() {
			old := current
			current = s.fresh()
			set(current)
			return func() { current = old; set(old) }
		}}
	}
	parameter := func(value string) {
		ssm("PutParameter", fmt.Sprintf(`{"Name": "/p", "Type": "String", "Value": %q, "Overwrite": true}`, value))
	}
	s.mutations = []mutation{
		setting(parameter),
		setting(func(value string) {
			moto.query("sns", "SetTopicAttributes&TopicArn="+topic+"&AttributeName=DisplayName&AttributeValue="+value)
		}),
		setting(func(value string) {
			moto.query("sns", strings.Join([]string{
				"TagResource", "ResourceArn=" + topic, "Tags.member.1.Key=Team", "Tags.member.1.Value=" + value,
			}, "&"))
		}),
		{"moto", func() func() {
			ssm("DeleteParameters", `{"Names": ["/p"]}`)
			return func() { parameter("a") }
		}},
	}
	return s
}
