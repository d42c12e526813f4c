package backend

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/core/fault"
)

// The limits on a spec's backend settings.
const (
	maxSettings     = 64
	maxSettingBytes = 8 << 10
)

// secretArguments are the arguments that hold a credential, with the variables that take their place.
var secretArguments = map[string]string{
	"access_key":                  "AWS_ACCESS_KEY_ID or ARM_ACCESS_KEY",
	"secret_key":                  "AWS_SECRET_ACCESS_KEY",
	"token":                       "AWS_SESSION_TOKEN or KUBE_TOKEN",
	"sse_customer_key":            "AWS_SSE_CUSTOMER_KEY",
	"sas_token":                   "ARM_SAS_TOKEN",
	"client_secret":               "ARM_CLIENT_SECRET",
	"client_certificate":          "ARM_CLIENT_CERTIFICATE or KUBE_CLIENT_CERT_DATA",
	"client_certificate_password": "ARM_CLIENT_CERTIFICATE_PASSWORD",
	"oidc_token":                  "ARM_OIDC_TOKEN",
	"oidc_request_token":          "ARM_OIDC_REQUEST_TOKEN",
	"access_token":                "GOOGLE_OAUTH_ACCESS_TOKEN or CONSUL_HTTP_TOKEN",
	"encryption_key":              "GOOGLE_ENCRYPTION_KEY",
	"password":                    "TF_HTTP_PASSWORD or KUBE_PASSWORD",
	"client_private_key_pem":      "TF_HTTP_CLIENT_PRIVATE_KEY_PEM",
	"http_auth":                   "CONSUL_HTTP_AUTH",
	"client_key":                  "KUBE_CLIENT_KEY_DATA",
	"secret_id":                   "TENCENTCLOUD_SECRET_ID",
	"security_token":              "ALICLOUD_SECURITY_TOKEN or TENCENTCLOUD_SECURITY_TOKEN",
	"private_key":                 "OCI_private_key",
	"private_key_password":        "OCI_private_key_password",
}

// secretText matches a value that holds a credential: in a URL, a connection string, a key file, a header or an object.
var secretText = regexp.MustCompile(`(?i)://[^/\s@]*:[^/\s@]+@|PRIVATE KEY-----|` +
	`\b(password|sig|authorization|private_key|client_secret|\w*token)"?\s*(=|"\s*:)`)

// Validate refuses names that no backend has, and secrets: a spec is shown to all its readers.
func (s Settings) Validate() (problems fault.Problems) {
	if len(s) > maxSettings {
		problems.Check(fault.New(fault.Invalid, "there are %d settings; the limit is %d", len(s), maxSettings))
		return problems
	}
	const remedy = "this is a secret, and a spec is shown to all who may read the workspace; "
	for _, name := range slices.Sorted(maps.Keys(s)) {
		variables, secret := secretArguments[strings.ToLower(name)]
		switch {
		case !hclsyntax.ValidIdentifier(name):
			problems.Add("this is not the name of a backend's argument; give a nested setting as a map, "+
				"and a file in backendConfigFiles", name)
		case len(s[name]) > maxSettingBytes:
			problems.Check(fault.New(fault.Invalid, "the value is longer than the limit of %d bytes", maxSettingBytes), name)
		case string(s[name]) == "null":
			problems.Add("give a value, or remove this", name)
		case secret:
			problems.Add(remedy+"set "+variables+" from a Secret, in a Profile's envFrom", name)
		case secretText.MatchString(s.text(name)):
			problems.Add(remedy+"give it to the backend as an environment variable, in a Profile's envFrom", name)
		}
	}
	return problems
}
