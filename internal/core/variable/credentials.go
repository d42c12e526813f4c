package variable

import (
	"regexp"
	"strings"
)

// Providers use similar names for their settings, in the environment and in their blocks. These patterns classify a
// setting by its name.
var (
	secretName  = regexp.MustCompile(`(?i)key|secret|token|passw|passphrase|cred|cert|encryption|conn_?str`)
	accountName = regexp.MustCompile(
		`(?i)profile|role|account|client|tenant|subscription|user|auth|oidc|msi|identity|impersonat|` +
			`endpoint|host|addr|url|config|exec`,
	)
	regionName = regexp.MustCompile(
		`(?i)region|zone|location|project|environment|cloud$|context|ctx|namespace|org|owner|database`,
	)
	connectionName = regexp.MustCompile(`(?i)proxy|ssl|tls|insecure|ca_?bundle|metadata`)
)

// steersEngine reports whether an environment variable gives the engine an input variable or an option.
func steersEngine(name string) bool {
	return strings.HasPrefix(name, "TF_VAR_") || strings.HasPrefix(name, "TF_CLI_ARGS")
}

// IsCredential reports whether a setting says who signs in to a cloud or how the cloud is reached, as opposed to what
// is made there. secret says that the setting's value is a secret.
func IsCredential(name string, secret bool) bool {
	if steersEngine(name) {
		return false
	}
	return secret || secretName.MatchString(name) || accountName.MatchString(name) || connectionName.MatchString(name)
}

// LooksSecret reports whether a setting's name is that of a key, a token or the like, whose value is rotated.
func LooksSecret(name string) bool { return secretName.MatchString(name) }

// NamesPlace reports whether a setting chooses an account, a role or a region, and so which resources can be seen.
func NamesPlace(name string) bool {
	if steersEngine(name) || secretName.MatchString(name) || connectionName.MatchString(name) {
		return false
	}
	return accountName.MatchString(name) || regionName.MatchString(name)
}
