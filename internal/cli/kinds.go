package cli

import (
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/protocol"
)

// Two things that can be got and listed like documents.
const (
	kindRun protocol.Kind = "Run"
	// kindResource is converge's word for a workspace of convergeClass.
	kindResource protocol.Kind = "Resource"
)

const convergeClass = "stdterraform"

var kindsByWord = map[string]protocol.Kind{
	"workspace": protocol.KindWorkspace, "ws": protocol.KindWorkspace,
	"stack":   protocol.KindStack,
	"profile": protocol.KindProfile, "providerconfig": protocol.KindProfile, "pc": protocol.KindProfile,
	"secret":       protocol.KindSecret,
	"notification": protocol.KindNotification,
	"policyset":    protocol.KindPolicySet,
	"runtask":      protocol.KindRunTask,
	"run":          kindRun,
	"resource":     kindResource, "res": kindResource, convergeClass: kindResource,
}

const kindHelp = `KIND is workspace (ws), stack, profile, secret, notification, policyset, runtask or run,
in any case, singular or plural. converge's "resource stdterraform/NAME" (res) is workspace
NAME, and its providerconfig (pc) is a profile.`

func parseKind(word string) (protocol.Kind, error) {
	lower := strings.ToLower(word)
	for _, form := range []string{lower, strings.TrimSuffix(lower, "s")} {
		if kind, ok := kindsByWord[form]; ok {
			return kind, nil
		}
	}
	return "", fault.New(fault.Invalid, "%q is not a kind; use workspace, stack, profile, secret, notification, policyset, runtask or run", word)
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
				return "", "", fault.New(fault.Invalid, "converge's kind %q is not supported; name a resource as %s/NAME", class, convergeClass)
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
	return strings.ToLower(string(kind)) + "/" + name
}
