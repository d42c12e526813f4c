package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"furrow/internal/testenv/ledger"
)

// objectResource is an object in the ledger at PROBE_LEDGER. As in a real cloud, each create makes another, with a new
// ID. It can be seen only with the PROBE_ACCOUNT and the provider's region that made it.
type objectResource struct{}

type objectModel struct {
	ID    types.String `tfsdk:"id"`
	Owner types.String `tfsdk:"owner"`
	Name  types.String `tfsdk:"name"`
	Shape types.String `tfsdk:"shape"`
	Value types.String `tfsdk:"value"`
}

func (objectResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "probe_object"
}

func (objectResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	fixed := schema.StringAttribute{
		Required:      true,
		PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
	}
	resp.Schema.Attributes = map[string]schema.Attribute{
		"id": schema.StringAttribute{
			Computed:      true,
			PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()},
		},
		"owner": fixed, "name": fixed, "shape": fixed,
		"value": schema.StringAttribute{Required: true},
	}
}

var errNoObject = errors.New("the ledger has no such object")

// call sends the object to the ledger, and replaces it with the answer. Stop does not end a call:
// most providers, too, see a request through.
func (m *objectModel) call(method string) error {
	o := ledger.Object{
		Owner: m.Owner.ValueString(),
		Name:  m.Name.ValueString(),
		Shape: m.Shape.ValueString(),
		Value: m.Value.ValueString(),
	}
	o.Place = os.Getenv("PROBE_ACCOUNT") + region
	body, err := json.Marshal(o)
	if err != nil {
		return fmt.Errorf("encode the object: %w", err)
	}
	req, err := http.NewRequest(
		method, os.Getenv("PROBE_LEDGER")+"/?id="+url.QueryEscape(m.ID.ValueString()), bytes.NewReader(body),
	)
	if err != nil {
		return fmt.Errorf("build the request to the ledger: %w", err)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNotFound {
		return errNoObject
	}
	if err := json.NewDecoder(resp.Body).Decode(&o); err != nil {
		return fmt.Errorf("the ledger answered %s: %w", resp.Status, err)
	}
	*m = objectModel{
		types.StringValue(o.ID), types.StringValue(o.Owner), types.StringValue(o.Name), types.StringValue(o.Shape),
		types.StringValue(o.Value),
	}
	return nil
}

// draw asks the ledger for a value that begins with prefix. Each answer is new, until an object has one of them.
func draw(_ context.Context, prefix string) (string, error) {
	resp, err := http.Get(os.Getenv("PROBE_LEDGER") + ledger.DrawPath + "?prefix=" + url.QueryEscape(prefix))
	if err != nil {
		return "", fmt.Errorf("draw a name from the ledger: %w", err)
	}
	defer resp.Body.Close()
	value, err := io.ReadAll(resp.Body)
	return string(value), err
}

func (objectResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m objectModel
	resp.Diagnostics = req.Plan.Get(ctx, &m)
	if !resp.Diagnostics.HasError() && !failed(&resp.Diagnostics, m.call(http.MethodPost)) {
		resp.Diagnostics = resp.State.Set(ctx, m)
	}
}

func (objectResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m objectModel
	resp.Diagnostics = req.Plan.Get(ctx, &m)
	if !resp.Diagnostics.HasError() && !failed(&resp.Diagnostics, m.call(http.MethodPut)) {
		resp.Diagnostics = resp.State.Set(ctx, m)
	}
}

func (objectResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m objectModel
	resp.Diagnostics = req.State.Get(ctx, &m)
	if resp.Diagnostics.HasError() {
		return
	}
	if err := m.call(http.MethodGet); errors.Is(err, errNoObject) {
		resp.State.RemoveResource(ctx)
	} else if !failed(&resp.Diagnostics, err) {
		resp.Diagnostics = resp.State.Set(ctx, m)
	}
}

func (objectResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m objectModel
	resp.Diagnostics = req.State.Get(ctx, &m)
	if !resp.Diagnostics.HasError() {
		failed(&resp.Diagnostics, m.call(http.MethodDelete))
	}
}

func (objectResource) ImportState(
	ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse,
) {
	resource.ImportStatePassthroughID(ctx, path.Root("id"), req, resp)
}
