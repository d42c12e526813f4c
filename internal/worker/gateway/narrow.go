package gateway

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"furrow/internal/worker/plugin"
	"furrow/internal/worker/trace"
)

// The fields of a schema answer, and of its maps, are the same in both protocols.
const (
	resourcesField, dataSourcesField = 2, 3
	keyField, valueField             = 1, 2
	blockField                       = 2
	typeNameField                    = 1
)

// narrow empties the schemas of the types that are not mentioned, and returns their names.
//
// Each engine process spends longer on decoding the AWS provider's thousands of types than on a small
// plan. Every name stays, so that the engine still suggests the right one for a misspelling.
func narrow(schema []byte, mentioned func(typeName string) bool) (narrowed []byte, emptied map[string]bool) {
	emptied = map[string]bool{}
	for rest := schema; len(rest) > 0; {
		number, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			return schema, nil
		}
		field := rest[:size]
		rest = rest[size:]
		if number == resourcesField || number == dataSourcesField {
			if names := plugin.Fields(plugin.Fields(field, number)[0], keyField); len(names) == 1 &&
				!mentioned(string(names[0])) {
				emptied[string(names[0])] = true
				field = nested(number, append(nested(keyField, names[0]), nested(valueField, nested(blockField, nil))...))
			}
		}
		narrowed = append(narrowed, field...)
	}
	return narrowed, emptied
}

func nested(number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
}

// refuseEmptied stops a plan that uses a type after all, rather than let it go on with the wrong schema.
func (p *provider) refuseEmptied(method string, request []byte) error {
	emptied, names := p.emptied.Load(), plugin.Fields(request, typeNameField)
	if emptied == nil || len(names) == 0 || !(*emptied)[string(names[0])] || trace.KindOf(method) == trace.Function {
		return nil
	}
	return status.Errorf(codes.FailedPrecondition,
		"the gateway found no mention of %s, and withheld its schema; turn the gateway off for this workspace", names[0])
}

// SchemaView identifies what engines have been told of the providers' schemas, beyond the binaries:
// the types withheld so far, and the parts of the environment that can change a schema.
func (g *Gateway) SchemaView() string {
	all := []string{outline(g.config.Env)}
	for _, p := range g.providers {
		if emptied := p.emptied.Load(); emptied != nil {
			all = append(append(all, p.Address), slices.Sorted(maps.Keys(*emptied))...)
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", all)))
}
