package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/testenv"
)

// motoAccount asks moto itself what exists.
type motoAccount struct {
	t *testing.T
	*testenv.AWS
}

func (m motoAccount) ask(service, body string, header http.Header) string {
	m.t.Helper()
	req, err := http.NewRequestWithContext(m.t.Context(), http.MethodPost, m.URL, strings.NewReader(body))
	must(m.t, err)
	req.Header, req.Close = header, true
	req.Header.Set(
		"Authorization",
		"AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/"+service+"/aws4_request, SignedHeaders=host, Signature=0",
	)
	resp, err := http.DefaultClient.Do(req)
	must(m.t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	must(m.t, err)
	equal(m.t, "the status of "+body, resp.StatusCode, http.StatusOK)
	return string(answer)
}

func (m motoAccount) query(service, action string) string {
	m.t.Helper()
	return m.ask(service, "Action="+action, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}})
}

// census counts the module's resources, and gives its parameters' values.
func (m motoAccount) census() string {
	m.t.Helper()
	count := func(service, action, pattern string) int {
		return len(regexp.MustCompile(pattern).FindAllString(m.query(service, action), -1))
	}
	var found struct{ Parameters []struct{ Value string } }
	must(m.t, json.Unmarshal([]byte(m.ask("ssm", `{"Path": "/shop/setting"}`, http.Header{
		"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {"AmazonSSM.GetParametersByPath"},
	})), &found))
	values := map[string]int{}
	for _, parameter := range found.Parameters {
		values[strings.TrimRight(parameter.Value, "-0123456789")]++
	}
	return fmt.Sprintf("vpcs %d, subnets %d, groups %d, roles %d, topics %d, parameters %v",
		count("ec2", "DescribeVpcs", `<value>shop</value>`), count("ec2", "DescribeSubnets", `<cidrBlock>10\.0\.`),
		count("ec2", "DescribeSecurityGroups", `<groupName>shop-web<`), count("iam", "ListRoles", `<RoleName>shop-`),
		count("sns", "ListTopics", `:shop-events-`), values)
}

func aws20Module(t *testing.T) string {
	t.Helper()
	module, err := os.ReadFile("testdata/aws20/main.tf")
	must(t, err)
	return string(module)
}

// awsLifecycle is one way to apply a module with name = "shop", and to destroy it.
type awsLifecycle struct {
	// apply returns the output vpc_id.
	apply   func(module string) string
	destroy func()
}

func (l awsLifecycle) check(moto motoAccount) {
	t := moto.t
	t.Helper()
	module := aws20Module(t)
	vpc := l.apply(module)
	equal(t, "what moto has", moto.census(), "vpcs 1, subnets 3, groups 1, roles 3, topics 2, parameters map[value:10]")
	equal(t, "that moto has "+vpc, strings.Contains(moto.query("ec2", "DescribeVpcs"), "<vpcId>"+vpc+"<"), true)

	changed := strings.NewReplacer(
		`"value-`, `"changed-`, "count      = 3", "count      = 2", "count = 2", "count = 3",
	).Replace(module)
	equal(t, "the VPC after the change", l.apply(changed), vpc)
	equal(t, "what moto has", moto.census(), "vpcs 1, subnets 2, groups 1, roles 3, topics 3, parameters map[changed:10]")

	l.destroy()
	equal(t, "what moto has", moto.census(), "vpcs 0, subnets 0, groups 0, roles 0, topics 0, parameters map[]")
}

func TestAWSFromTheStockCLI(t *testing.T) {
	t.Parallel()
	moto := motoAccount{t, testenv.Moto(t)}
	s := newServer(t, moto.Env()...)
	c := s.cloudDir("terraform", "shop", aws20Module(t))
	awsLifecycle{
		apply: func(module string) string {
			c.configure(module)
			c.applyNow("-var", "name=shop").says(`resource "aws_ssm_parameter" "setting" {`, "Apply complete!")
			return c.do("output", "-raw", "vpc_id").stdout.String()
		},
		destroy: func() { c.do("destroy", "-auto-approve", "-var", "name=shop").says("20 destroyed") },
	}.check(moto)
}

func TestAWSByDeclaration(t *testing.T) {
	t.Parallel()
	moto := motoAccount{t, testenv.Moto(t)}
	s := newServer(t, moto.Env()...)
	awsLifecycle{
		apply: func(module string) string {
			s.write(files{"shop/main.tf": module})
			s.apply(
				doc("Workspace", "shop", "{source: ./shop, engine: {binary: tofu}, approval: auto, vars: {name: shop}}"),
				"--wait",
			).exits(0)
			return strings.Trim(string(s.awaitPhase("shop", workspace.Ready).Outputs["vpc_id"]), `"`)
		},
		destroy: func() { s.ok("furrow", "delete", "workspace", "shop", "--wait", "--yes") },
	}.check(moto)
}
