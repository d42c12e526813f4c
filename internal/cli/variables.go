package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/plaintext"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
)

func varCommand() *cobra.Command {
	return console.ParentCommand(&cobra.Command{
		Use:   "var",
		Short: "Manage the variables that are stored on a workspace",
		Example: `  furrow var set network region eu-west-1
  furrow var list network`,
	}, varListCommand(), varSetCommand(), varDeleteCommand())
}

func varListCommand() *cobra.Command {
	var format console.Format
	var all bool
	cmd := &cobra.Command{
		Use:     "list WORKSPACE",
		Short:   "List a workspace's variables, without their sensitive values",
		Example: "  furrow var list network",
		Args:    takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			if all {
				variables, err := s.client.AllVariables(ctx, args[0])
				if err != nil {
					return err
				}
				return printList(s, format, variables, printSourced)
			}
			variables, err := s.client.Variables(ctx, args[0])
			if err != nil {
				return err
			}
			return printList(s, format, variables, printVariables)
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "add the variables of its sets, and show which are overridden")
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON, console.AsYAML)
	return cmd
}

func printVariables(w io.Writer, variables []variable.Variable, _ time.Time) {
	console.PrintTable(w, "KEY CATEGORY HCL VALUE", variables, func(v variable.Variable) []string {
		return []string{v.Key, string(v.Category), console.TextIf(v.HCL, "yes"), valueCell(v)}
	})
}

func printSourced(w io.Writer, variables []variable.Sourced, _ time.Time) {
	console.PrintTable(w, "KEY CATEGORY SET OVERRIDDEN VALUE", variables, func(v variable.Sourced) []string {
		return []string{
			v.Key, string(v.Category), v.Set + console.TextIf(v.Priority, " (priority)"),
			console.TextIf(v.Overridden, "yes"), valueCell(v.Variable),
		}
	})
}

func valueCell(v variable.Variable) string {
	if v.Sensitive {
		return workspace.Masked
	}
	return console.Clip(v.Value, console.MaxCell)
}

func categoryOf(env bool) variable.Category {
	if env {
		return variable.Env
	}
	return variable.Terraform
}

func varSetCommand() *cobra.Command {
	cmd := setVariableCommand("WORKSPACE",
		func(ctx context.Context, s *session, name string, v variable.Variable) ([]string, error) {
			if err := s.client.SetVariable(ctx, name, v); err != nil {
				return nil, err
			}
			all, err := s.client.AllVariables(ctx, name)
			for _, stored := range all {
				if stored.SetID == "" && stored.Overridden && variable.Compare(stored.Variable, v) == 0 {
					return []string{
						v.Key + " has no effect, because " + stored.OverriddenBy + " wins. Change it there, or remove it there",
					}, nil
				}
			}
			return nil, err
		})
	cmd.Example = `  furrow var set network region eu-west-1
  furrow var set network zones '["a", "b"]' --hcl
  furrow var set network API_TOKEN --env --sensitive < token.txt`
	cmd.Args = takesName(2, 3)
	return cmd
}

// variableStore stores a variable in the named workspace or set. Its warnings say where the variable will have no
// effect.
type variableStore func(
	ctx context.Context, s *session, name string, v variable.Variable,
) (warnings []string, err error)

