package resolve

import (
	"maps"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

func TestARepeatTakesOnlyNewCredentials(t *testing.T) {
	applied := map[string]string{
		"TF_VAR_token":      "old",
		"AWS_REGION":        "north",
		"TAG":               "a",
		"AWS_ACCESS_KEY_ID": "k1",
		"AWS_PROFILE":       "p",
		"ODD":               "s1",
	}
	today := map[string]string{
		"TF_VAR_token":      "s2",
		"TF_VAR_x":          "2",
		"TF_CLI_ARGS_plan":  "-destroy",
		"AWS_REGION":        "south",
		"AWS_ACCESS_KEY_ID": "k2",
		"ODD":               "s2",
		"HTTPS_PROXY":       "p",
	}
	want := map[string]string{
		"TF_VAR_token":      "old",
		"AWS_REGION":        "north",
		"TAG":               "a",
		"AWS_ACCESS_KEY_ID": "k2",
		"ODD":               "s2",
		"HTTPS_PROXY":       "p",
	}
	if got := withCredentials(applied, today, []string{"s1", "s2"}); !maps.Equal(got, want) {
		t.Errorf("the environment is %v, want %v", got, want)
	}

	got := providersWithCredentials(`provider "aws" {
  region     = "north"
  secret_key = "s1"
  default_tags { tags = { team = "a" } }
}
provider "odd" { size = 1 }
provider "short" { token = "s1" }
`, `provider "aws" {
  region     = "south"
  secret_key = "s2"
  assume_role { role_arn = "r" }
  default_tags { tags = { team = "b" } }
}
provider "odd" {
  size = 2
  word = "s2"
}
provider "short" { token = "s2" }
`, []string{"s1", "s2"})
	if _, diags := hclsyntax.ParseConfig([]byte(got), "", hcl.InitialPos); diags.HasErrors() {
		t.Fatalf("%v in:\n%s", diags, got)
	}
	const wantBlocks = `provider "aws" { region = "north" default_tags { tags = { team = "a" } } secret_key = "s2" ` +
		`assume_role { role_arn = "r" } } ` +
		`provider "odd" { size = 1 word = "s2" } provider "short" { token = "s2" }`
	if flat := strings.Join(strings.Fields(got), " "); flat != wantBlocks {
		t.Errorf("the providers are\n%s\nwant\n%s", flat, wantBlocks)
	}
}
