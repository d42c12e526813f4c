package discover

import (
	"strings"
	"testing"
)

const atlantisSample = `version: 3
projects:
  - &app
    name: app-staging
    dir: ./app/
    workflow: staging
    terraform_version: v1.10.0
    autoplan:
      when_modified: ["*.tf*", "../modules/**", "../policies/*.json", "!README.md"]
    depends_on: [net]
  - <<: *app
    name: app-prod
    workflow: prod
    apply_requirements: [approved]
  - name: net
    dir: net
    workspace: blue
    terraform_distribution: opentofu
  - dir: gone
workflows:
  staging:
    plan:
      steps:
        - init:
            extra_args: [-backend-config=key=$PROJECT_NAME, -backend-config=secret_key=hunter2]
        - plan:
            extra_args: ["-var-file", "staging.tfvars", "-var", "size=1", "-lock=false"]
  prod:
    plan:
      steps:
        - run: ./render.sh
        - run: |
            terraform$ATLANTIS_TERRAFORM_VERSION init -backend-config=prod.hcl
            terraform plan -input=false -out $PLANFILE \
              -var-file=../shared/prod.tfvars -var token=$TOKEN
`

var atlantisFiles = files{
	"app/main.tf": own("s3", `bucket = "b"`) + calls("../modules/m"), "modules/m/main.tf": "",
	"app/staging.tfvars": "", "app/prod.hcl": `key = "prod"`, "shared/prod.tfvars": "",
	"net/main.tf": s3("net"), "net/env/blue.tfvars": "", "old/main.tf": s3("old"),
}

func withAtlantis(text string) files {
	tree := files{atlantisFile: text}
	for name, content := range atlantisFiles {
		tree[name] = content
	}
	return tree
}

func TestAtlantisProjectsBecomeWorkspaces(t *testing.T) {
	const terraform = " paths:[../policies/*.json],engine:{binary:terraform,version:1.10.0},"
	sample := example{
		files: withAtlantis(atlantisSample),
		want: []string{
			"app-prod" + terraform +
				"varFiles:[../shared/prod.tfvars],dependsOn:[net],backendConfigFiles:[prod.hcl],approval:manual",
			"app-staging" + terraform +
				"varFiles:[staging.tfvars],textVars:{size:1},dependsOn:[net],backendConfig:{key:app-staging}",
			"net engine:{binary:tofu},varFiles:[env/blue.tfvars],terraformWorkspace:blue",
			"old",
		},
		notes: []string{
			"atlantis.yaml:19: gone holds no module", "atlantis.yaml:3: The backend's secret_key is left out",
			"atlantis.yaml:31: This step is not carried over", "atlantis.yaml:32: A value of -var comes from",
			"old: No project in atlantis.yaml runs this root",
		},
	}
	windows := sample
	windows.files = withAtlantis("\ufeff" + strings.ReplaceAll(atlantisSample, "\n", "\r\n"))
	check(t, map[string]example{
		"sample": sample, "as Windows saves it": windows,
		"a pattern, and a name that a path has": {
			files: files{
				atlantisFile:  "projects: [{dir: 'e/**'}, {dir: b, name: e.a}]",
				"e/a/main.tf": s3("a"), "b/main.tf": s3("b"),
			},
			want: []string{"e.a engine:{binary:terraform}", "e.a---" + withDigest("", "e.a", "e/a\x00e.a")[6:] +
				" engine:{binary:terraform}"},
		},
	})
}

func TestABadAtlantisFileIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"projects:\n  - name: a":                                   "atlantis.yaml:2",
		"projects:\n  - dir: ../up":                                "give a directory in the repository",
		"projects: app":                                            "atlantis.yaml:1",
		"project:\n  - dir: app":                                   "did you mean projects?",
		"projects:\n  - dir: app\n    depends_on: net":             "atlantis.yaml:3",
		"projects:\n  - dir: app\n    terraform_distribution: tfo": "give terraform or opentofu",
		"projects:\n\t- dir: app":                                  "atlantis.yaml:2",
	} {
		_, err := Run(t.Context(), Options{Dir: write(t, files{atlantisFile: text})})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzAtlantis(f *testing.F) {
	f.Add(atlantisSample)
	f.Add("projects: [{dir: '*', name: '', depends_on: [''], workflow: w}]\nworkflows: {w: {plan: {steps: [{env: {}}]}}}")
	f.Fuzz(func(t *testing.T, text string) {
		result, err := Run(t.Context(), Options{Dir: write(t, withAtlantis("\n"+text))})
		if err == nil {
			requireSound(t, result)
		}
	})
}
