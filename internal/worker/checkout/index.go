package checkout

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"furrow/internal/core/tree"
)

// An index tells a runner what its checkout held when it was lent. It has a record for the checkout's home, and then
// one for each entry, a directory's before those of its entries. It is read as a stream, and never outlives its job.

// record is an entry in an index.
type record struct {
	entry
	// entries is how many a directory has.
	entries int
}

// recordHead is the size of a record without its name.
const recordHead = 26

// Lend writes the index with which another process can Borrow the checkout.
func (c *Checkout) Lend(indexPath string) error {
	file, err := os.OpenFile(indexPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 64<<10)
	writeRecords(out, &entry{name: c.home})
	writeRecords(out, &c.top)
	return errors.Join(out.Flush(), file.Close())
}

func writeRecords(out *bufio.Writer, e *entry) {
	var entries []entry
	if e.dir != nil {
		entries = e.dir.entries
	}
	var pointer byte
	if e.pointer {
		pointer = 1
	}
	order := binary.LittleEndian
	encoded := append(out.AvailableBuffer(), byte(e.kind), pointer)
	encoded = order.AppendUint16(encoded, e.perm)
	encoded = order.AppendUint64(encoded, e.inode)
	encoded = order.AppendUint64(encoded, uint64(e.changed))
	encoded = order.AppendUint32(encoded, uint32(len(entries)))
	encoded = order.AppendUint16(encoded, uint16(len(e.name)))
	_, _ = out.Write(append(encoded, e.name...)) // Flush reports the error.
	for i := range entries {
		writeRecords(out, &entries[i])
	}
}

type indexReader struct {
	file *os.File
	in   *bufio.Reader
	// home is that of the checkout.
	home string
}

func openIndex(path string) (*indexReader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &indexReader{file: file, in: bufio.NewReaderSize(file, 64<<10)}
	first, err := r.next()
	if err != nil {
		file.Close()
		return nil, err
	}
	r.home = first.name
	return r, nil
}

func (r *indexReader) next() (record, error) {
	var head [recordHead]byte
	if _, err := io.ReadFull(r.in, head[:]); err != nil {
		return record{}, fmt.Errorf("read the index of the checkout: %w", err)
	}
	order := binary.LittleEndian
	name := make([]byte, order.Uint16(head[24:]))
	if _, err := io.ReadFull(r.in, name); err != nil {
		return record{}, fmt.Errorf("read the index of the checkout: %w", err)
	}
	e := entry{name: string(name), kind: tree.Kind(head[0]), pointer: head[1] == 1, perm: order.Uint16(head[2:])}
	e.stamp = stamp{inode: order.Uint64(head[4:]), changed: int64(order.Uint64(head[12:]))}
	return record{entry: e, entries: int(order.Uint32(head[20:]))}, nil
}

// skip passes over all that is below a record.
func (r *indexReader) skip(above record) error {
	for left := above.entries; left > 0; left-- {
		below, err := r.next()
		if err != nil {
			return err
		}
		left += below.entries
	}
	return nil
}
