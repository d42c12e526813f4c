// Package backup reads and writes a whole database as one encrypted file, which either database can take.
//
// The file is a line that names the format, a line of JSON that names the key, and frames. A frame is
// its length in four bytes, and a sealed store.Batch in gob. Its label holds the header's digest and its
// own number, and the last is empty, so nothing can be changed, moved or cut off unnoticed.
package backup

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/server/seal"
	"furrow/internal/server/store"
)

const magic = "furrow backup 1\n"

// Header is the part of a backup that can be read without its key.
type Header struct {
	TakenAt time.Time `json:"takenAt"`
	// Keys are those that it needs. The first seals its frames.
	Keys   []string `json:"keys"`
	Schema int64    `json:"schema"`
	Nonce  string   `json:"nonce"`
}

// frames numbers the frames of one file.
type frames struct {
	header [sha256.Size]byte
	n      int
}

func (f *frames) nextLabel() string {
	f.n++
	return fmt.Sprintf("part %d of backup %x", f.n, f.header)
}

// Write writes a backup of the store as it is now.
func Write(ctx context.Context, w io.Writer, st *store.Store, now time.Time) error {
	var key *seal.Key
	var f frames
	frame := func(data []byte) error {
		sealed := key.Seal(f.nextLabel(), data)
		if err := binary.Write(w, binary.BigEndian, uint32(len(sealed))); err != nil {
			return fmt.Errorf("write the backup: %w", err)
		}
		if _, err := w.Write(sealed); err != nil {
			return fmt.Errorf("write the backup: %w", err)
		}
		return nil
	}
	begin := func(s store.Snapshot) (err error) {
		key, err = st.Keys().Find(s.Keys[0])
		if err != nil {
			return fmt.Errorf("the database is %w", err)
		}
		line, err := json.Marshal(Header{
			TakenAt: now.UTC().Truncate(time.Second),
			Keys:    s.Keys,
			Schema:  s.Schema,
			Nonce:   rand.Text(),
		})
		if err != nil {
			return fmt.Errorf("encode the header: %w", err)
		}
		f.header = sha256.Sum256(line)
		if _, err := fmt.Fprintf(w, "%s%s\n", magic, line); err != nil {
			return fmt.Errorf("write the header: %w", err)
		}
		return nil
	}
	err := st.Dump(ctx, begin, func(batch store.Batch) error {
		var encoded bytes.Buffer
		if err := gob.NewEncoder(&encoded).Encode(batch); err != nil {
			return fmt.Errorf("encode the rows: %w", err)
		}
		return frame(encoded.Bytes())
	})
	if err != nil {
		return err
	}
	// An empty last frame has a length of its own, so even a reader with no key can tell a whole file.
	return frame(nil)
}

// Reader reads a backup once.
type Reader struct {
	Header
	frames
	in *bufio.Reader
}

// NewReader reads the header.
func NewReader(in io.Reader) (*Reader, error) {
	r := &Reader{in: bufio.NewReader(in)}
	start, _ := r.in.ReadSlice('\n') // Whatever went wrong, it is not the line that is wanted.
	if string(start) != magic {
		if bytes.HasPrefix(start, []byte("furrow backup ")) {
			return nil, fault.New(fault.Invalid,
				"the backup is in a format that this furrow does not know; use the one that wrote it")
		}
		return nil, fault.New(fault.Invalid, "this is not a Furrow backup; `furrow backup FILE` writes one")
	}
	line, err := r.in.ReadSlice('\n')
	if err != nil || json.Unmarshal(line, &r.Header) != nil || len(r.Keys) == 0 || r.Schema < 1 {
		return nil, damaged(errors.New("its header cannot be read"))
	}
	r.header = sha256.Sum256(line[:len(line)-1])
	return r, nil
}

func damaged(cause error) error {
	return fault.New(fault.Invalid, "the backup is damaged: %v; use another copy", cause)
}

// next copies a sealed frame to w, and reports whether it was the last.
func (r *Reader) next(w io.Writer) (last bool, err error) {
	var size uint32
	err = binary.Read(r.in, binary.BigEndian, &size)
	if err == nil {
		// Copying, unlike allocating, costs no more than the file really holds.
		_, err = io.CopyN(w, r.in, int64(size))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return false, damaged(errors.New("it is cut short"))
	}
	if err != nil {
		return false, fmt.Errorf("read the backup: %w", err)
	}
	if size != seal.Overhead {
		return false, nil
	}
	if _, err := r.in.ReadByte(); err == nil {
		return true, damaged(errors.New("it goes on after its end"))
	}
	return true, nil
}

// Skip reads to the end with no key, and returns an error if that is missing.
func (r *Reader) Skip() error {
	for {
		if last, err := r.next(io.Discard); last || err != nil {
			return err
		}
	}
}

// CheckKeys returns an error unless the ring has all that the backup needs.
func (r *Reader) CheckKeys(ring *seal.Ring) error {
	for _, id := range r.Keys {
		if _, err := ring.Find(id); err != nil {
			return fault.New(fault.Invalid, "the backup is %v", err)
		}
	}
	return nil
}

// Batches yields the rows. It yields an error unless the backup is whole.
func (r *Reader) Batches(ring *seal.Ring) iter.Seq2[store.Batch, error] {
	return func(yield func(store.Batch, error) bool) {
		for {
			batch, last, err := r.batch(ring)
			if err != nil {
				yield(store.Batch{}, err)
				return
			}
			if last || !yield(batch, nil) {
				return
			}
		}
	}
}

func (r *Reader) batch(ring *seal.Ring) (batch store.Batch, last bool, err error) {
	var sealed bytes.Buffer
	last, err = r.next(&sealed)
	if err != nil {
		return batch, last, err
	}
	data, err := ring.Open(r.nextLabel(), sealed.Bytes())
	if err != nil {
		return batch, last, damaged(fmt.Errorf("part %d does not match its seal", r.n))
	}
	if last {
		return batch, true, nil
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&batch); err != nil {
		return batch, false, fmt.Errorf("decode part %d: %w", r.n, err)
	}
	return batch, false, nil
}
