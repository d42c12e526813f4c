package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"furrow/internal/console"
	"furrow/internal/protocol"
)

// completionLimit is how long a press of Tab may wait for the server.
const completionLimit = 3 * time.Second

// addCompletion adds `furrow completion`, and tells the shells what each argument and flag takes.
// It reads that from the usage lines, so a new command needs nothing of its own.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // It has just been added.
	console.ParentCommand(completion).Short = "Print the script that makes a shell complete commands and names"
	examples := map[string]string{
		"bash":       "  furrow completion bash > ~/.local/share/bash-completion/completions/furrow",
		"zsh":        `  furrow completion zsh > "${fpath[1]}/_furrow"`,
		"fish":       "  furrow completion fish > ~/.config/fish/completions/furrow.fish",
		"powershell": "  furrow completion powershell | Out-String | Invoke-Expression",
	}
	completion.Example = examples["bash"]
	for _, shell := range completion.Commands() {
		shell.Example = examples[shell.Name()]
	}
	teachCompletion(root)
}

func teachCompletion(cmd *cobra.Command) {
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = completeArgument
	}
	teach := func(flag *pflag.Flag) {
		// Registering fails only if the flag has a completion function already, so the error is ignored.
		if values, ok := flag.Value.(interface{ Choices() []string }); ok {
			_ = cmd.RegisterFlagCompletionFunc(
				flag.Name, cobra.FixedCompletions(values.Choices(), cobra.ShellCompDirectiveNoFileComp),
			)
		} else if list := listerOf(flag.Name); list != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name,
				func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
					return offer(list.ask(cmd.Context()), typed)
				})
		}
	}
	cmd.Flags().VisitAll(teach)
	cmd.PersistentFlags().VisitAll(teach)
	for _, child := range cmd.Commands() {
		teachCompletion(child)
	}
}

// placeholder returns the word of the usage line that stands for an argument, without its brackets.
func placeholder(cmd *cobra.Command, index int) string {
	words := strings.Fields(cmd.Use)[1:]
	if end := slices.IndexFunc(words, func(word string) bool { return word == "|" || word[0] == '-' }); end >= 0 {
		words = words[:end]
	}
	if last := len(words) - 1; last >= 0 && strings.HasSuffix(words[last], "...") {
		index = min(index, last)
	}
	if index >= len(words) {
		return ""
	}
	return strings.Trim(words[index], "[].")
}

func completeArgument(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	ctx := cmd.Context()
	switch word := placeholder(cmd, len(args)); {
	case word == "FILE":
		return nil, cobra.ShellCompDirectiveDefault
	case word == "KIND":
		return offer(completeKind(cmd, typed), typed)
	case placeholder(cmd, 0) == "KIND":
		// `get KIND NAME` takes a document, and `list KIND WORKSPACE` is for runs alone.
		kind, _ := parseKind(args[0])
		if word == "NAME" {
			return offer(documentLister(kind).ask(ctx), typed)
		} else if word == "WORKSPACE" && kind == kindRun {
			return offer(listerOf("workspace").ask(ctx), typed)
		}
	case word == "NAME" && cmd.Name() != "create":
		list := listerOf(cmd.Parent().Name())
		if list == nil {
			list = listerOf("workspace")
		}
		return offer(list.ask(ctx), typed)
	case word == "SET" && cmd.Name() != "create":
		return offer(listerOf("varset").ask(ctx), typed)
	case word != strings.ToUpper(word):
		return offer(strings.Split(word, "|"), typed)
	default:
		noun, _, _ := strings.Cut(strings.ToLower(word), "|")
		return offer(listerOf(noun).ask(ctx), typed)
	}
	return offer(nil, typed)
}

func completeKind(cmd *cobra.Command, typed string) (words []string) {
	if word, _, ok := strings.Cut(typed, "/"); ok && cmd.Name() != "list" {
		kind, _ := parseKind(word)
		for _, name := range documentLister(kind).ask(cmd.Context()) {
			words = append(words, word+"/"+name)
		}
		return words
	}
	for word, kind := range kindsByWord() {
		_, deletable := views[kind]
		if strings.EqualFold(word, string(kind)) && kind != kindResource && (deletable || cmd.Name() != "delete") {
			words = append(words, word+console.TextIf(cmd.Name() == "list", "s"))
		}
	}
	return words
}

// offer keeps the words that begin with what has been typed. It drops a word with a tab or a newline, because the
// shell's completion protocol uses those as separators.
func offer(words []string, typed string) ([]string, cobra.ShellCompDirective) {
	words = slices.DeleteFunc(words, func(word string) bool {
		return !strings.HasPrefix(word, typed) || word != console.Printable(word) || strings.ContainsAny(word, "\t\n")
	})
	slices.Sort(words)
	return words, cobra.ShellCompDirectiveNoFileComp
}

// lister reads the names of one sort of thing.
type lister func(context.Context, *protocol.Client) ([]string, error)

// ask fetches the names from the server. On an error it returns none, since completion has nowhere to show a message.
func (list lister) ask(ctx context.Context) []string {
	client, err := NewClient()
	if list == nil || err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionLimit)
	defer cancel()
	names, _ := list(ctx, client)
	return names
}

func listNames[T any](read func(*protocol.Client, context.Context) ([]T, error), name func(T) string) lister {
	return func(ctx context.Context, client *protocol.Client) (names []string, err error) {
		items, err := read(client, ctx)
		for _, item := range items {
			names = append(names, name(item))
		}
		return names, err
	}
}

// listerOf takes a noun as commands and flags spell it, and returns nil for any other word.
func listerOf(noun string) lister {
	switch noun {
	case "workspace":
		return documentLister(protocol.KindWorkspace)
	case "org":
		return listNames((*protocol.Client).Organizations, func(o protocol.Organization) string { return o.Name })
	case "project":
		return listNames((*protocol.Client).Projects, func(p protocol.Project) string { return p.Name })
	case "team":
		return listNames((*protocol.Client).Teams, func(t protocol.Team) string { return t.Name })
	case "user":
		return listNames((*protocol.Client).Users, func(u protocol.User) string { return u.Name })
	case "pool":
		return listNames((*protocol.Client).Pools, func(p protocol.Pool) string { return p.Name })
	case "varset":
		return listNames((*protocol.Client).VariableSets, func(s protocol.VariableSet) string { return s.Name })
	}
	return nil
}

func documentLister(kind protocol.Kind) lister {
	switch kind {
	case "", kindRun, kindPreview:
		return nil
	case kindResource:
		kind = protocol.KindWorkspace
	}
	type document struct {
		Metadata protocol.Metadata `json:"metadata"`
	}
	read := func(
		client *protocol.Client, ctx context.Context,
	) ([]document, error) { //nolint:revive // The order of a method expression.
		return protocol.List[document](ctx, client, kind, nil)
	}
	return listNames(read, func(doc document) string { return doc.Metadata.Name })
}
