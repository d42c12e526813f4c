package cli

import (
	"context"
	"strings"

	"furrow/internal/console"
	"furrow/internal/core/document"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/protocol"
)

// These kinds are not documents, but `get` and `list` accept them too.
const (
	kindRun     protocol.Kind = "Run"
	kindPreview protocol.Kind = "Preview"
	// kindResource is converge's word for a workspace of convergeClass.
	kindResource protocol.Kind = "Resource"
)

const convergeClass = "stdterraform"

// views has a row for each kind of document.Types.
var views = map[protocol.Kind]view{
	document.Workspace:    {aliases: []string{"ws"}, show: showWorkspace, list: listWith(printWorkspaces)},
	document.Stack:        {show: showWith(describeStack), list: listWith(printStacks)},
	document.Profile:      tableView(printProfiles, "providerconfig", "pc"),
	document.Secret:       tableView(printSecrets),
	document.Notification: tableView(printNotifications),
	document.PolicySet:    {show: showWith(describePolicySet), list: listWith(printPolicySets)},
	document.Repository: {
		aliases: []string{"repo"}, show: showWith(describeRepository), list: listWith(printRepositories),
	},
	document.RunTask: tableView(printRunTasks),
}

// view says how `get` and `list` print the documents of one kind.
type view struct {
	// aliases are the words that name the kind, besides its noun.
	aliases []string
	show    showFunc
	list    listFunc
}

type (
	showFunc func(ctx context.Context, s *session, kind protocol.Kind, name string, format console.Format) error
	listFunc func(ctx context.Context, s *session, kind protocol.Kind, opts listOptions) error
)

// tableView is the view of a kind for which `get` prints one row of the list.
func tableView[T any](table printer[[]T], aliases ...string) view {
	return view{aliases: aliases, show: showWith(asOneRow(table)), list: listWith(table)}
}

// kindsByWord returns every word that KIND may be, in the singular.
func kindsByWord() map[string]protocol.Kind {
	words := map[string]protocol.Kind{
		"run": kindRun, "preview": kindPreview,
		"resource": kindResource, "res": kindResource, convergeClass: kindResource,
	}
	for kind, view := range views {
		words[kind.Noun()] = kind
		for _, alias := range view.aliases {
			words[alias] = kind
		}
	}
	return words
}

// kindChoices lists the kinds for a message.
func kindChoices() string {
	var nouns []string
	for _, t := range document.Types {
		nouns = append(nouns, t.Kind.Noun())
	}
	return strings.Join(nouns, ", ") + ", preview or run"
}

var kindHelp = "KIND is " + strings.Replace(kindChoices(), "workspace", "workspace (ws)", 1) + `,
in any case, singular or plural. converge's "resource stdterraform/NAME" (res) is workspace
NAME, and its providerconfig (pc) is a profile.`

func parseKind(word string) (protocol.Kind, error) {
	lower := strings.ToLower(word)
	for _, form := range []string{lower, strings.TrimSuffix(lower, "s"), strings.TrimSuffix(lower, "ies") + "y"} {
		if kind, ok := kindsByWord()[form]; ok {
			return kind, nil
		}
	}
	return "", fault.New(fault.Invalid, "%q is not a kind; use %s", word, kindChoices())
}

// parseTarget reads the arguments KIND NAME, or KIND/NAME. It never returns kindResource.
func parseTarget(args []string) (protocol.Kind, string, error) {
	word, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	kind, err := parseKind(word)
	if err != nil {
		return "", "", err
	}
	if kind == kindResource {
		kind = protocol.KindWorkspace
		if class, rest, ok := strings.Cut(name, "/"); ok {
			if class != convergeClass {
				return "", "", fault.New(fault.Invalid, "converge's kind %q is not supported; name a resource as %s/NAME",
					class, convergeClass)
			}
			name = rest
		}
	}
	if name == "" {
		return "", "", fault.New(fault.Invalid, "a name is missing; `furrow list %s` shows them", word)
	}
	return kind, name, ident.CheckName(name)
}

// documentRef names a document as `get` takes it.
func documentRef(kind protocol.Kind, name string) string {
	return kind.Noun() + "/" + name
}
