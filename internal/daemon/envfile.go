//go:build unix

package daemon

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"furrow/internal/atomicfile"
	"furrow/internal/console"
	"furrow/internal/protocol"
	"furrow/internal/terraform/cliconfig"
)

// envFile is DIR/env, which a shell sources to use the server.
type envFile struct{ dir string }

func (e envFile) path() string { return filepath.Join(e.dir, "env") }

func (e envFile) read() (cliconfig.Server, error) {
	text, err := os.ReadFile(e.path())
	values := console.ParseExports(string(text))
	return cliconfig.Server{
		URL:      values["FURROW_URL"],
		Token:    values["FURROW_TOKEN"],
		Hostname: values["TF_CLOUD_HOSTNAME"],
	}, err
}

func (e envFile) write(address, token string) error {
	u, err := url.Parse(address)
	if err != nil {
		return fmt.Errorf("read the server's address: %w", err)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	server := cliconfig.Server{URL: address, Token: token, Hostname: strings.TrimSuffix(u.Host, ":443")}
	fallback, err := e.writeCLIConfig(server, io.Discard)
	if err != nil {
		return err
	}
	var text strings.Builder
	export := func(name, value string) {
		fmt.Fprintf(&text, "export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
	text.WriteString("# Source this file to use the Furrow server. It holds an admin token.\n")
	export("FURROW_URL", address)
	export("FURROW_TOKEN", token)
	export("TF_CLOUD_HOSTNAME", server.Hostname)
	export("TF_CLOUD_ORGANIZATION", protocol.DefaultOrganization)
	text.WriteString("# With TF_CLI_CONFIG_FILE set, tofu and terraform read no other settings. So yours are merged\n" +
		"# into it now; if that fails, it has those of the user who started the server.\n")
	fmt.Fprintf(&text, "furrow_cli_config=$(%s cli-config %s) || furrow_cli_config=\n",
		console.ShellWord(self), console.ShellWord(e.dir))
	export("TF_CLI_CONFIG_FILE", fallback)
	text.WriteString("TF_CLI_CONFIG_FILE=${furrow_cli_config:-$TF_CLI_CONFIG_FILE}\nunset furrow_cli_config\n")
	return atomicfile.Write(e.path(), []byte(text.String()), 0o600)
}

// writeCLIConfig merges this user's CLI settings with the server's, and returns the file's path.
// Shells with different settings get different files.
func (e envFile) writeCLIConfig(server cliconfig.Server, warnings io.Writer) (string, error) {
	text, notes, err := cliconfig.Merge(server, os.Getenv)
	if err != nil {
		return "", err
	}
	for _, note := range notes {
		fmt.Fprintln(warnings, "Warning:", note)
	}
	sum := sha256.Sum256(text)
	path := filepath.Join(e.dir, "cli", fmt.Sprintf("%x.tfrc", sum[:6]))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, atomicfile.WriteUnsynced(path, text, 0o600)
}

func cliConfigCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "cli-config DIR",
		Short:   "Write the stock CLIs' settings; DIR/env calls this",
		Example: "  furrow cli-config ./data",
		Hidden:  true,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			env := envFile{dir: args[0]}
			server, err := env.read()
			if err != nil {
				return err
			}
			path, err := env.writeCLIConfig(server, cmd.ErrOrStderr())
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), path)
			}
			return err
		},
	}
}
