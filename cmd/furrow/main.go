// Furrow is a self-hosted control plane for Terraform and OpenTofu: its server, worker and CLI.
package main

import (
	"os"

	"furrow/internal/cli"
)

func main() { os.Exit(cli.Main()) }
