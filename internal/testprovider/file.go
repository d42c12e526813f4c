package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// fileResource is a file in the configured directory.
type fileResource struct{}

type fileModel struct {
	Name    string       `tfsdk:"name"`
	Content string       `tfsdk:"content"`
	Secret  types.String `tfsdk:"secret"`
}

func (fileResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "probe_file"
}

func (fileResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{
		"name": schema.StringAttribute{
			Required:      true,
			PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
		},
		"content": schema.StringAttribute{Required: true},
		"secret":  schema.StringAttribute{Optional: true, WriteOnly: true},
	}
}

func (fileResource) IdentitySchema(
	_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse,
) {
	resp.IdentitySchema.Attributes = map[string]identityschema.Attribute{
		"name": identityschema.StringAttribute{RequiredForImport: true},
	}
}

func (fileResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.Diagnostics = write(ctx, req.Plan, &resp.State, resp.Identity)
}

func (fileResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.Diagnostics = write(ctx, req.Plan, &resp.State, resp.Identity)
}

func write(
	ctx context.Context, plan tfsdk.Plan, state *tfsdk.State, identity *tfsdk.ResourceIdentity,
) diag.Diagnostics {
	var file fileModel
	diags := plan.Get(ctx, &file)
	if diags.HasError() || failed(&diags, os.WriteFile(filepath.Join(directory, file.Name), []byte(file.Content), 0o644)) {
		return diags
	}
	return file.save(ctx, state, identity)
}

func (f fileModel) save(ctx context.Context, state *tfsdk.State, identity *tfsdk.ResourceIdentity) diag.Diagnostics {
	return append(state.Set(ctx, f), identity.SetAttribute(ctx, path.Root("name"), f.Name)...)
}

func (fileResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var file fileModel
	resp.Diagnostics = req.State.Get(ctx, &file)
	if resp.Diagnostics.HasError() {
		return
	}
	var err error
	file.Content, err = read(file.Name)
	resp.Diagnostics = file.save(ctx, &resp.State, resp.Identity)
	if errors.Is(err, fs.ErrNotExist) {
		resp.State.RemoveResource(ctx)
		return
	}
	failed(&resp.Diagnostics, err)
}

func (fileResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var file fileModel
	resp.Diagnostics = req.State.Get(ctx, &file)
	if !resp.Diagnostics.HasError() {
		failed(&resp.Diagnostics, os.Remove(filepath.Join(directory, file.Name)))
	}
}

func (fileResource) ListResourceConfigSchema(
	context.Context, list.ListResourceSchemaRequest, *list.ListResourceSchemaResponse,
) {
}

// List streams one message for each file in the directory.
func (fileResource) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	var diags diag.Diagnostics
	entries, err := os.ReadDir(directory)
	if failed(&diags, err) {
		stream.Results = list.ListResultsStreamDiagnostics(diags)
		return
	}
	stream.Results = func(send func(list.ListResult) bool) {
		for _, entry := range entries {
			result := req.NewListResult(ctx)
			result.DisplayName = entry.Name()
			result.Diagnostics = result.Identity.SetAttribute(ctx, path.Root("name"), entry.Name())
			if !send(result) {
				return
			}
		}
	}
}
