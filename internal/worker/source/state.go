package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/core/backend"
	"furrow/internal/core/source"
	"furrow/internal/worker/sandbox"
)

const stateTimeout = 30 * time.Second

// StateVersion names the version of the state object in s3, gcs or azurerm, without
// reading it. environ is the engine's environment. Hosted state has the version "".
//
// An error means that the version is not known for certain: the backend is of another type, has an
// argument that is not understood here, or did not answer. It is a phrase that holds no secret.
func StateVersion(
	ctx context.Context, target backend.Target, environ []string, policy *sandbox.Policy,
) (string, error) {
	if target.Hosted() {
		return "", nil
	}
	version, ok := stateVersions[target.Type]
	if !ok {
		return "", fmt.Errorf("the %s backend gives its state no version", target.Type)
	}
	args, err := backendArguments(target)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	env := parseEnv(environ)
	if err := vetFiles(policy, target.Type, env, args); err != nil {
		return "", err
	}
	client, err := newClient(env)
	if err != nil {
		return "", err
	}
	defer client.CloseIdleConnections()
	found, err := version(ctx, args, target.Workspace, env, client)
	if err == nil && found == "" {
		err = errors.New("the store gave no version")
	}
	if err != nil {
		// By now env holds the credentials that were among the arguments.
		// The advice after a semicolon is about sources.
		cause, _, _ := strings.Cut(redact(err.Error(), source.Credentials{}, env), ";")
		return "", fmt.Errorf("%s: %s", target, cause)
	}
	return found, nil
}

var stateVersions = map[string]func(context.Context, arguments, string, environment, *http.Client) (string, error){
	"s3": s3StateVersion, "gcs": gcsStateVersion, "azurerm": azureStateVersion,
}

// arguments are those of a backend block that have not been dealt with. The attributes of an
// object are named "object.attribute".
type arguments map[string]string

func backendArguments(target backend.Target) (arguments, error) {
	file, diags := hclsyntax.ParseConfig([]byte(target.HCL), "backend.tf", hcl.InitialPos)
	if diags.HasErrors() {
		return nil, errors.New("the backend is not valid HCL")
	}
	var found []*hclsyntax.Block
	for _, outer := range file.Body.(*hclsyntax.Body).Blocks {
		for _, block := range outer.Body.Blocks {
			if outer.Type == "terraform" && block.Type == "backend" {
				found = append(found, block)
			}
		}
	}
	if len(found) != 1 || !slices.Equal(found[0].Labels, []string{target.Type}) {
		return nil, fmt.Errorf("there is not exactly one %s backend block", target.Type)
	}
	args := arguments{}
	return args, args.addBody("", found[0].Body)
}

func (a arguments) addBody(prefix string, body *hclsyntax.Body) error {
	for name, attr := range body.Attributes {
		value, diags := attr.Expr.Value(nil)
		if diags.HasErrors() {
			return fmt.Errorf("the backend's %s is not a constant", prefix+name)
		}
		if err := a.add(prefix+name, value); err != nil {
			return err
		}
	}
	for _, block := range body.Blocks {
		if err := a.addBody(prefix+block.Type+".", block.Body); err != nil {
			return err
		}
	}
	return nil
}

func (a arguments) add(name string, value cty.Value) error {
	switch {
	// The engine checks these itself. They lead to no other object.
	case value.IsNull(), name == "allowed_account_ids", name == "forbidden_account_ids":
		return nil
	case value.Type().IsObjectType():
		for key, inner := range value.AsValueMap() {
			if err := a.add(name+"."+key, inner); err != nil {
				return err
			}
		}
		return nil
	case value.Type().IsTupleType() && value.LengthInt() == 1:
		return a.add(name, value.AsValueSlice()[0])
	}
	text, err := convert.Convert(value, cty.String)
	if err != nil {
		return fmt.Errorf("the backend's %s has several values, which only the engine understands", name)
	}
	a[name] = text.AsString()
	return nil
}

// take deals with the named arguments, and returns the first that has a value.
func (a arguments) take(names ...string) string {
	value := environment(a).first(names...)
	for _, name := range names {
		delete(a, name)
	}
	return value
}

// moveTo deals with arguments by setting the variables that mean the same.
func (a arguments) moveTo(env environment, variables map[string]string) {
	for name, variable := range variables {
		if value := a.take(name); value != "" {
			env[variable] = value
		}
	}
}

// refuseRest refuses the arguments that are left, and the named variables: any might send the engine to another object.
func (a arguments) refuseRest(env environment, variables ...string) error {
	names := slices.Sorted(maps.Keys(a))
	for _, name := range variables {
		if env[name] != "" {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		return fmt.Errorf("only the engine understands %s", strings.Join(names, ", "))
	}
	return nil
}
