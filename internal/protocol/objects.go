package protocol

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/klauspost/compress/gzip"

	"furrow/internal/core/fault"
	"furrow/internal/core/tree"
)

// Trees travel as a stream of frames, compressed with gzip as a whole. A frame is a FrameKind, a digest,
// a size as a varint, and so many bytes.

// FrameKind says what a frame holds.
type FrameKind byte

// The kinds of frame. A stream that ends without EndFrame or FailureFrame was cut short.
const (
	ListingFrame FrameKind = 'l'
	// ObjectFrame holds a file. In a download it may hold a listing too, since the receiver knows what it asked for.
	ObjectFrame FrameKind = 'o'
	// FailureFrame ends a download that has met damage, or a tree that is gone. It holds a message for users.
	FailureFrame FrameKind = 'x'
	// EndFrame ends a stream. In an upload, its digest is the tree's root.
	EndFrame FrameKind = 'e'
)

// Frame is one part of a stream. Content can be read until the next frame is.
type Frame struct {
	Kind    FrameKind
	Digest  tree.Digest
	Size    int64
	Content io.Reader
}

// Compressors are pooled because their tables take a megabyte, far more than most streams.
var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return w
}}

// WriteFrames writes a stream of the frames that produce sends.
func WriteFrames(w io.Writer, produce func(send func(Frame) error) error) error {
	out := compressors.Get().(*gzip.Writer)
	defer compressors.Put(out)
	defer out.Reset(nil)
	out.Reset(w)
	buffer := make([]byte, 32<<10)
	err := produce(func(f Frame) error {
		header := binary.AppendUvarint(append([]byte{byte(f.Kind)}, f.Digest[:]...), uint64(f.Size))
		if _, err := out.Write(header); err != nil {
			return fmt.Errorf("send a frame: %w", err)
		}
		written, err := io.CopyBuffer(out, io.LimitReader(f.Content, f.Size), buffer)
		if err == nil && written < f.Size {
			return fault.New(fault.Invalid, "object %s is shorter than its tree says; a file changed meanwhile", f.Digest)
		}
		if err != nil {
			return fmt.Errorf("send object %s: %w", f.Digest, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := out.Close(); err != nil {
		return fmt.Errorf("end the stream: %w", err)
	}
	return nil
}

// ReadFrames calls receive with each frame but the last, and returns the digest of the EndFrame.
// It does not check a frame's content against its digest.
func ReadFrames(r io.Reader, receive func(Frame) error) (tree.Digest, error) {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return tree.Digest{}, brokenStream(err)
	}
	in := bufio.NewReader(unzipped)
	for {
		f, err := readFrame(in)
		if err != nil {
			return tree.Digest{}, brokenStream(err)
		}
		switch f.Kind {
		case EndFrame:
			return f.Digest, nil
		case FailureFrame:
			message, _ := io.ReadAll(io.LimitReader(f.Content, 4<<10)) // A part of it is better than none.
			return tree.Digest{}, fault.New(fault.Damaged, "%s", message)
		}
		if err := receive(f); err != nil {
			return tree.Digest{}, err
		}
		if _, err := io.Copy(io.Discard, f.Content); err != nil {
			return tree.Digest{}, fmt.Errorf("skip the rest of a frame: %w", err)
		}
	}
}

func readFrame(in *bufio.Reader) (Frame, error) {
	var header [1 + len(tree.Digest{})]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return Frame{}, fmt.Errorf("read a frame's header: %w", err)
	}
	size, err := binary.ReadUvarint(in)
	if err != nil {
		return Frame{}, fmt.Errorf("read a frame's size: %w", err)
	}
	f := Frame{Kind: FrameKind(header[0]), Digest: tree.Digest(header[1:]), Size: int64(min(size, math.MaxInt64))}
	f.Content = &frameContent{io.LimitedReader{R: in, N: f.Size}}
	return f, nil
}

// frameContent does not take a stream that was cut short for content that has ended.
type frameContent struct{ rest io.LimitedReader }

func (c *frameContent) Read(p []byte) (int, error) {
	n, err := c.rest.Read(p)
	switch {
	case c.rest.N == 0:
		return n, io.EOF
	case err != nil:
		return n, brokenStream(err)
	}
	return n, nil
}

// brokenStream is no refusal, because a connection that broke looks the same, and is worth another try.
func brokenStream(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("read the stream of objects: %w", err)
}
