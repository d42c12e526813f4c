// Package api serves the native API, and its OpenAPI document.
package api

import (
	"context"
	"errors"
	"net/http"
	"path"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/httpx"
)

// refusal is the native error body, as huma needs it.
type refusal struct {
	protocol.ErrorBody
	status int
}

func (r *refusal) Error() string  { return r.Message }
func (r *refusal) GetStatus() int { return r.status }

// huma has only this one global hook for the errors that it makes itself.
func init() {
	huma.NewError = func(status int, message string, errs ...error) huma.StatusError {
		r := &refusal{status: status, ErrorBody: protocol.ErrorBody{Message: message}}
		for _, err := range errs {
			// A detail's value is left out: it may be a secret.
			if detail, ok := errors.AsType[*huma.ErrorDetail](err); ok {
				r.Message += "\n" + detail.Location + ": " + detail.Message
			}
		}
		if status == http.StatusRequestEntityTooLarge {
			r.Code = fault.TooLarge
		} else if status < http.StatusInternalServerError && status != http.StatusRequestTimeout {
			r.Code = fault.Invalid
		}
		return r
	}
}

type api struct {
	Services
	huma huma.API
}

// Register adds the native API to mux.
func Register(mux *httpx.Mux, service Services) {
	face := httpx.Face{Log: service.Log, Authenticate: service.Authenticate}
	routes := mux.Inner("")
	config := huma.DefaultConfig("Furrow", "v1")
	config.OpenAPIPath = protocol.NativeBase + "/openapi"
	config.DocsPath = ""
	config.SchemasPath = ""
	config.CreateHooks = nil
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	a := api{service, humago.New(routes, config)}
	a.documentRoutes()
	a.workspaceRoutes()
	a.stateRoutes()
	a.variableSetRoutes()
	a.moduleRoutes()
	a.runRoutes()
	a.previewRoutes()
	a.pullRequestRoutes()
	a.accessRoutes()
	a.poolRoutes()
	a.signInRoutes()
	a.operationRoutes()
	routes.Handle(protocol.NativeBase+"/", face.Public(httpx.NotFound))
	mux.Handle(protocol.NativeBase+"/", face.Private(routes))
}

// schemaName puts the package before the names of core types, which repeat those of the protocol.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name := huma.DefaultSchemaNamer(t, hint)
	if pkg := path.Base(t.PkgPath()); strings.Contains(t.PkgPath(), "/core/") {
		return strings.ToUpper(pkg[:1]) + pkg[1:] + "." + name
	}
	return name
}

type answer[T any] struct{ Body T }

// none is the result of an operation that answers with no content.
type none struct{}

// route adds an operation. The pattern is a method and a path, which is below the organization
// unless it begins with a slash.
func route[In, Out any](
	a api, pattern, id, summary string, handle func(context.Context, access.Caller, *In) (Out, error),
) {
	register(a, a.operation(pattern, id, summary), handle)
}

// routeOfType is route for a handler whose type of answer is known only at run time.
func routeOfType[In any](
	a api, pattern, id, summary string, out reflect.Type, handle func(context.Context, access.Caller, *In) (any, error),
) {
	op := a.operation(pattern, id, summary)
	schema := a.huma.OpenAPI().Components.Schemas.Schema(out, true, "")
	op.Responses = map[string]*huma.Response{
		"200": {Content: map[string]*huma.MediaType{"application/json": {Schema: schema}}},
	}
	register(a, op, handle)
}

func (a api) operation(pattern, id, summary string) huma.Operation {
	method, suffix, _ := strings.Cut(pattern, " ")
	if !strings.HasPrefix(suffix, "/") {
		suffix = "/organizations/{org}/" + suffix
	}
	op := huma.Operation{
		OperationID: id, Method: method, Path: protocol.NativeBase + suffix, Summary: summary,
		MaxBodyBytes: httpx.MaxDocument, BodyReadTimeout: -1, RejectUnknownQueryParameters: true,
	}
	if method == http.MethodPut {
		// The handler streams the body, so huma cannot tell its form from the input's type.
		op.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
			"application/octet-stream": {Schema: &huma.Schema{Type: "string", Format: "binary"}},
		}}
	}
	return op
}

func register[In, Out any](a api, op huma.Operation, handle func(context.Context, access.Caller, *In) (Out, error)) {
	call := func(ctx context.Context, in *In) (Out, error) {
		out, err := handle(ctx, httpx.Caller(ctx), in)
		if err != nil {
			status, body := httpx.Explain(ctx, a.Log, err)
			return out, &refusal{body, status}
		}
		return out, nil
	}
	if reflect.TypeFor[Out]() == reflect.TypeFor[none]() {
		huma.Register(a.huma, op, func(ctx context.Context, in *In) (*struct{}, error) {
			_, err := call(ctx, in)
			return nil, err
		})
		return
	}
	huma.Register(a.huma, op, func(ctx context.Context, in *In) (*answer[Out], error) {
		out, err := call(ctx, in)
		return &answer[Out]{out}, err
	})
}

// InOrg is the path parameter of every route below an organization.
type InOrg struct {
	Org string `path:"org" example:"default"`
}

// Named are the path parameters that name a document.
type Named struct {
	InOrg
	Name string `path:"name"`
}

func (n Named) ref() authz.Ref { return authz.Ref{Org: n.Org, Name: n.Name} }

// Paged is the query parameter of a list.
type Paged struct {
	After string `query:"after" doc:"The next of the previous page."`
}
