package main

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// tfeOutputs has the name and the attributes of the tfe provider's data source. Every workspace has one output, id,
// which is its name. One whose name begins with "new" does not exist.
type tfeOutputs struct{}

func (tfeOutputs) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "tfe_outputs"
}

func (tfeOutputs) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{
		"id":                  schema.StringAttribute{Computed: true},
		"organization":        schema.StringAttribute{Optional: true},
		"workspace":           schema.StringAttribute{Required: true},
		"values":              schema.DynamicAttribute{Computed: true, Sensitive: true},
		"nonsensitive_values": schema.DynamicAttribute{Computed: true},
	}
}

func (tfeOutputs) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var name string
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("workspace"), &name)...)
	if strings.HasPrefix(name, "new") {
		resp.Diagnostics.AddError("Error reading the workspace", "There is no workspace "+name+".")
		return
	}
	outputs := types.DynamicValue(types.ObjectValueMust(
		map[string]attr.Type{"id": types.StringType}, map[string]attr.Value{"id": types.StringValue(name)},
	))
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("id"), "ws-"+name)...)
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("values"), outputs)...)
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("nonsensitive_values"), outputs)...)
}
