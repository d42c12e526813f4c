package e2e

import (
	"fmt"
	"testing"

	"furrow/internal/core/variable"
	"furrow/internal/testenv"
)

func TestPipedValuesAndSecretFilesReadTheSameHoweverTheyAreSaved(t *testing.T) {
	t.Parallel()
	s := newServerOn(t, files{"key": testenv.Spellings(fmt.Sprintf("%064d\n", 7))["UTF-16LE"]}, "--workers=0")
	s.newHCPWorkspace()
	want := map[string]string{}
	set := func(input, stored string, flags ...string) {
		key := fmt.Sprint("v", len(want))
		want[key] = stored
		s.start("furrow", append([]string{"var", "set", "app", key}, flags...)...).input(input).exits(0)
	}
	for _, spelling := range []string{"BOM and CRLF", "UTF-16LE", "UTF-16BE"} {
		set(testenv.Spellings("a é😀\n")[spelling], "a é😀")
		set(testenv.Spellings("one\ntwo\n")[spelling], "one\ntwo\n")
		token := s.write(files{"token": testenv.Spellings(s.client.Token + "\n")[spelling]})
		token.ok("sh", "-c", `FURROW_TOKEN=$(cat token) furrow var list app`)
	}
	set("one\r\ntwo\r\n", "one\r\ntwo\r\n")
	set("\ufeffone\r\n", "\ufeffone\r\n", "--verbatim")
	s.start("furrow", "var", "set", "app", "bad").input("caf\xe9").exits(1).says("not UTF-8")

	stored := decode[[]variable.Variable](s.ok("furrow", "var", "list", "app", "-o", "json"))
	equal(t, "the number of variables", len(stored), len(want))
	for _, v := range stored {
		equal(t, v.Key, v.Value, want[v.Key])
	}
}

func TestValuesReachTheEngineAsTheyWouldWithoutFurrow(t *testing.T) {
	const big = "123456789012345678901234567890"
	windows := func(text string) string { return testenv.Spellings(text)["BOM and CRLF"] }
	module := files{
		"main.tf": windows(`variable "id" { default = 0 }
variable "release" { default = "" }
variable "country" { default = "" }
variable "text" {}
variable "wide" {}
output "o" { value = jsonencode([var.id, var.release, var.country, var.text, var.wide]) }
output "id" { value = var.id }
`),
		"terraform.tfvars":   windows("# é\ntext = <<END\none\ntwo\nEND\n"),
		"a.auto.tfvars.json": "{\r\n\"wide\": 9007199254740993}\r\n",
	}
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		plain := s.in("module").write(module)
		s.settle(sourceDoc(
			"app", "./module", "engine: {binary: "+engine+"}", "vars: {id: "+big+", country: NO}",
			"textVars: {release: 1.10}",
		))
		plain.write(files{
			"same.json": `{"id": ` + big + `, "release": "1.10", "country": "NO"}`,
		}).ok(engine, "apply", "-auto-approve", "-var-file=same.json")
		s.ok("furrow", "output", "app", "o", "--raw").says(
			plain.ok(engine, "output", "-raw", "o").says(big, `"1.10","NO"`, "9007199254740993").stdout.String(),
		)
		s.ok("furrow", "output", "app", "id").says(big)
		s.ok("furrow", "get", "workspace", "app", "-o", "json").says(`"vars": { "country": "NO", "id": `+
			big, `"outputs": { "id": `+big)
		s.ok("furrow", "get", "workspace", "app", "-o", "yaml").says(`vars: country: "NO" id: `+big, "outputs: id: "+
			big, `release: "1.10"`)

		// The engines do not read UTF-16, and Furrow passes on what they say.
		wide := files{"main.tf": `variable "text" {}`, "terraform.tfvars": testenv.Spellings("text = 1\n")["UTF-16LE"]}
		s.in("wide").write(wide).run(engine, "plan", "-no-color", "-input=false").exits(1).says("Invalid character encoding")
		s.apply(sourceDoc("wide", "./wide", "engine: {binary: "+engine+"}", "retry: {maxAttempts: 1}"), "--wait").exits(1)
		s.ok("furrow", "logs", "wide").says("Invalid character encoding", "terraform.tfvars")
	})
}
