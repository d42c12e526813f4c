package replay

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"furrow/internal/terraform/enginelog"
	"furrow/internal/worker/plugin"
	"furrow/internal/worker/trace"
)

// form normalises a field's content, so that equal values have equal bytes. Unreadable content is left as it is.
type form func([]byte) []byte

// layout has the fields of a message that can be written in several ways. All others must be equal as bytes.
type layout map[protowire.Number]form

// The fields of a DynamicValue and of a Diagnostic.
const (
	msgpackField, jsonField                  = 1, 2
	severityField, summaryField, detailField = 1, 2, 3
)

var (
	value    = layout{msgpackField: normalMsgpack, jsonField: normalJSON}.normal
	identity = layout{1: value}.normal
	imported = layout{2: value, 4: identity}.normal
)

// shape says where things are in the messages of one kind of call. Protocols 5 and 6 agree on it.
type shape struct {
	// inputs are the request's DynamicValues.
	inputs      []protowire.Number
	answer      layout
	diagnostics protowire.Number
}

var shapes = map[trace.Kind]shape{
	trace.ValidateProvider: {[]protowire.Number{1}, layout{1: value}, 2},
	trace.Validate:         {[]protowire.Number{2}, nil, 1},
	trace.Configure:        {[]protowire.Number{2}, nil, 1},
	trace.UpgradeState:     {nil, layout{1: value}, 2},
	trace.UpgradeIdentity:  {nil, layout{1: identity}, 2},
	trace.ReadResource:     {[]protowire.Number{2, 4}, layout{1: value, 5: identity}, 2},
	trace.ReadDataSource:   {[]protowire.Number{2, 3}, layout{1: value}, 2},
	trace.PlanResource:     {[]protowire.Number{2, 3, 4, 6}, layout{1: value, 7: identity}, 4},
	trace.PlanAction:       {[]protowire.Number{2}, nil, 1},
	trace.Import:           {nil, layout{1: imported}, 2},
	trace.Move:             {nil, layout{1: value, 4: identity}, 2},
	trace.Function:         {[]protowire.Number{2}, layout{1: value}, 0},
}

// sameAnswer compares two answers as values. Only the order of a map's entries, and of diagnostics, is ignored.
func sameAnswer(kind trace.Kind, a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	s := shapes[kind]
	return bytes.Equal(s.answer.normalWith(a, s.diagnostics), s.answer.normalWith(b, s.diagnostics))
}

func (l layout) normal(message []byte) []byte { return l.normalWith(message, 0) }

// normalWith also sorts the values of one repeated field, and puts them last.
func (l layout) normalWith(message []byte, unordered protowire.Number) []byte {
	var out []byte
	var last [][]byte
	for rest := message; len(rest) > 0; {
		number, kind, size := protowire.ConsumeField(rest)
		if size < 0 {
			return message
		}
		field := rest[:size]
		rest = rest[size:]
		switch normal := l[number]; {
		case number == unordered:
			last = append(last, field)
		case normal != nil && kind == protowire.BytesType:
			out = protowire.AppendBytes(protowire.AppendTag(out, number, kind), normal(single(field, number)))
		default:
			out = append(out, field...)
		}
	}
	slices.SortFunc(last, bytes.Compare)
	return append(out, slices.Concat(last...)...)
}

// single returns the value of a field that does not repeat, or nil.
func single(message []byte, number protowire.Number) []byte {
	if values := plugin.Fields(message, number); len(values) > 0 {
		return values[len(values)-1]
	}
	return nil
}

func normalMsgpack(data []byte) []byte {
	if sorted, rest, ok := sortMaps(nil, data, 0); ok && len(rest) == 0 {
		return sorted
	}
	return data
}

func normalJSON(data []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var decoded any
	if !utf8.Valid(data) || !json.Valid(data) || decoder.Decode(&decoded) != nil {
		return data
	}
	if sorted, err := json.Marshal(decoded); err == nil {
		return sorted
	}
	return data
}

// requestStrings visits the strings that a request gives a provider, and reports whether it could read them all.
// Stored state that is only to be upgraded or moved is left out: it comes again in the read that follows.
func requestStrings(kind trace.Kind, request []byte, visit func(string)) bool {
	if kind == trace.Import {
		const idField = 2
		visit(string(single(request, idField)))
	}
	for _, number := range shapes[kind].inputs {
		for _, input := range plugin.Fields(request, number) {
			if packed := single(input, msgpackField); len(packed) > 0 {
				if _, ok := eachText(packed, 0, visit); !ok {
					return false
				}
			} else if len(input) > 0 {
				return false
			}
		}
	}
	return true
}

// judge reports whether an answer holds an error, and whether one came from a rate limit.
func judge(kind trace.Kind, answer []byte) (refused, slowDown bool) {
	const errorSeverity = "\x01"
	for _, d := range plugin.Fields(answer, shapes[kind].diagnostics) {
		if string(single(d, severityField)) == errorSeverity {
			refused = true
			slowDown = slowDown || throttled(string(single(d, summaryField)), string(single(d, detailField)))
		}
	}
	return refused, slowDown
}

// throttled judges an error as it would be judged in a plan's log.
func throttled(summary, detail string) bool {
	var log enginelog.Digest
	log.Add([]byte("Error: " + strings.Join(strings.Fields(summary+" "+detail), " ")))
	_, _, slowDown := log.Failure()
	return slowDown
}
