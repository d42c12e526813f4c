package repository

import (
	"cmp"
	"strings"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/source"
)

// App is a GitHub App, as it is installed for a repository's owner.
type App struct {
	ID, InstallationID, PrivateKey string
}

// AppIn reads the keys of a Secret. It reports false for a Secret that is not meant as an App's.
func AppIn(secret map[string]string) (App, bool) {
	app := App{
		ID:             strings.TrimSpace(secret["appID"]),
		InstallationID: strings.TrimSpace(secret["installationID"]),
		PrivateKey:     secret["privateKey"],
	}
	return app, app != App{}
}

// AppToken is the short-lived token that GitHub has given an App.
type AppToken struct {
	Value   string    `json:"value"`
	RenewAt time.Time `json:"renewAt"`
	// For stands for the App and the host that the token came from.
	For string `json:"for"`
}

// CheckSecret returns an error unless the content of the Repository's Secret can open its URL.
func (s Spec) CheckSecret(secret map[string]string) error {
	protocol, _ := endpoint(s.Address().URL)
	app, isApp := AppIn(secret)
	given := source.CredentialsIn(secret)
	var needs string
	switch {
	case isApp && (app.ID == "" || app.InstallationID == "" || app.PrivateKey == ""):
		needs = "all of the keys appID, installationID and privateKey, to be a GitHub App's"
	case isApp && (s.KnownForge() != GitHub || protocol != "http"):
		needs = "an https url and `forge: github` in the Repository, since it is a GitHub App's"
	case isApp:
	case protocol == "ssh" && given.SSHKey == "":
		needs = "the key sshKey, since the url is an ssh address"
	case protocol == "http" && given.Password == "":
		needs = "the key token, or username and password, since the url is a web address"
	}
	if needs != "" {
		return fault.New(fault.Invalid, "Secret %s needs %s", s.Secret, needs)
	}
	return nil
}

// Credentials returns what git signs in with. An App's private key never leaves the server: workers get its token.
func (s Spec) Credentials(secret map[string]string, token AppToken) source.Credentials {
	given := source.CredentialsIn(secret)
	if _, isApp := AppIn(secret); isApp {
		given = source.Credentials{Password: token.Value}
	}
	if given.Password != "" {
		tokenUsers := map[Forge]string{GitHub: "x-access-token", GitLab: "oauth2"}
		given.Username = cmp.Or(given.Username, tokenUsers[s.KnownForge()])
	}
	return given
}
