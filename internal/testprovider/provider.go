package main

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	ephemeralschema "github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// directory and region are the process's configuration. As in many real providers, a second Configure replaces the
// first.
var directory, region string

type probe struct{}

func (probe) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "probe"
}

func (probe) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{
		"directory": schema.StringAttribute{Optional: true},
		"region":    schema.StringAttribute{Optional: true},
	}
}

func (probe) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	var configured *string
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("directory"), &configured)...)
	if configured != nil {
		directory = *configured
	}
	var place types.String
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("region"), &place)...)
	region = place.ValueString()
}

func (probe) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return fileResource{} }, func() resource.Resource {
		return objectResource{}
	}}
}

func (probe) ListResources(context.Context) []func() list.ListResource {
	return []func() list.ListResource{func() list.ListResource { return fileResource{} }}
}

func (probe) DataSources(context.Context) []func() datasource.DataSource {
	all := []func() datasource.DataSource{func() datasource.DataSource { return tfeOutputs{} }}
	for _, source := range dataSources {
		all = append(all, func() datasource.DataSource { return source })
	}
	return all
}

func (probe) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{func() ephemeral.EphemeralResource { return token{} }}
}

func (probe) Functions(context.Context) []func() function.Function {
	return []func() function.Function{func() function.Function { return readFunction{} }}
}

// read returns the content of a file in the configured directory. The content "panic" is the switch that crashes the
// provider.
func read(name string) (string, error) {
	content, err := os.ReadFile(filepath.Join(directory, name))
	if string(content) == "panic" {
		panic("probe was told to panic")
	}
	return string(content), err
}

// failed reports err, if there is one.
func failed(diags *diag.Diagnostics, err error) bool {
	if err != nil {
		diags.AddError("Probe failed", err.Error())
	}
	return diags.HasError()
}

// token is an ephemeral resource with a random value.
type token struct{}

func (token) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "probe_token"
}

func (token) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema.Attributes = map[string]ephemeralschema.Attribute{"value": ephemeralschema.StringAttribute{Computed: true}}
}

func (token) Open(ctx context.Context, _ ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	resp.Diagnostics.Append(resp.Result.SetAttribute(ctx, path.Root("value"), "probe-token-"+rand.Text())...)
}

// readFunction returns the content of the file at a path, or "" if there is none.
type readFunction struct{}

func (readFunction) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "read"
}

func (readFunction) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{
		Parameters: []function.Parameter{function.StringParameter{Name: "path"}},
		Return:     function.StringReturn{},
	}
}

func (readFunction) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var name string
	resp.Error = req.Arguments.Get(ctx, &name)
	if resp.Error != nil {
		return
	}
	content, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		resp.Error = function.NewFuncError(err.Error())
		return
	}
	resp.Error = resp.Result.Set(ctx, string(content))
}
