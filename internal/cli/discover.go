package cli

import (
	"bytes"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/discover"
	"furrow/internal/protocol"
)

const takeOverAdvice = `Every workspace starts under the policy observe, which plans and never applies.
"furrow list workspaces" shows Ready where the plan is empty, and Drifted where it is not.
To take over a workspace whose plan is empty, stop its old pipeline, remove its policy line, and apply or merge that.`

func discoverCommand() *cobra.Command {
	var options discover.Options
	var stateList string
	cmd := &cobra.Command{
		Use:   "discover DIR",
		Short: "Print documents for the root modules in a checkout",
		Long: `Print a Workspace for each root module in a checkout, or for each of its environments, with its
backend, engine, variable files and dependencies. It reads atlantis.yaml if there is one.
It needs no server, and changes nothing. What it cannot work out, it lists on standard error.

` + takeOverAdvice,
		Example: `  furrow discover . > furrow/workspaces.yaml
  furrow discover . | furrow apply -f - --wait`,
		Args: console.Takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options.Dir = args[0]
			if stateList != "" {
				options.StateObjects, err = readStateList(stateList)
				if err != nil {
					return err
				}
			}
			result, err := discover.Run(cmd.Context(), options)
			if err != nil {
				return err
			}
			return localSession(cmd).printDiscovered(options.Dir, result)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.RelativeTo, "relative-to", "",
		"write sources as paths from the `DIR` where the documents will be saved, and not as the git remote")
	flags.StringVar(&options.Ref, "ref", "", "the `BRANCH` that git sources follow (default: the remote's main one)")
	flags.StringVar(&options.Prefix, "prefix", "", "begin every name with this `TEXT`")
	flags.StringVar(&stateList, "state-list", "",
		"a `FILE` whose lines end in the names of the state bucket's objects, to find CLI workspaces")
	return cmd
}

// readStateList takes the last word of each line, which is how the clouds' own tools list a bucket.
func readStateList(name string) (objects []string, err error) {
	text, err := console.ReadText(name)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		object := words[len(words)-1]
		if u, err := url.Parse(object); err == nil && u.Host != "" {
			object = strings.TrimPrefix(u.Path, "/")
		}
		objects = append(objects, object)
	}
	if len(objects) == 0 {
		return nil, fault.New(fault.Invalid, "%s is empty; fill it with a listing of the state bucket", name)
	}
	return objects, nil
}

func (s *session) printDiscovered(dir string, result *discover.Result) error {
	if len(result.Workspaces) > 0 {
		if err := writeDiscovered(s.stdout, result); err != nil {
			return err
		}
	}
	if len(result.Notes) > 0 {
		s.note("These need a person:")
	}
	for _, note := range result.Notes {
		s.note("  %s", console.OneLine(note.String()))
	}
	if result.Roots == 0 && len(result.Notes) == 0 {
		return fault.New(fault.Invalid, "%s has no root module: it has %s, and %d that are examples or tests",
			dir, console.CountOf(result.Shared, "shared module"), result.Examples)
	}
	ready := slices.DeleteFunc(slices.Clone(result.Workspaces), func(w *discover.Workspace) bool { return w.Withheld })
	s.note("Found %s, and printed %s. Passed over %s, and %d that are examples, tests or templates.",
		console.CountOf(result.Roots, "root module"), console.CountOf(len(ready), "workspace"),
		console.CountOf(result.Shared, "shared module"), result.Examples)
	if withheld := len(result.Workspaces) - len(ready); withheld > 0 {
		s.note("Commented out: %s.", console.CountOf(withheld, "workspace"))
	}
	if len(ready) > 0 {
		s.note("%s\n%s", result.Sources, takeOverAdvice)
	}
	return nil
}

// discoveredDocument is a Workspace with only the fields that a person writes.
type discoveredDocument struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name   string            `json:"name"`
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec workspace.Spec `json:"spec"`
}

func writeDiscovered(to io.Writer, result *discover.Result) error {
	var out bytes.Buffer
	// File names come from the checkout, so none may end a comment's line.
	comment := func(text string) { out.WriteString("# " + console.OneLine(strings.ToValidUTF8(text, "?")) + "\n") }
	for line := range strings.Lines(takeOverAdvice) {
		comment(line)
	}
	for _, w := range result.Workspaces {
		doc := discoveredDocument{APIVersion: protocol.APIVersion, Kind: string(protocol.KindWorkspace), Spec: w.Spec}
		doc.Metadata.Name = w.Name
		doc.Metadata.Labels = w.Labels
		var text bytes.Buffer
		if err := console.WriteYAML(&text, doc); err != nil {
			return err
		}
		mark := console.TextIf(w.Withheld, "# ")
		out.WriteString(mark + "---\n")
		for _, remark := range w.Remarks {
			out.WriteString(mark)
			comment(remark)
		}
		for _, note := range w.Notes {
			out.WriteString(mark)
			comment("TODO " + note.String())
		}
		for line := range strings.Lines(text.String()) {
			out.WriteString(mark + line)
		}
	}
	_, err := out.WriteTo(to)
	if err != nil {
		return fmt.Errorf("print the documents: %w", err)
	}
	return nil
}
