package replay

import (
	"bytes"
	"slices"
)

// maxDepth bounds recursion. A deeper value only equals one with the same bytes.
const maxDepth = 200

type itemKind int

const (
	malformed itemKind = iota
	// scalar is any number, nil, boolean, binary or extension. Unknown values are extensions.
	scalar
	text
	array
	mapping
)

// item is the start of a msgpack value: all of a scalar or text, or the header of a collection.
type item struct {
	kind itemKind
	raw  []byte
	// content is that of a text. count is how many values follow a header: two for each entry of a map.
	content []byte
	count   int
}

// format describes an item by its first byte: the bytes that give its length, and those that it has besides.
type format struct {
	kind                itemKind
	lengthSize, besides int
}

var formats = [256]format{
	0xc0: {scalar, 0, 0}, 0xc2: {scalar, 0, 0}, 0xc3: {scalar, 0, 0},
	0xc4: {scalar, 1, 0}, 0xc5: {scalar, 2, 0}, 0xc6: {scalar, 4, 0},
	0xc7: {scalar, 1, 1}, 0xc8: {scalar, 2, 1}, 0xc9: {scalar, 4, 1},
	0xca: {scalar, 0, 4}, 0xcb: {scalar, 0, 8},
	0xcc: {scalar, 0, 1}, 0xcd: {scalar, 0, 2}, 0xce: {scalar, 0, 4}, 0xcf: {scalar, 0, 8},
	0xd0: {scalar, 0, 1}, 0xd1: {scalar, 0, 2}, 0xd2: {scalar, 0, 4}, 0xd3: {scalar, 0, 8},
	0xd4: {scalar, 0, 2}, 0xd5: {scalar, 0, 3}, 0xd6: {scalar, 0, 5}, 0xd7: {scalar, 0, 9}, 0xd8: {scalar, 0, 17},
	0xd9: {text, 1, 0}, 0xda: {text, 2, 0}, 0xdb: {text, 4, 0},
	0xdc: {array, 2, 0}, 0xdd: {array, 4, 0}, 0xde: {mapping, 2, 0}, 0xdf: {mapping, 4, 0},
}

// nextItem reads msgpack without converting anything, as a library would, so no number loses a digit.
func nextItem(data []byte) (it item, rest []byte) {
	if len(data) == 0 {
		return item{}, nil
	}
	f, length := formats[data[0]], 0
	switch b := int(data[0]); {
	case b < 0x80 || b >= 0xe0:
		f.kind = scalar
	case b < 0x90:
		f.kind = mapping
		length = b & 0x0f
	case b < 0xa0:
		f.kind = array
		length = b & 0x0f
	case b < 0xc0:
		f.kind = text
		length = b & 0x1f
	}
	header := 1 + f.lengthSize + f.besides
	if f.kind == malformed || header > len(data) {
		return item{}, nil
	}
	for _, b := range data[1 : 1+f.lengthSize] {
		length = length<<8 | int(b)
	}
	if f.kind == mapping {
		length *= 2
	}
	if length < 0 || length > len(data)-header {
		return item{}, nil
	}
	if f.kind == array || f.kind == mapping {
		return item{kind: f.kind, raw: data[:header], count: length}, data[header:]
	}
	end := header + length
	return item{kind: f.kind, raw: data[:end], content: data[header:end]}, data[end:]
}

// sortMaps appends the first value in data to out, with the entries of each map in the order of their keys.
// Arrays keep their order: a set and a list look alike, and only for a set would sorting be right.
func sortMaps(out, data []byte, depth int) (sorted, rest []byte, ok bool) {
	it, rest := nextItem(data)
	if it.kind == malformed || depth > maxDepth {
		return nil, nil, false
	}
	out = append(out, it.raw...)
	if it.kind != mapping {
		for range it.count {
			out, rest, ok = sortMaps(out, rest, depth+1)
			if !ok {
				return nil, nil, false
			}
		}
		return out, rest, true
	}
	var entries [][2][]byte
	for range it.count / 2 {
		var entry [2][]byte
		for i := range entry {
			entry[i], rest, ok = sortMaps(nil, rest, depth+1)
			if !ok {
				return nil, nil, false
			}
		}
		entries = append(entries, entry)
	}
	slices.SortStableFunc(entries, func(a, b [2][]byte) int { return bytes.Compare(a[0], b[0]) })
	for _, entry := range entries {
		out = append(append(out, entry[0]...), entry[1]...)
	}
	return out, rest, true
}

// eachText visits every text in the first value of data, except the keys of maps.
func eachText(data []byte, depth int, visit func(string)) (rest []byte, ok bool) {
	it, rest := nextItem(data)
	if it.kind == malformed || depth > maxDepth {
		return nil, false
	}
	if it.kind == text && visit != nil {
		visit(string(it.content))
	}
	for i := range it.count {
		inner := visit
		if it.kind == mapping && i%2 == 0 {
			inner = nil
		}
		rest, ok = eachText(rest, depth+1, inner)
		if !ok {
			return nil, false
		}
	}
	return rest, true
}

// attribute returns an object's attribute, if it is a text.
func attribute(object []byte, name string) string {
	it, rest := nextItem(object)
	for i := 0; it.kind == mapping && i < it.count; i += 2 {
		key, value := nextItem(rest)
		if found, _ := nextItem(value); string(key.content) == name && found.kind == text {
			return string(found.content)
		}
		rest, _ = eachText(value, 1, nil)
	}
	return ""
}
