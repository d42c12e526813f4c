package documents

import (
	"reflect"
	"slices"
	"testing"

	"furrow/internal/core/document"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/views"
)

func TestEveryKindHasAWholeRow(t *testing.T) {
	if len(kinds()) != len(document.Types) {
		t.Errorf("kinds() has %d rows, and document.Types has %d", len(kinds()), len(document.Types))
	}
	for _, shared := range document.Types {
		t.Run(string(shared.Kind), func(t *testing.T) {
			if !slices.ContainsFunc(kinds(), func(k kind) bool { return k.Kind == shared.Kind }) {
				t.Fatal("the kind has no row; add one to kinds() in kinds.go")
			}
			k := kindOf(shared.Kind)
			requireParts(t, reflect.ValueOf(k))
			if k.pruneRank == 0 {
				t.Error("the row has no pruneRank; give it one that is lower than those of the kinds that it can use")
			}
			if k.Kind != protocol.KindWorkspace {
				requireParts(t, reflect.ValueOf(k.stored))
				requireStoredField(t, k)
			}
			if t.Failed() {
				return
			}
			all := views.New(nil).Collections()
			i := slices.IndexFunc(all, func(c views.Collection) bool { return c.Kind == k.Kind })
			if i < 0 {
				t.Fatal("the kind cannot be read; add it to Collections in views/kinds.go")
			}
			collection := all[i]
			spec, _ := collection.ItemType.FieldByName("Spec")
			if spec.Type != k.Spec {
				t.Errorf("its collection gives %s documents with a spec of type %v", collection.Kind, spec.Type)
			}
		})
	}
}

func requireParts(t *testing.T, row reflect.Value) {
	t.Helper()
	for field, part := range row.Fields() {
		if part.Kind() == reflect.Func && part.IsNil() {
			t.Errorf("the row lacks its %s; if the kind has no use for that, name the function that does nothing", field.Name)
		}
	}
}

func requireStoredField(t *testing.T, k kind) {
	t.Helper()
	for field := range reflect.TypeFor[store.Spec]().Fields() {
		if field.Type == reflect.PointerTo(k.Spec) {
			return
		}
	}
	t.Errorf("store.Spec has no field of type *%s; add one", k.Spec)
}

func TestKindsThatNameSecretsArePrunedBeforeSecrets(t *testing.T) {
	namesNone := reflect.ValueOf(noSecretKeys).Pointer()
	for _, k := range kinds() {
		names := k.secretKeys != nil && reflect.ValueOf(k.secretKeys).Pointer() != namesNone
		if names && k.pruneRank >= kindOf(protocol.KindSecret).pruneRank {
			t.Errorf("a %s can name a Secret, so it needs a lower pruneRank, or it would keep a pruned Secret alive", k.Kind)
		}
	}
}
