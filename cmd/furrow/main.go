// Furrow is a self-hosted control plane for Terraform and OpenTofu: its server, worker and CLI.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"furrow/internal/cli"
	"furrow/internal/daemon"
	"furrow/internal/demo"
)

func main() { os.Exit(cli.Main(rootCommand())) }

func rootCommand() *cobra.Command {
	return cli.Root(append(daemon.Commands(), demo.Command())...)
}
