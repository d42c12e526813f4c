package main

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var exampleWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\$\([^)]*\)|[^\s"'])+|\n`)

// invocations returns the arguments of each furrow in some lines of shell.
func invocations(script string) (all [][]string) {
	var args []string
	for _, word := range exampleWord.FindAllString(strings.ReplaceAll(script, "\\\n", " ")+"\n", -1) {
		switch {
		case args == nil && word == "furrow":
			args = []string{}
		case args == nil:
			if _, inner, ok := strings.Cut(word, "$("); ok {
				all = append(all, invocations(strings.TrimRight(inner, `)"`))...)
			}
		case slices.Contains([]string{"\n", "|", "&", "&&", ">", "<", "#"}, word):
			all, args = append(all, args), nil
		default:
			args = append(args, strings.NewReplacer(`"`, "", "'", "").Replace(word))
		}
	}
	return all
}

// parse does all that furrow does with its arguments before it runs a command.
func parse(args []string) error {
	cmd, rest, err := rootCommand().Find(args)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestEveryCommandHasHelpAndExamplesThatParse(t *testing.T) {
	t.Setenv("FURROW_ORGANIZATION", "") // --org sets it.
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		shown := false
		for _, args := range invocations(cmd.Example) {
			line := "furrow " + strings.Join(args, " ")
			shown = shown || strings.HasPrefix(line+" ", cmd.CommandPath()+" ")
			if err := parse(args); err != nil {
				t.Errorf("%s: the example `%s` is refused: %v", cmd.CommandPath(), line, err)
			}
		}
		if cmd.Short == "" || !shown {
			t.Errorf("%s lacks a short help or an example", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check(rootCommand())
}

func TestWrongExamplesAreNoticed(t *testing.T) {
	for _, example := range []string{
		"furrow aply -f a.yaml", "furrow get ws a --wait", "A=$(cat a) furrow get ws a \\\n -o wide",
		"cat a | furrow pause a b > c",
		`A="$(furrow output)" true`, "furrow completion csh",
	} {
		if all := invocations(example); len(all) != 1 || parse(all[0]) == nil {
			t.Errorf("%s passes, as %q", example, all)
		}
	}
}
