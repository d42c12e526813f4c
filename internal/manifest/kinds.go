package manifest

import (
	"reflect"
	"strings"

	"furrow/internal/core/document"
	"furrow/internal/core/notify"
	"furrow/internal/core/repository"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/manifest/draft"
	"furrow/internal/protocol"
)

// readers has a row for each kind of document.Types.
var readers = map[document.Kind]reader{
	document.Workspace:    decoded((*draft.Draft).AddWorkspace),
	document.Stack:        custom[stackSpec](readStack),
	document.Profile:      decoded((*draft.Draft).AddProfile),
	document.Secret:       custom[workspace.Secret](readSecret),
	document.Notification: withSecretURL(document.Notification, func(s notify.Spec) string { return s.URL }),
	document.Repository:   plain[repository.Spec](document.Repository),
	document.PolicySet:    custom[policySetSpec](readPolicySet),
	document.RunTask:      withSecretURL(document.RunTask, func(s stage.RunTask) string { return s.URL }),
}

// reader reads the native documents of one kind.
type reader struct {
	read func(*draft.Draft, draft.Origin)
	// written is the type of the document as users write it, from which its schema is made.
	written reflect.Type
}

// custom is the reader of a kind that is written as Spec, and needs more than decoding.
func custom[Spec any](read func(*draft.Draft, draft.Origin)) reader {
	return reader{read: read, written: reflect.TypeFor[envelope[Spec]]()}
}

// decoded is the reader of a kind that is written as the API takes it.
func decoded[Spec any](add func(*draft.Draft, protocol.Metadata, Spec, draft.Origin)) reader {
	return custom[Spec](func(d *draft.Draft, origin draft.Origin) {
		meta, spec := decode[Spec](d, origin)
		add(d, meta, spec, origin)
	})
}

// plain is the reader of a kind whose spec needs no more checks than its own Validate.
func plain[Spec document.Spec](kind document.Kind) reader {
	return decoded(func(d *draft.Draft, meta protocol.Metadata, spec Spec, origin draft.Origin) {
		d.Add(kind, meta, spec, origin)
	})
}

// withSecretURL is the reader of a kind whose spec.url is masked when it is read back. It refuses that mask.
func withSecretURL[Spec document.Spec](kind document.Kind, url func(Spec) string) reader {
	return decoded(func(d *draft.Draft, meta protocol.Metadata, spec Spec, origin draft.Origin) {
		if strings.HasSuffix(url(spec), workspace.Masked) {
			d.Errorf(origin.Find("spec", "url"), masked)
		}
		d.Add(kind, meta, spec, origin)
	})
}

// nativeKinds returns the kinds as they are written.
func nativeKinds() []string {
	var kinds []string
	for _, t := range document.Types {
		kinds = append(kinds, string(t.Kind))
	}
	return kinds
}
