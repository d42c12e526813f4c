package manifest

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"furrow/internal/core/workspace"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/node"
	"furrow/internal/protocol"
)

const masked = "this is the mask " + workspace.Masked +
	" that stands in for a value when it is read back; write the real value"

// secretDocument is a native Secret or a Kubernetes one.
type secretDocument struct {
	Schema     string `json:"$schema"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		metadata
		draft.ClusterMetadata
	} `json:"metadata"`
	Spec struct {
		Data       map[string]string `json:"data"`
		StringData map[string]string `json:"stringData"`
		Projects   []string          `json:"projects"`
	} `json:"spec"`
	Data       map[string]string `json:"data"`
	StringData map[string]string `json:"stringData"`
	Type       string            `json:"type"`
	Immutable  bool              `json:"immutable"`
	Status     *node.Node        `json:"status"`
}

func readSecret(d *draft.Draft, origin draft.Origin) {
	var doc secretDocument
	d.Decode(origin.Root, &doc)
	if doc.Immutable {
		d.Warnf(origin.Find("immutable"), "has no effect; a Secret can always be edited")
	}
	for key, encoded := range doc.Data {
		value, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded), ""))
		if _, overridden := doc.StringData[key]; overridden {
			delete(doc.Data, key) // as in Kubernetes
		} else if err != nil || !utf8.Valid(value) {
			d.Errorf(origin.Find("data", key), "is not the base64 of UTF-8 text; encode it, or put plain text under stringData")
		} else {
			doc.Data[key] = string(value)
		}
	}

	data, places := map[string]string{}, map[string]*node.Node{}
	take := func(values map[string]string, path ...string) {
		for key, value := range values {
			at := origin.Root.Get(path...).Get(key)
			if first := places["spec.data."+key]; first != nil {
				d.Errorf(at, "this key is also at %s; keep one", first.Path())
			} else if value == workspace.Masked && !d.Faulty(at) {
				d.Errorf(at, masked)
			}
			data[key] = value
			places["spec.data."+key] = at
		}
	}
	take(doc.Spec.Data, "spec", "data")
	take(doc.Spec.StringData, "spec", "stringData")
	take(doc.Data, "data")
	take(doc.StringData, "stringData")
	origin.Fields = places
	meta := doc.Metadata.native()
	if doc.APIVersion != protocol.APIVersion {
		// A Kubernetes Secret's uid and generation come from a cluster and mean nothing to the server, so they are
		// dropped.
		meta = protocol.Metadata{Name: meta.Name, Labels: meta.Labels}
	}
	d.Add(protocol.KindSecret, meta, workspace.Secret{Data: data, Projects: doc.Spec.Projects}, origin)
}
