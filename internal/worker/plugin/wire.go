package plugin

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	// MaxMessage is the most that gRPC can carry. Engine and provider apply their own limits.
	MaxMessage = math.MaxInt32
	// Window is a flow-control window that lets a large schema pass without pauses.
	Window = 16 << 20
)

// Message is an encoded protocol buffer.
type Message []byte

// Codec passes a *Message through gRPC as it is.
type Codec struct{}

// Name is that of the encoding on the wire.
func (Codec) Name() string { return "proto" }

// Marshal implements encoding.CodecV2.
func (Codec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(*v.(*Message))}, nil
}

// Unmarshal implements encoding.CodecV2.
func (Codec) Unmarshal(data mem.BufferSlice, v any) error {
	*v.(*Message) = data.Materialize()
	return nil
}

// Protocol is the major version of the provider protocol: 5 or 6.
type Protocol int

// Call is what a method does. It is the method's name in protocol 6.
type Call string

// The calls that are not simply passed on.
const (
	GetSchema          Call = "GetProviderSchema"
	GetIdentitySchemas Call = "GetResourceIdentitySchemas"
	ValidateConfig     Call = "ValidateProviderConfig"
	Configure          Call = "ConfigureProvider"
	Stop               Call = "StopProvider"
)

// namesIn5 has the calls that protocol 5 names otherwise.
var namesIn5 = map[Call]string{
	GetSchema: "GetSchema", ValidateConfig: "PrepareProviderConfig", Configure: "Configure", Stop: "Stop",
	"ValidateResourceConfig": "ValidateResourceTypeConfig", "ValidateDataResourceConfig": "ValidateDataSourceConfig",
}

// Method returns the full gRPC name of a call.
func (p Protocol) Method(c Call) string {
	name := string(c)
	if old, ok := namesIn5[c]; ok && p == 5 {
		name = old
	}
	return fmt.Sprintf("/tfplugin%d.Provider/%s", p, name)
}

// CallOf returns what a full gRPC method does, or "" if it is not a provider's.
func CallOf(method string) Call {
	if name, ok := strings.CutPrefix(method, "/tfplugin6.Provider/"); ok {
		return Call(name)
	}
	name, ok := strings.CutPrefix(method, "/tfplugin5.Provider/")
	if !ok {
		return ""
	}
	for c, old := range namesIn5 {
		if old == name {
			return c
		}
	}
	return Call(name)
}

// Fields returns each value of a message's field, as far as the message is well formed: the content
// of one that has a length, and otherwise its encoding.
func Fields(message []byte, field protowire.Number) [][]byte {
	var values [][]byte
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if number == field {
			_, _, tag := protowire.ConsumeTag(message)
			value := message[tag:size]
			if kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			values = append(values, value)
		}
		message = message[size:]
	}
	return values
}

// SchemaOptional reports whether an answer to GetSchema says that a process works without that call.
func SchemaOptional(answer []byte) bool {
	const capabilitiesField, optionalField = 6, 2
	return slices.ContainsFunc(Fields(answer, capabilitiesField), func(capabilities []byte) bool {
		return slices.ContainsFunc(Fields(capabilities, optionalField), func(v []byte) bool { return string(v) == "\x01" })
	})
}

// Listed reports whether a provider is known to be slow to start, and to keep nothing from one call
// to the next. more adds providers, each as NAMESPACE/NAME or HOST/NAMESPACE/NAME.
func Listed(address string, more ...string) bool {
	host, name, _ := strings.Cut(address, "/")
	public := host == "registry.opentofu.org" || host == "registry.terraform.io"
	return public && name == "hashicorp/aws" || slices.ContainsFunc(more, func(entry string) bool {
		return strings.EqualFold(entry, address) || public && strings.EqualFold(entry, name)
	})
}
