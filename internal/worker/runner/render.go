package runner

import (
	"encoding/json"
	"fmt"
	"slices"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/terraform/planjson"
	"furrow/internal/worker/providers"
)

func (j *describer) schemas() providers.Schemas {
	view := string(j.engine.Binary) + " " + j.engine.Version
	if j.providers.gateway != nil {
		view += j.providers.gateway.SchemaView()
	}
	return j.providerStore().Schemas(view, j.progress.Root)
}

func (j *describer) askSchemas() ([]byte, error) {
	return j.output(j.ctx, j.providers.viaGateway("schemas", j.withVars("providers", "schema", "-json", "-no-color")...))
}

// schemasFor returns the schemas that a plan's resources need, or nil if it has none.
func (j *describer) schemasFor(shown []byte, ask func() ([]byte, error)) ([]byte, error) {
	needed, err := providersMentioned(shown)
	switch {
	case err != nil || len(needed) == 0:
		return nil, err
	case j.gatewayRefusal() != "":
		return ask()
	}
	return j.schemas().Get(needed, ask)
}

// summarize describes the plan for the job's result. If that has no room for every diff, it saves them apart.
func (j *describer) summarize(shown []byte, getSchemas func() ([]byte, error)) (run.Plan, error) {
	plan, err := planjson.Describe(shown, planjson.Options{
		Masker:      j.mask,
		RefreshOnly: j.Options.RefreshOnly,
		// A data source in a check block is read late by every plan, and must not cost a clean check its speed.
		NoAsides: j.spool.Job.Check,
		Schemas: func() []byte {
			schemas, err := getSchemas()
			if err != nil {
				// The plain CLI would not fail here, so neither does the plan.
				j.say("The providers' schemas could not be read, so the run's diff shows changed blocks whole: %v", err)
			}
			return schemas
		},
	})
	if err != nil {
		return plan, err
	}
	whole := slices.Concat(plan.Changes, plan.Asides)
	plan.Changes = run.Abridge(plan.Changes, run.MaxDiffBytes)
	plan.Asides = run.Abridge(plan.Asides, run.MaxDiffBytes)
	abridged := func(c run.Change) bool { return c.OmittedLines > 0 }
	if !slices.ContainsFunc(plan.Changes, abridged) && !slices.ContainsFunc(plan.Asides, abridged) {
		return plan, nil
	}
	encoded, err := json.Marshal(whole)
	if err != nil {
		return plan, fmt.Errorf("write the plan's diff: %w", err)
	}
	return plan, j.spool.Save(protocol.WholeDiff, encoded)
}

// render saves the document from which the stock CLI draws the plan.
func (j *describer) render(shown []byte, getSchemas func() ([]byte, error)) error {
	schemas, err := getSchemas()
	if err != nil {
		return err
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
