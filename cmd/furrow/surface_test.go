package main

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"furrow/internal/testenv"
)

func TestNoCommandOrFlagIsRemoved(t *testing.T) {
	var offered []string
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		path := cmd.CommandPath()
		offered = append(offered, path)
		for _, alias := range cmd.Aliases {
			offered = append(offered, cmd.Parent().CommandPath()+" "+alias)
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			offered = append(offered, path+" --"+flag.Name)
			if flag.Shorthand != "" {
				offered = append(offered, path+" -"+flag.Shorthand)
			}
		})
		for _, child := range cmd.Commands() {
			walk(child)
		}
	}
	walk(rootCommand())
	testenv.KeepsSurface(t, "testdata/surface.txt", offered)
}
