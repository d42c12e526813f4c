package main

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// dataSource turns a name into a value.
type dataSource struct {
	typeName string
	value    func(ctx context.Context, name string) (string, error)
}

var dataSources = []dataSource{
	{"probe_read", func(_ context.Context, name string) (string, error) { return read(name) }},
	{"probe_random", func(context.Context, string) (string, error) { return rand.Text(), nil }},
	{"probe_draw", draw},
	{"probe_cached", readOnce},
	{"probe_slow", awaitFile},
	{"probe_copy", copyFile},
}

func (d dataSource) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = d.typeName
}

func (dataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{
		"name":  schema.StringAttribute{Required: true},
		"value": schema.StringAttribute{Computed: true},
	}
}

func (d dataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var model struct {
		Name  string       `tfsdk:"name"`
		Value types.String `tfsdk:"value"`
	}
	resp.Diagnostics.Append(req.Config.Get(ctx, &model)...)
	if resp.Diagnostics.HasError() {
		return
	}
	value, err := d.value(ctx, model.Name)
	if failed(&resp.Diagnostics, err) {
		return
	}
	model.Value = types.StringValue(value)
	resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
}

// firstReads holds, by name, what a file contained when the process first read it.
var firstReads sync.Map

func readOnce(_ context.Context, name string) (string, error) {
	content, err := read(name)
	if err != nil {
		return "", err
	}
	first, _ := firstReads.LoadOrStore(name, content)
	return first.(string), nil
}

// awaitFile reads a file as soon as it exists. The framework ends ctx on Stop.
func awaitFile(ctx context.Context, name string) (string, error) {
	for waited := false; ; waited = true {
		if content, err := read(name); err == nil {
			return content, nil
		}
		if !waited {
			record("waiting")
		}
		select {
		case <-ctx.Done():
			record("stopped")
			return "", errors.New("the slow read was stopped")
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// copyFile copies a file to the working directory, and its answer does not show what it copied.
// It dawdles, so that a read which does not wait for it finds the old copy.
func copyFile(_ context.Context, name string) (string, error) {
	content, err := read(name)
	if err != nil {
		return "", err
	}
	time.Sleep(200 * time.Millisecond)
	return "copied", os.WriteFile(filepath.Base(name), []byte(content), 0o644)
}
