package console

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"furrow/internal/core/fault"
)

// Takes accepts between least and most arguments. It refuses an empty required argument, which usually comes from an
// unset shell variable.
func Takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return UsageError(cmd, errors.New("an argument is missing"))
		case len(args) > most:
			return UsageError(cmd, errors.New("too many arguments"))
		case slices.Contains(args[:least], ""):
			return UsageError(cmd, errors.New("an argument is empty"))
		}
		return nil
	}
}

// ParentCommand gives cmd its subcommands, and makes it refuse any other argument.
func ParentCommand(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return UsageError(cmd, fmt.Errorf("unknown command %q", args[0]))
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(children...)
	return cmd
}

// Choice is a flag that takes one of a few words.
type Choice[T ~string] struct {
	value   *T
	allowed []T
}

// OneOf returns a flag that stores one of the allowed words in value.
func OneOf[T ~string](value *T, allowed []T) Choice[T] {
	return Choice[T]{value: value, allowed: allowed}
}

func (c Choice[T]) String() string { return string(*c.value) }

// Type lists the words, for help.
func (c Choice[T]) Type() string { return strings.Join(c.Choices(), "|") }

// Choices returns the words, for completion.
func (c Choice[T]) Choices() []string {
	words := make([]string, len(c.allowed))
	for i, word := range c.allowed {
		words[i] = string(word)
	}
	return words
}

// Set refuses any other word.
func (c Choice[T]) Set(word string) error {
	if !slices.Contains(c.allowed, T(word)) {
		return errors.New("use " + c.Type())
	}
	*c.value = T(word)
	return nil
}

// UsageError adds the usage line to an error in the arguments.
func UsageError(cmd *cobra.Command, err error) error {
	return fault.New(fault.Invalid, "%v\nUsage: %s\nRun `%s --help` for more.", err, cmd.UseLine(), cmd.CommandPath())
}

// UnixOnly returns the Windows stand-in for a command that runs a server or a worker, or works on their files.
func UnixOnly(name string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: "Needs Linux or macOS", DisableFlagParsing: true, Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			const advice = "on Windows, furrow is only a client; run `%s` on Linux, in WSL or on macOS"
			return fault.New(fault.Invalid, advice, cmd.CommandPath())
		},
	}
}
