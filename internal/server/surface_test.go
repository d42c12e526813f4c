package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

// schema is the part of an OpenAPI schema that a program relies on.
type schema struct {
	Ref        string `json:"$ref"`
	Type       json.RawMessage
	Items      *schema
	Enum       []json.RawMessage
	Properties map[string]schema
}

func (s schema) String() string {
	switch {
	case s.Ref != "":
		return path.Base(s.Ref)
	case s.Items != nil:
		return "[]" + s.Items.String()
	case s.Type == nil:
		return "any"
	}
	// Of several types, the first is the one beside null.
	return strings.Split(string(s.Type), `"`)[1]
}

type content struct {
	Content map[string]struct{ Schema schema }
}

var wildcard = regexp.MustCompile(`\{\w+\}`)

// nativeSurface lists the parameters, bodies and fields that an OpenAPI document describes.
func nativeSurface(t *testing.T, openAPI []byte) (offered []string) {
	var described struct {
		Paths map[string]map[string]struct {
			Parameters  []struct{ Name, In string }
			RequestBody content
			Responses   map[string]content
		}
		Components struct{ Schemas map[string]schema }
	}
	must(t, json.Unmarshal(openAPI, &described))
	add := func(format string, args ...any) { offered = append(offered, fmt.Sprintf(format, args...)) }
	for pattern, operations := range described.Paths {
		for method, operation := range operations {
			route := "route " + strings.ToUpper(method) + " " + wildcard.ReplaceAllString(pattern, "{}")
			for _, parameter := range operation.Parameters {
				if parameter.In != "path" {
					add("%s ?%s", route, parameter.Name)
				}
			}
			for _, body := range operation.RequestBody.Content {
				add("%s takes %s", route, body.Schema)
			}
			for _, body := range operation.Responses["200"].Content {
				add("%s gives %s", route, body.Schema)
			}
		}
	}
	for name, object := range described.Components.Schemas {
		for field, value := range object.Properties {
			add("field %s.%s %s", name, field, value)
			for _, allowed := range value.Enum {
				add("field %s.%s may be %s", name, field, allowed)
			}
		}
	}
	return offered
}

// jsonFields lists the paths of a type's fields, as they are encoded.
func jsonFields(prefix string, t reflect.Type) (paths []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			paths = append(append(paths, prefix+"."+name), jsonFields(prefix+"."+name, field.Type)...)
		}
	}
	return paths
}

// The fields of the HCP API are kept with each release's data; see TestDataOfEveryReleaseOpens.
func TestNoRouteOrFieldIsRemoved(t *testing.T) {
	s := newStage(t)
	offered := nativeSurface(
		t, s.send(t.Context(), s.admin, http.MethodGet, protocol.NativeBase+"/openapi.json", "").Body.Bytes(),
	)
	for _, route := range s.mux.Routes() {
		// Forms and their targets change with the pages.
		if strings.Contains(route, " ") && !strings.HasPrefix(route, "POST /app/") && !strings.Contains(route, " /settings") {
			offered = append(offered, "route "+wildcard.ReplaceAllString(route, "{}"))
		}
	}
	for name, message := range map[string]reflect.Type{
		"claim": reflect.TypeFor[protocol.ClaimRequest](), "job": reflect.TypeFor[protocol.Job](),
		"orders": reflect.TypeFor[protocol.Orders](), "result": reflect.TypeFor[run.Result](),
	} {
		offered = append(offered, jsonFields("worker "+name, message)...)
	}
	testenv.KeepsSurface(t, "testdata/surface.txt", offered)
}
