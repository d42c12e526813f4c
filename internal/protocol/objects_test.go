package protocol

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"furrow/internal/core/fault"
	"furrow/internal/core/tree"
)

func uploadOf(t testing.TB, files map[string]string) []byte {
	code, err := tree.FromFiles(files)
	if err != nil {
		t.Fatal(err)
	}
	write, err := PrepareTree(code, func(offer Objects) (Objects, error) { return offer, nil })
	if err != nil {
		t.Fatal(err)
	}
	var stream bytes.Buffer
	if err := write(&stream); err != nil {
		t.Fatal(err)
	}
	return stream.Bytes()
}

// readWhole fails the test if a frame's content ends early without an error.
func readWhole(t *testing.T, stream []byte) (tree.Digest, error) {
	return ReadFrames(bytes.NewReader(stream), func(f Frame) error {
		n, err := io.Copy(io.Discard, f.Content)
		if err == nil && n != f.Size {
			t.Fatalf("a frame of %d bytes gave %d", f.Size, n)
		}
		return err
	})
}

func TestAStreamThatIsCutShortIsWorthAnotherTry(t *testing.T) {
	stream := uploadOf(t, map[string]string{"a/main.tf": strings.Repeat("x", 300), "b": ""})
	want, err := readWhole(t, stream)
	if err != nil {
		t.Fatal(err)
	}
	for size := range len(stream) {
		// Only gzip's own ending may be lost unnoticed.
		root, err := readWhole(t, stream[:size])
		if err == nil && root != want || fault.CodeOf(err) != "" {
			t.Fatalf("%d of %d bytes gave the root %q: %v", size, len(stream), root, err)
		}
	}
}

func FuzzReadFrames(f *testing.F) {
	f.Add(append([]byte{byte(ObjectFrame)}, append(make([]byte, 32), 2, 'a', 'b')...))
	f.Add(append([]byte{byte(EndFrame)}, make([]byte, 33)...))
	f.Fuzz(func(t *testing.T, frames []byte) {
		var stream bytes.Buffer
		w, _ := gzip.NewWriterLevel(&stream, gzip.NoCompression) // The level is valid.
		_, _ = w.Write(frames)                                   // A buffer takes anything.
		w.Close()
		if _, err := readWhole(t, stream.Bytes()); err == nil && !bytes.Contains(frames, []byte{byte(EndFrame)}) {
			t.Fatal("a stream without an end was accepted")
		}
	})
}
