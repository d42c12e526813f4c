package manifest

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/core/applyset"
	"furrow/internal/manifest/converge"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/node"
	"furrow/internal/protocol"
)

// Place says where a document was read.
type Place struct {
	Kind protocol.Kind
	Name string
	// Argument is the path given to Load. If that is a directory, Below is the file's slash-separated path within it.
	Argument, Below string
	// App is the app of the converge.yaml that governs the file, if one does.
	App string
	// Blank says that the document ends before its spec says anything, as a file that was cut off does.
	Blank bool
}

// AppSet returns the apply set of a converge app, or "" for no app.
func AppSet(app string) string {
	if app == "" {
		return ""
	}
	return "app:" + app
}

// Origin says where the document comes from, given the origin of its Argument and the set of the whole apply, if any.
func (p Place) Origin(argument applyset.Origin, whole string) protocol.DocumentOrigin {
	origin := argument
	if origin.Set != "" {
		origin.File = strings.TrimSuffix(origin.Set+"/"+p.Below, "/")
		origin.App = AppSet(p.App)
	}
	origin.Set = cmp.Or(whole, origin.Set)
	return protocol.DocumentOrigin{Kind: p.Kind, Name: p.Name, Origin: origin, Blank: p.Blank}
}

func (l *loader) places(files []*file) (places []Place) {
	fileOf := map[*node.Node]*file{}
	byName := map[string]*file{}
	for _, f := range files {
		byName[f.name] = f
		for _, doc := range f.docs {
			fileOf[doc] = f
		}
	}
	l.draft.EachOrigin(func(kind protocol.Kind, name string, origin draft.Origin) {
		// A translated document may have been put together from several, and a stack's workspace is a part of one.
		f := fileOf[origin.Root]
		if f == nil {
			f = byName[origin.Root.File]
		}
		if f == nil {
			return
		}
		place := Place{Kind: kind, Name: name, Argument: f.argument, Blank: blank(kind, origin.Root)}
		if f.name != f.argument && f.path != "" {
			below, _ := filepath.Rel(f.argument, f.name) // The name was joined to the argument.
			place.Below = filepath.ToSlash(below)
		}
		if formatOf(origin.Root) == convergeFormat {
			place.App = l.nearest(f, converge.AppName).TextAt("app")
		}
		places = append(places, place)
	})
	slices.SortFunc(places, func(a, b Place) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return places
}

// blank tells a spec that is missing from one that is written as empty, with {} or [].
func blank(kind protocol.Kind, doc *node.Node) bool {
	absent := func(path ...string) bool { return doc.Get(path...).Absent() }
	switch kind {
	case protocol.KindSecret:
		return absent("spec", "data") && absent("spec", "stringData") && absent("data") && absent("stringData")
	case protocol.KindStack:
		return formatOf(doc) == nativeFormat && absent("spec", "workspaces")
	}
	// A workspace of a stack has no kind.
	return (formatOf(doc) == nativeFormat || absent("kind") && !absent("name")) && absent("spec")
}
