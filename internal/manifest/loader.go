package manifest

import (
	"regexp"
	"slices"
	"strings"

	"furrow/internal/manifest/converge"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/filesys"
	"furrow/internal/manifest/firestartr"
	"furrow/internal/manifest/node"
	"furrow/internal/protocol"
)

// loader is the state of one Load.
type loader struct {
	fsys       filesys.FS
	draft      *draft.Draft
	skipped    node.Report
	sources    *sources
	converge   *converge.Translator
	firestartr *firestartr.Translator
	// typed says that the user gave a converge type, so a document of no known format is read as converge's.
	typed bool
	// nearby remembers the settings file of each name that governs a directory.
	nearby map[nearbyKey]*node.Node
}

func newLoader(fsys filesys.FS, docType converge.Type) *loader {
	d := &draft.Draft{FS: fsys}
	return &loader{
		fsys: fsys, draft: d, sources: newSources(fsys), typed: docType != "", nearby: map[nearbyKey]*node.Node{},
		converge: converge.New(d, docType), firestartr: firestartr.New(d),
	}
}

type format int

const (
	unknownFormat format = iota
	nativeFormat
	clusterSecretFormat
	firestartrFormat
	convergeFormat
)

func (f format) accepted() bool { return f != unknownFormat }

// documentMark finds the sign of a format in text that does not parse.
var documentMark = regexp.MustCompile(`furrow/v|firestartr\.dev/v|TFWorkspaceClaim|kind_version`)

// formatOf tells which tool a document was written for. It tests for converge last, because converge's documents are
// known by their type field, which claims and Secrets have too.
func formatOf(doc *node.Node) format {
	switch version, kind := doc.TextAt("apiVersion"), doc.TextAt("kind"); {
	case version == "v1" && kind == string(protocol.KindSecret):
		return clusterSecretFormat
	case strings.HasPrefix(strings.ToLower(version), "furrow"), version == "" && slices.Contains(nativeKinds(), kind):
		return nativeFormat
	case firestartr.Recognizes(doc):
		return firestartrFormat
	case version == "" && converge.Recognizes(doc):
		return convergeFormat
	}
	return unknownFormat
}

func (l *loader) read(files []*file) {
	defaults := l.loadedDefaults(files)
	for _, f := range files {
		l.draft.Absorb(&f.report)
		for _, doc := range f.docs {
			if !f.settings() {
				l.readDocument(f, doc, defaults)
			}
		}
	}
	l.firestartr.Finish()
}

// misspeltKind returns the field that looks like a misspelling of "kind". Without a kind, no other field can be
// checked.
func misspeltKind(doc *node.Node) *node.Node {
	if doc.Get("kind") != nil {
		return nil
	}
	for _, key := range doc.Keys() {
		if strings.HasPrefix(strings.ToLower(key), "k") && node.Nearest(key, []string{"kind"}) != "" {
			return doc.Get(key)
		}
	}
	return nil
}

func (l *loader) readDocument(f *file, doc, defaults *node.Node) {
	d, origin := l.draft, draft.Origin{Root: doc, Dir: f.dir}
	version := doc.TextAt("apiVersion")
	kind := doc.TextAt("kind")
	format := formatOf(doc)
	switch misspelt := misspeltKind(doc); {
	case doc.Kind != node.Map:
		d.Errorf(doc, "expected a document, found %s; start it with apiVersion: %s and a kind", doc.Kind, protocol.APIVersion)
	case misspelt != nil && format != convergeFormat:
		d.Errorf(misspelt, `unknown field; did you mean "kind"?`)
	case format == nativeFormat:
		if at := doc.Get("apiVersion"); at == nil {
			d.ErrorAt(doc.Pos, "apiVersion is required; add apiVersion: %s", protocol.APIVersion)
		} else if version != protocol.APIVersion {
			d.Errorf(at, "%.64q is not supported; write %s", version, protocol.APIVersion)
		}
		readNative(d, origin)
	case format == clusterSecretFormat:
		readSecret(d, origin)
	case format == firestartrFormat && firestartr.OtherClaim(kind) && !f.named:
		l.skipped.Warnf(doc, "%s %s is not a Terraform workspace", kind, doc.TextAt("name"))
	case format == firestartrFormat:
		if nearest := l.nearest(f, firestartr.DefaultsName); nearest != nil {
			defaults = nearest
		}
		l.firestartr.Add(origin, defaults, f.path != "")
	case format == convergeFormat, l.typed && version == "":
		l.converge.Add(origin, l.converge.App(l.nearest(f, converge.AppName)))
	case version != "":
		d.Errorf(doc.Get("apiVersion"), "%.64q of kind %.64q is not supported; write %s, or move the file away",
			version, kind, protocol.APIVersion)
	case kind != "":
		d.Errorf(doc.Get("kind"), "%.64q is not supported; %s",
			kind, node.Suggest(kind, append([]string{firestartr.ClaimKind, converge.Kind}, nativeKinds()...)))
	default:
		d.Errorf(doc, "this is not a document that Furrow reads; add apiVersion: %s and a kind, or move the file away",
			protocol.APIVersion)
	}
}
