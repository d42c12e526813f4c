package archive

import (
	"bytes"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"furrow/internal/core/fault"
)

func TestOtherCompressionIsBoundedAndChecked(t *testing.T) {
	var packed bytes.Buffer
	w, _ := xz.NewWriter(&packed)
	if _, err := w.Write(make([]byte, 64<<10)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	if _, err := Normalize(packed.Bytes(), Limits{Unpacked: 10, Entries: 1}); !fault.Is(err, fault.TooLarge) {
		t.Errorf("a large one gave %v", err)
	}
	for format, data := range map[string][]byte{
		"tar.xz":  packed.Bytes()[:packed.Len()/2],
		"tar.bz2": []byte("BZh9 and no more"),
	} {
		if _, err := Normalize(data, Limits{}); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), format) {
			t.Errorf("a broken %s gave %v", format, err)
		}
	}
}
