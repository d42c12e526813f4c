package demo

import (
	"github.com/spf13/cobra"

	"furrow/internal/console"
)

// Command returns a stand-in, since the demo needs a server.
func Command() *cobra.Command { return console.UnixOnly("demo") }
