// Package daemon holds the commands that run a server or a worker, or work on their files.
// It is the only package that knows both sides.
package daemon

import "github.com/spf13/cobra"

// inGroup puts commands under one heading of the help.
func inGroup(group string, commands ...*cobra.Command) []*cobra.Command {
	for _, cmd := range commands {
		cmd.GroupID = group
	}
	return commands
}
