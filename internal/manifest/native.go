package manifest

import (
	"strconv"
	"strings"

	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/node"
	"furrow/internal/protocol"
)

// metadata is protocol.Metadata as users write it. It accepts the fields that the server sets, so that the output of
// `furrow get` can be applied. The server uses the ID, UID and generation to tell whether that output is out of date.
type metadata struct {
	Name       string            `json:"name" doc:"Letters, digits and _, and after the first, - and ."`
	Labels     map[string]string `json:"labels,omitempty"`
	ID         *node.Node        `json:"id,omitempty" doc:"Set by the server."`
	UID        *node.Node        `json:"uid,omitempty" doc:"Set by the server. With it and generation, the document may be applied from anywhere."`
	Generation *node.Node        `json:"generation,omitempty" doc:"Set by the server, which refuses a change to any but the current one."`
	Stack      *node.Node        `json:"stack,omitempty" doc:"Set by the server, and ignored here."`
	CreatedAt  *node.Node        `json:"createdAt,omitempty" doc:"Set by the server, and ignored here."`
}

func (m metadata) native() protocol.Metadata {
	generation, _ := strconv.ParseInt(m.Generation.TextAt(), 10, 64) // Anything but a number is not the server's.
	return protocol.Metadata{
		Name:       m.Name,
		Labels:     m.Labels,
		ID:         m.ID.TextAt(),
		UID:        m.UID.TextAt(),
		Generation: generation,
	}
}

type envelope[Spec any] struct {
	Schema     string     `json:"$schema,omitempty" doc:"Where an editor finds this schema. Furrow ignores it."`
	APIVersion string     `json:"apiVersion"`
	Kind       string     `json:"kind"`
	Metadata   metadata   `json:"metadata"`
	Spec       Spec       `json:"spec"`
	Status     *node.Node `json:"status,omitempty" doc:"Set by the server, and ignored here."`
}

func decode[Spec any](d *draft.Draft, origin draft.Origin) (protocol.Metadata, Spec) {
	var doc envelope[Spec]
	d.Decode(origin.Root, &doc)
	return doc.Metadata.native(), doc.Spec
}

func readNative(d *draft.Draft, origin draft.Origin) {
	kind := origin.Root.TextAt("kind")
	reader, known := readers[protocol.Kind(kind)]
	switch {
	case known:
		reader.read(d, origin)
	case kind == "":
		d.Errorf(origin.Root, "kind is required; use one of %s", strings.Join(nativeKinds(), ", "))
	default:
		advice := node.Suggest(kind, nativeKinds())
		d.Errorf(origin.Find("kind"), "%.64q is not a kind of %s; %s", kind, protocol.APIVersion, advice)
	}
}
