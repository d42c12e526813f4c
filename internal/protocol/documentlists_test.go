package protocol

import (
	"reflect"
	"slices"
	"testing"

	"furrow/internal/core/document"
	"furrow/internal/core/fault"
)

func TestEveryKindHasAListThatIsValidated(t *testing.T) {
	for _, kind := range document.Types {
		var docs Documents
		docs.Add(kind.Kind, Metadata{Name: "not a name"}, reflect.Zero(kind.Spec).Interface().(document.Spec))
		all := docs.All()
		if len(all) != 1 || all[0].Type.Kind != kind.Kind || all[0].Kind != kind.Kind {
			t.Errorf("one %s was added, and the lists hold %+v", kind.Kind, all)
		}
		ofName := func(p fault.Problem) bool {
			return p.Kind == string(kind.Kind) && slices.Equal(p.Path, []string{"metadata", "name"})
		}
		if !slices.ContainsFunc(docs.Validate(), ofName) {
			t.Errorf("a %s with a bad name passes", kind.Kind)
		}
	}
}

// A list that the table does not know would reach the server unvalidated.
func TestEveryListHasAKind(t *testing.T) {
	lists := 0
	for field := range reflect.TypeFor[Documents]().Fields() {
		if field.Type.Elem().Kind() == reflect.Struct {
			lists++
		}
	}
	known := len(new(Documents).lists())
	if known != lists {
		t.Errorf("Documents has %d lists, of which document.Types describes %d", lists, known)
	}
}