// setVariableCommand returns the command that stores a variable in what its first argument names.
func setVariableCommand(owner string, store variableStore) *cobra.Command {
	var v variable.Variable
	var env, verbatim bool
	cmd := &cobra.Command{
		Use:   "set " + owner + " KEY [VALUE]",
		Short: "Create or replace a variable",
		Long: `Create or replace a variable. With no VALUE, or with -, the value is read from standard
input, which keeps a secret out of the process list and the shell's history. A single line
loses its newline; longer text is stored as it is. UTF-8 or UTF-16 with a byte-order mark is first
made plain UTF-8 with lines that end in LF.`,
		RunE: connected(func(ctx context.Context, s *session, args []string) (err error) {
			v.Key = args[1]
			v.Category = categoryOf(env)
			if len(args) == 3 && args[2] != "-" {
				v.Value = args[2]
			} else {
				v.Value, err = s.readValue(ctx, v.Key, verbatim)
				if err != nil {
					return err
				}
			}
			// Encoding the request as JSON would silently replace any bytes that are not UTF-8.
			if !utf8.ValidString(v.Value) {
				return fault.New(fault.Invalid, "the value of %s is not UTF-8 text; encode it, for example with base64", v.Key)
			}
			warnings, err := store(ctx, s, args[0], v)
			if err != nil {
				return err
			}
			s.say("%s variable %s set%s", v.Category, v.Key, console.TextIf(len(warnings) > 0, ", but see the warning"))
			s.warn(warnings)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&env, "env", false, "an environment variable, not an input variable")
	cmd.Flags().BoolVar(&v.HCL, "hcl", false, "the value is an HCL expression, not text")
	cmd.Flags().BoolVar(&v.Sensitive, "sensitive", false, "never show the value again")
	cmd.Flags().BoolVar(&verbatim, "verbatim", false, "store standard input byte for byte")
	cmd.MarkFlagsMutuallyExclusive("env", "hcl")
	return cmd
}

// readValue reads standard input, or on a terminal one line that is not echoed.
func (s *session) readValue(ctx context.Context, key string, verbatim bool) (string, error) {
	data, err := s.readHidden(ctx, "Value of "+console.OneLine(key), func() ([]byte, error) {
		return io.ReadAll(io.LimitReader(s.stdin, variable.MaxValue+1))
	})
	switch {
	case err != nil:
		return "", err
	case len(data) == 0:
		return "", fault.New(fault.Invalid, "standard input is empty; to store an empty value, give '' as VALUE")
	case len(data) > variable.MaxValue:
		return "", fault.New(fault.TooLarge, "the value of %s is over the limit of %d bytes", key, variable.MaxValue)
	case verbatim:
		return string(data), nil
	}
	text, err := plaintext.Decode(data)
	if bad, ok := errors.AsType[*plaintext.Error](err); ok {
		return "", fault.New(fault.Invalid,
			"line %d of the value of %s is not UTF-8 text; save it as UTF-8, or encode it, for example with base64",
			bad.Line, key)
	}
	if line, rest, _ := strings.Cut(text, "\n"); rest == "" {
		return line, nil
	}
	// A script or a key may need its CRs, so only text that had to be converted loses them.
	if utf8.Valid(data) && !bytes.ContainsRune(data, '\ufeff') {
		return string(data), nil
	}
	return text, nil
}

func varDeleteCommand() *cobra.Command {
	var env bool
	cmd := &cobra.Command{
		Use:     "delete WORKSPACE KEY",
		Short:   "Delete a variable",
		Example: "  furrow var delete network API_TOKEN --env",
		Args:    takesName(2, 2),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			variables, err := s.client.Variables(ctx, args[0])
			if err != nil {
				return err
			}
			return s.deleteVariable(ctx, args[0], variables, args[1], env, s.client.DeleteVariable)
		}),
	}
	cmd.Flags().BoolVar(&env, "env", false, "an environment variable, not an input variable")
	return cmd
}

// deleteVariable finds a key among the variables of a workspace or set, and deletes it by its ID.
func (s *session) deleteVariable(
	ctx context.Context, name string, variables variable.List, key string, env bool,
	remove func(ctx context.Context, name, id string) error,
) error {
	category := categoryOf(env)
	v := variables.Like(variable.Variable{Key: key, Category: category})
	if v == nil {
		return fault.New(fault.NotFound, "%s has no %s variable %s%s",
			name, category, key, console.TextIf(!env, "; for an environment variable, add --env"))
	}
	if err := remove(ctx, name, v.ID); err != nil {
		return err
	}
	s.say("%s variable %s deleted", category, key)
	return nil
}
