package manifest

import (
	"slices"
	"testing"

	"furrow/internal/core/document"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

func TestEveryKindHasAReaderAndASample(t *testing.T) {
	enter(t, everyFormat)
	bundle, err := Load([]string{"."}, Options{})
	testenv.Must(t, err)
	for _, kind := range document.Types {
		if readers[kind.Kind].read == nil {
			t.Errorf("readers has no row for %s", kind.Kind)
		}
		ofKind := func(doc protocol.Document) bool { return doc.Kind == kind.Kind }
		if !slices.ContainsFunc(bundle.Documents.All(), ofKind) {
			t.Errorf("no %s was read from everyFormat", kind.Kind)
		}
	}
}
