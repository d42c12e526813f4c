// Package manifest reads documents from files and turns them into native objects. It takes Furrow's
// own documents, Kubernetes Secrets, and through its sub-packages those of converge and Firestartr.
package manifest

import (
	"errors"
	"io"
	"slices"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/manifest/converge"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/filesys"
	"furrow/internal/protocol"
)

// Options adjusts Load.
type Options struct {
	// Type is the type of converge documents that do not give their own.
	Type string
	// Stdin is read for the path "-".
	Stdin io.Reader
}

// Bundle is what Load read.
type Bundle struct {
	Documents protocol.Documents
	// Archives holds the local sources as tar.gz, by the digest in spec.upload.
	Archives map[string][]byte
	// App is the app of the converge.yaml at the top of the directories given, if they agree on one.
	App string
	// Places says where each document, and each workspace of a stack, was read.
	Places []Place
	// Skipped lists the documents that were passed over, and Warnings what was accepted but may not
	// be meant. Each entry is FILE:LINE: text.
	Skipped, Warnings []string

	draft *draft.Draft
}

// Load reads files, directories and "-", validates their documents and packs their local sources.
// Its error is a fault.Invalid that has a FILE:LINE: cause line for every error in every file.
func Load(paths []string, opts Options) (*Bundle, error) {
	docType, err := converge.ParseType(opts.Type)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		return nil, fault.New(fault.Invalid, "no documents were given; name a file, a directory or - with -f")
	}
	l := newLoader(filesys.Disk{}, docType)
	pack := func(files []*file) map[string][]byte { return l.sources.packAll(l.draft, files) }
	return l.bundle(paths, l.collect(paths, opts.Stdin), pack)
}

// bundle reads the files that were found at the paths. useSources sets spec.upload of each workspace that has a local
// source, and returns the archives that it has made.
func (l *loader) bundle(paths []string, files []*file, useSources func([]*file) map[string][]byte) (*Bundle, error) {
	files = l.withoutData(files)
	l.read(files)
	places := l.places(files)
	l.draft.Validate()
	archives := useSources(files)
	if err := l.draft.Err(); err != nil {
		return nil, err
	}
	docs, skipped := l.draft.Documents, l.skipped.Warnings()
	// An empty result is refused, because with pruning it would delete everything.
	if len(docs.All()) == 0 {
		names := slices.Clone(paths)
		if i := slices.Index(names, "-"); i >= 0 {
			names[i] = stdinName
		}
		cause := strings.Join(names, ", ") + ": no documents to apply; give .yaml, .yml or .json files that hold some"
		return nil, fault.New(fault.Invalid, "%s", strings.Join(append(skipped, cause), "\n"))
	}
	return &Bundle{
		Documents: docs, Archives: archives, App: l.app(files), Places: places,
		Skipped: skipped, Warnings: l.draft.Warnings(), draft: l.draft,
	}, nil
}

// Locate rewrites a server's refusal of the documents as FILE:LINE: cause lines.
// Any other error is returned as it is.
func (b *Bundle) Locate(err error) error {
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok || len(refusal.Problems) == 0 || b.draft == nil {
		return err
	}
	lines := make([]string, len(refusal.Problems))
	for i, p := range refusal.Problems {
		lines[i] = b.draft.Locate(p)
	}
	return &fault.Error{Code: refusal.Code, Message: strings.Join(lines, "\n"), Problems: refusal.Problems}
}
