package trace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A trace is magic, one byte of version, and a zstd frame, which has a checksum. In the frame, the
// fields follow one another as Encode writes them: numbers as varints, and a length before each string or list.
const (
	magic = "furrow-trace"
	// version must change with the layout, and with the rules for what a trace holds.
	version = 2

	// MaxSize is the most that a trace holds before compression.
	MaxSize = 256 << 20
	// maxItems bounds each list, because an item takes more room in memory than in the frame.
	maxItems = 1 << 20
)

var (
	errTooLarge = fmt.Errorf("the trace is over the limit of %d MiB or %d calls", MaxSize>>20, maxItems)
	errCorrupt  = errors.New("the trace is corrupt")
)

// Encode returns the stored form of a trace.
func Encode(t *Trace) ([]byte, error) {
	if err := t.Check(); err != nil {
		return nil, err
	}
	body := t.body()
	if len(body) > MaxSize || max(len(t.Calls), len(t.Instances)) > maxItems {
		return nil, errTooLarge
	}
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, fmt.Errorf("start compressing the trace: %w", err)
	}
	return packer.EncodeAll(body, append([]byte(magic), version)), nil
}

func (t *Trace) body() []byte {
	var body []byte
	number := func(n int) { body = binary.AppendUvarint(body, uint64(n)) }
	blob := func(b []byte) {
		number(len(b))
		body = append(body, b...)
	}
	text := func(all ...string) {
		for _, s := range all {
			blob([]byte(s))
		}
	}
	text(t.Work, t.Root, t.StateVersion)
	blob(t.Patch)
	number(len(t.Providers))
	for _, p := range t.Providers {
		text(p.Address, p.Path, p.Digest)
		if p.NeedsSchema {
			number(1)
		} else {
			number(0)
		}
	}
	number(len(t.Instances))
	for _, provider := range t.Instances {
		number(provider)
	}
	number(len(t.Calls))
	for _, c := range t.Calls {
		number(c.Instance)
		number(c.After)
		text(c.Method)
		blob(c.Request)
		blob(c.Answer)
	}
	return body
}

var unpacker = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxSize))
})

// Decode reads what Encode wrote. Its errors hold nothing secret.
func Decode(data []byte) (*Trace, error) {
	data, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok || len(data) == 0 {
		return nil, errCorrupt
	}
	if data[0] != version {
		return nil, fmt.Errorf("the trace has format %d, and this worker reads format %d", data[0], version)
	}
	decoder, err := unpacker()
	if err != nil {
		return nil, err
	}
	body, err := decoder.DecodeAll(data[1:], nil)
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, errTooLarge
	} else if err != nil {
		return nil, errCorrupt
	}
	return parse(body)
}

func parse(body []byte) (*Trace, error) {
	r := &reader{rest: body}
	t := &Trace{Work: r.text(), Root: r.text(), StateVersion: r.text(), Patch: r.blob()}
	t.Providers = list(r, func() Provider {
		return Provider{Address: r.text(), Path: r.text(), Digest: r.text(), NeedsSchema: r.number(1) == 1}
	})
	t.Instances = list(r, func() int { return r.number(maxItems) })
	t.Calls = list(r, func() Call {
		return Call{
			Instance: r.number(maxItems),
			After:    r.number(maxItems),
			Method:   r.text(),
			Request:  r.blob(),
			Answer:   r.blob(),
		}
	})
	if r.failed || len(r.rest) > 0 {
		return nil, errCorrupt
	}
	if err := t.Check(); err != nil {
		return nil, err
	}
	return t, nil
}

// reader gives zero values once it has failed.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) number(limit int) int {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || n > uint64(limit) {
		r.rest = nil
		r.failed = true
		return 0
	}
	r.rest = r.rest[size:]
	return int(n)
}

func (r *reader) blob() []byte {
	n := r.number(MaxSize)
	if n > len(r.rest) {
		r.rest = nil
		r.failed = true
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) text() string { return string(r.blob()) }

func list[T any](r *reader, item func() T) []T {
	items := make([]T, r.number(min(maxItems, len(r.rest))))
	for i := range items {
		items[i] = item()
	}
	return items
}
