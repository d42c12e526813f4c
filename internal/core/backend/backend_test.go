package backend

import (
	"encoding/json"
	"strings"
	"testing"

	"furrow/internal/core/engine"
)

func recorded(t *testing.T, kind, config, workspace string, env ...string) Target {
	t.Helper()
	variables := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	target, err := Recorded(kind, []byte(config), workspace, variables)
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func inProfile(t *testing.T, c Config, key, workspace string) Target {
	t.Helper()
	target, err := c.Target(key)
	if err != nil {
		t.Fatal(err)
	}
	return target.In(workspace, nil)
}

func TestSpellingsOfOnePlaceShareAClaim(t *testing.T) {
	s3, gcs := Config{S3: &S3{Bucket: "b"}}, Config{GCS: &GCS{Bucket: "b"}}
	azure := Config{AzureRM: &AzureRM{StorageAccount: "acct", Container: "c"}}
	raw := Config{Raw: "terraform {\nbackend \"http\" { address = \"https://h/s/" + KeyPlaceholder + "\" }\n}"}
	places := [][]Target{
		{
			inProfile(t, s3, "app", ""),
			inProfile(t, s3, "app", "default"),
			recorded(t, "s3", `{"bucket":"b","key":"app","region":"eu-west-1","workspace_key_prefix":"x","acl":null}`, ""),
		},
		{
			inProfile(t, s3, "app", "prod"),
			inProfile(t, s3, "env:/prod/app", ""),
			recorded(t, "s3", `{"bucket":"b","key":"app"}`, "prod"),
		},
		{
			recorded(t, "s3", `{"bucket":"b","key":"app","workspace_key_prefix":"envs"}`, "prod"),
			recorded(t, "s3", `{"bucket":"b","key":"envs//prod/app"}`, ""),
		},
		{inProfile(t, gcs, "app", ""), recorded(t, "gcs", `{"bucket":"b","prefix":"/app/"}`, "default")},
		{inProfile(t, gcs, "app/", "prod"), recorded(t, "gcs", `{"bucket":"b","prefix":"app"}`, "prod")},
		{recorded(t, "gcs", `{"bucket":"b","prefix":null}`, ""), recorded(t, "gcs", `{"bucket":"b","prefix":"/"}`, "")},
		{
			inProfile(t, azure, "appenv:prod", ""),
			recorded(t, "azurerm", `{"storage_account_name":"ACCT","container_name":"c","key":"app","access_key":"hunter2"}`,
				"prod"),
		},
		{
			inProfile(t, raw, "app", ""),
			recorded(t, "http", `{"address":"https://u:hunter2@H:443/s/app/"}`, ""),
			recorded(t, "http", `{"address":null}`, "", "TF_HTTP_ADDRESS=https://h/s/app"),
		},
		{
			recorded(t, "http", `{"address":"https://h/s/app?a=1&token=hunter2"}`, ""),
			recorded(t, "http", `{"address":"https://h/s/app?token=hunter2&a=1"}`, ""),
		},
		{
			recorded(t, "pg", `{"conn_str":"postgres://u:hunter2@localhost:5432/db?sslmode=disable"}`, ""),
			recorded(t, "pg",
				`{"conn_str":"password='hunter2 dbname=x' host=127.0.0.1 dbname=db","schema_name":"terraform_remote_state"}`, ""),
			recorded(t, "pg", `{"conn_str":null}`, "", "PG_CONN_STR=postgresql://localhost/db"),
		},
		{recorded(t, "pg", `{"conn_str":"postgres://localhost/db"}`, "prod")},
		{
			recorded(t, "consul", `{"path":"a/b","access_token":"hunter2"}`, ""),
			recorded(t, "consul", `{"path":"a/b/","address":"localhost:8500"}`, ""),
		},
		{
			recorded(t, "kubernetes", `{"secret_suffix":"s"}`, ""),
			recorded(t, "kubernetes", `{"secret_suffix":"s","namespace":"default","exec":[]}`, ""),
		},
		{recorded(t, "etcdv3", `{"prefix":"a","password":"hunter2"}`, "")},
	}
	for i, spellings := range places {
		for _, a := range spellings {
			if strings.Contains(a.Location, "hunter2") {
				t.Errorf("%s holds a secret", a)
			}
			for j, others := range places {
				for _, b := range others {
					if want := i == j; (a.Claim() == b.Claim()) != want || a.Same(b) != want {
						t.Errorf("whether %s and %s are one place: want %t", a, b, want)
					}
				}
			}
		}
	}
}

// These bytes are in the fingerprints that the first release stored.
func TestAProfilesBackendIsDeclaredAsItAlwaysWas(t *testing.T) {
	const want = `{"type":"s3","location":"s3://b/k","hcl":"terraform {\n  backend \"s3\" {\n    bucket       = \"b\"\n` +
		`    key          = \"k\"\n    region       = \"us-east-1\"\n    use_lockfile = true\n    endpoints = {\n      s3 ` +
		`= \"http://e\"\n    }\n` +
		`    skip_credentials_validation = true\n    skip_metadata_api_check     = true\n    skip_region_validation   ` +
		`   = true\n` +
		`    skip_requesting_account_id  = true\n    use_path_style              = true\n  }\n}\n"}`
	got, err := json.Marshal(inProfile(t, Config{S3: &S3{Bucket: "b", Endpoint: "http://e"}}, "k", "").Declared())
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	if got := (Target{Lookup: &Lookup{}}).Declared(); got != (Target{}) {
		t.Errorf("a lookup that nobody asked for is declared as %+v", got)
	}
}

func TestS3IsWordedForEachEngine(t *testing.T) {
	locked := inProfile(t, Config{S3: &S3{Bucket: "b", Endpoint: "http://e", DynamoDBTable: "locks"}}, "k", "")
	unlocked := inProfile(t, Config{S3: &S3{Bucket: "b"}}, "k", "")
	for _, c := range []struct {
		version, has, lacks string
		lockFile            bool
	}{
		{
			"1.5.7", "endpoint dynamodb_endpoint force_path_style",
			"endpoints use_path_style skip_s3_checksum skip_requesting_account_id", false,
		},
		{"1.6.1", "endpoints use_path_style skip_requesting_account_id", "endpoint skip_s3_checksum", false},
		{"1.9.8", "endpoints skip_s3_checksum", "force_path_style", false},
		{"1.10.0", "endpoints skip_s3_checksum dynamodb_table", "force_path_style", true},
	} {
		e := engine.Choice{Binary: engine.Terraform, Version: c.version}
		worded := locked.ForEngine(e)
		sets := func(name string) bool { return strings.Contains(worded.HCL, " "+name+" ") }
		for name := range strings.FieldsSeq(c.has + " " + c.lacks) {
			if sets(name) != strings.Contains(" "+c.has+" ", " "+name+" ") {
				t.Errorf("%s is wrong about %s:\n%s", c.version, name, worded.HCL)
			}
		}
		if sets("use_lockfile") != c.lockFile || !worded.Same(locked) || locked.CheckLocking(e) != nil {
			t.Errorf("%s gets %+v", c.version, worded)
		}
		if err := unlocked.CheckLocking(e); (err == nil) != c.lockFile {
			t.Errorf("%s with no table: %v", c.version, err)
		}
	}
}

func TestSettingsRefuseSecrets(t *testing.T) {
	for text, refused := range map[string]bool{
		`{"key":"prod/token","encrypt":true,"assume_role":{"role_arn":"arn:aws:iam::1:role/a"}}`: false,
		`{"address":"https://h:8443/a@b","credentials":"/etc/gcp.json"}`:                         false,
		`{"conn_str":"postgres://user@h/db"}`:                                                    false,
		`{"secret_key":"hunter2"}`:                                                               true,
		`{"conn_str":"postgres://u:hunter2@h/db"}`:                                               true,
		`{"conn_str":"host=h password = hunter2"}`:                                               true,
		`{"address":"https://h/s?access_token=hunter2"}`:                                         true,
		`{"credentials":"{\"private_key\": \"hunter2\"}"}`:                                       true,
		`{"assume_role_with_web_identity":{"web_identity_token":"hunter2"}}`:                     true,
		`{"headers":{"Authorization":"Bearer hunter2"}}`:                                         true,
		`{"a=b":"c"}`:  true,
		`{"key":null}`: true,
	} {
		var settings Settings
		if err := json.Unmarshal([]byte(text), &settings); err != nil {
			t.Fatal(err)
		}
		problems := settings.Validate()
		said, _ := json.Marshal(problems)
		if (len(problems) > 0) != refused || strings.Contains(string(said), "hunter2") {
			t.Errorf("%s: %s", text, said)
		}
	}
}

func FuzzRecorded(f *testing.F) {
	f.Add("s3", `{"bucket":"b","key":"${a}%{b}","assume_role":{"role_arn":"r","tags":null},"shared_config_files":["a"]}`)
	f.Add("kubernetes", `{"secret_suffix":"s","exec":[{"command":"c","args":["a"],"env":{}}]}`)
	f.Add("pg", `{"conn_str":"host='a\\'' port=1"}`)
	f.Add("http", `{"address":"http://[::1]:80/%zz?a"}`)
	f.Fuzz(func(t *testing.T, kind, config string) {
		target, err := Recorded(kind, []byte(config), "", nil)
		if err == nil && (target.Digest == "" || !target.Same(target)) {
			t.Errorf("%+v", target)
		}
	})
}
