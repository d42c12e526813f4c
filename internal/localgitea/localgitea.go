// Package localgitea sets up a throwaway Gitea on loopback, for the demo, the benchmarks and the tests.
package localgitea

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"code.gitea.io/sdk/gitea"

	"furrow/internal/notroot"
)

// Site is a Gitea that keeps everything in one directory, and reaches no other host.
type Site struct {
	// Program is the path of gitea, and Address the loopback host and port to listen on.
	Program, Dir, Address string
	// Password is that of every account.
	Password string
	// Settings are more lines for app.ini.
	Settings []string
}

// config takes the directory, the host and the port.
const config = `WORK_PATH = %[1]s
[server]
HTTP_ADDR = %[2]s
HTTP_PORT = %[3]s
ROOT_URL = http://%[2]s:%[3]s/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = %[1]s/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$32
[oauth2]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 30
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[packages]
ENABLED = false
[cron.update_checker]
ENABLED = false
[i18n]
LANGS = en-US
NAMES = English
[log]
LEVEL = Warn
`

// URL has no slash at its end.
func (s Site) URL() string { return "http://" + s.Address }

// Server writes the configuration, and returns the command that serves the site.
func (s Site) Server() (*exec.Cmd, error) {
	host, port, err := net.SplitHostPort(s.Address)
	if err != nil {
		return nil, fmt.Errorf("read Gitea's address: %w", err)
	}
	text := fmt.Sprintf(config, s.Dir, host, port) + strings.Join(s.Settings, "\n")
	if err := os.WriteFile(s.configFile(), []byte(text), 0o600); err != nil {
		return nil, fmt.Errorf("configure Gitea: %w", err)
	}
	return s.command("web"), nil
}

func (s Site) configFile() string { return filepath.Join(s.Dir, "app.ini") }

func (s Site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.Program, append([]string{"--config", s.configFile()}, args...)...)
	cmd.Dir = s.Dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.Dir, "USER=git"}
	cmd.SysProcAttr = notroot.Attributes()
	return cmd
}

// AddAdmin makes the first account, once the site is listening.
func (s Site) AddAdmin(ctx context.Context, name string) (Account, error) {
	// The password is set through the API afterwards, so that it is in no argument list.
	create := s.command("admin", "user", "create", "--admin", "--username", name, "--random-password",
		"--email", name+"@example.com", "--must-change-password=false", "--access-token", "--access-token-scopes", "all")
	output, err := create.CombinedOutput()
	if err != nil {
		return Account{}, fmt.Errorf("create Gitea's admin: %w\n%s", err, output)
	}
	token := printedToken.FindSubmatch(output)
	if token == nil {
		return Account{}, errors.New("create Gitea's admin: it printed no token")
	}
	admin := s.account(ctx, name, string(token[1]))
	_, err = admin.AdminEditUser(name, gitea.EditUserOption{
		LoginName: name, Password: s.Password, MustChangePassword: new(false),
	})
	if err != nil {
		return Account{}, fmt.Errorf("set the password of Gitea's admin: %w", err)
	}
	return admin, nil
}

var printedToken = regexp.MustCompile(`Access token was successfully created\.+ (\w+)`)

// Account is a user of the site, with a client that acts as that user.
type Account struct {
	*gitea.Client
	Name, Token string
}

func (s Site) account(ctx context.Context, name, token string) Account {
	return Account{Client: s.client(ctx, gitea.SetToken(token)), Name: name, Token: token}
}

func (s Site) client(ctx context.Context, credentials gitea.ClientOption) *gitea.Client {
	// NewClient can fail only by asking for the server's version, which the empty version turns off.
	client, _ := gitea.NewClient(s.URL(), gitea.SetContext(ctx), gitea.SetGiteaVersion(""), credentials)
	return client
}

// AddCollaborator makes an account that may write to one of the admin's repositories.
func (s Site) AddCollaborator(ctx context.Context, admin Account, repository, name string) (Account, error) {
	_, _, err := admin.AdminCreateUser(gitea.CreateUserOption{
		Username: name, Email: name + "@example.com", Password: s.Password, MustChangePassword: new(false),
	})
	if err != nil {
		return Account{}, fmt.Errorf("create the Gitea user %s: %w", name, err)
	}
	write := gitea.AddCollaboratorOption{Permission: new(gitea.AccessModeWrite)}
	if _, err := admin.AddCollaborator(admin.Name, repository, name, write); err != nil {
		return Account{}, fmt.Errorf("let %s write to %s: %w", name, repository, err)
	}
	token, _, err := s.client(ctx, gitea.SetBasicAuth(name, s.Password)).CreateAccessToken(gitea.CreateAccessTokenOption{
		Name: "furrow", Scopes: []gitea.AccessTokenScope{gitea.AccessTokenScopeAll},
	})
	if err != nil {
		return Account{}, fmt.Errorf("create a token for %s: %w", name, err)
	}
	return s.account(ctx, name, token.Token), nil
}

// AddWebhook sends the pushes and pull requests of one of the account's repositories to a loopback URL.
func (a Account) AddWebhook(repository, url, secret string) error {
	_, _, err := a.CreateRepoHook(a.Name, repository, gitea.CreateHookOption{
		Type: gitea.HookTypeGitea, Active: true, Events: []string{"push", "pull_request"},
		Config: map[string]string{"url": url, "secret": secret, "content_type": "json"},
	})
	if err != nil {
		return fmt.Errorf("add a webhook to %s: %w", repository, err)
	}
	return nil
}
