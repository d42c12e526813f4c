package runner

import (
	"encoding/json"
	"fmt"
	"slices"

	"furrow/internal/planjson"
	"furrow/internal/protocol"
	"furrow/internal/worker/providers"
)

func (j *job) schemas() providers.Schemas {
	view := string(j.engine.Binary) + " " + j.engine.Version
	if j.gateway != nil {
		view += j.gateway.SchemaView()
	}
	return j.providerStore().Schemas(view, j.progress.Root)
}

func (j *job) askSchemas() ([]byte, error) {
	return j.output(j.ctx, j.viaGateway("schemas", j.withVars("providers", "schema", "-json", "-no-color")...))
}

// render saves the document from which the stock CLI draws the plan.
func (j *job) render(shown []byte, askSchemas func() ([]byte, error)) error {
	needed, err := providersMentioned(shown)
	if err != nil {
		return err
	}
	var schemas []byte
	if len(needed) > 0 {
		if j.gatewayRefusal() == "" {
			schemas, err = j.schemas().Get(needed, askSchemas)
		} else {
			schemas, err = askSchemas()
		}
		if err != nil {
			return err
		}
	}
	rendered, err := planjson.Render(shown, schemas, j.mask)
	if err == nil && j.result.Encrypted {
		rendered, err = planjson.OnlyChanges(rendered)
	}
	if err != nil {
		return err
	}
	return j.spool.Save(protocol.RenderedPlan, rendered)
}

// providersMentioned lists the providers whose schemas are needed to draw a plan.
func providersMentioned(shown []byte) ([]string, error) {
	type mention struct {
		Provider string `json:"provider_name"`
	}
	var plan struct {
		Changes  []mention `json:"resource_changes"`
		Drift    []mention `json:"resource_drift"`
		Actions  []mention `json:"action_invocations"`
		Deferred []struct {
			Change mention `json:"resource_change"`
		} `json:"deferred_changes"`
	}
	if err := json.Unmarshal(shown, &plan); err != nil {
		return nil, fmt.Errorf("read the output of show -json: %w", err)
	}
	var names []string
	for _, m := range slices.Concat(plan.Changes, plan.Drift, plan.Actions) {
		names = append(names, m.Provider)
	}
	for _, d := range plan.Deferred {
		names = append(names, d.Change.Provider)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
