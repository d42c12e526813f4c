package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"furrow/internal/console"
	"furrow/internal/protocol"
)

// listNoMatch prints an empty list, and says which label of the filter matches nothing, and what there is instead.
func listNoMatch[T any](ctx context.Context, s *session, kind protocol.Kind, opts listOptions, none []T) error {
	all, err := protocol.List[protocol.Header](ctx, s.client, kind, nil)
	if err != nil {
		return err
	}
	s.note("%s", describeNoMatch(all, kind, opts.labels))
	return console.Render(s.stdout, opts.format, none, func() {})
}

func describeNoMatch(all []protocol.Header, kind protocol.Kind, labels []string) string {
	values := map[string]map[string]bool{}
	for _, doc := range all {
		for key, value := range doc.Metadata.Labels {
			if values[key] == nil {
				values[key] = map[string]bool{}
			}
			values[key][value] = true
		}
	}
	none := "No " + string(kind) + " has "
	if len(values) == 0 {
		return none + "any label. Without -l, this lists " + console.CountOf(len(all), "document") + "."
	}
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		if values[key] == nil {
			return console.OneLine(none + "the label " + key + ". The labels in use are " +
				someOf(slices.Sorted(maps.Keys(values))) + ".")
		}
		if !values[key][value] {
			return console.OneLine(none + "the label " + label + ". The values of " + key + " are " +
				someOf(slices.Sorted(maps.Keys(values[key]))) + ".")
		}
	}
	return none + "all of these labels, though each is in use."
}

func someOf(names []string) string {
	const most = 20
	if len(names) > most {
		return strings.Join(names[:most], ", ") + " and " + console.CountOf(len(names)-most, "other")
	}
	return strings.Join(names, ", ")
}
