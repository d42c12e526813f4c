package planjson

import (
	"encoding/json"
	"fmt"

	"furrow/internal/core/mask"
)

// redactedPlan is what the CLIs fetch from plans/:id/json-output-redacted.
type redactedPlan struct {
	PlanFormatVersion string `json:"plan_format_version"`
	planChanges
	ProviderFormatVersion string                    `json:"provider_format_version"`
	ProviderSchemas       map[string]providerSchema `json:"provider_schemas"`
}

// Render returns the document from which the stock CLIs draw a remote plan, given the output of
// `show -json` and of `providers schema -json`. The latter may be nil if the plan has no resources.
// A value is hidden if the plan or its schema calls it sensitive, or if it holds one of m's secrets.
func Render(showJSON, schemasJSON []byte, m *mask.Masker) ([]byte, error) {
	p, err := parsePlan(showJSON)
	if err != nil {
		return nil, err
	}
	schemas, err := parseCatalog(schemasJSON)
	if err != nil {
		return nil, err
	}
	r := newRedactor(m)
	for _, resource := range p.resources() {
		if err := r.resource(resource, schemas); err != nil {
			return nil, err
		}
	}
	for i := range p.ActionInvocations {
		if err := r.invocation(&p.ActionInvocations[i], schemas); err != nil {
			return nil, err
		}
	}
	for _, name := range p.outputNames() {
		c := p.OutputChanges[name]
		r.change(&c, place("output").field(name), &shape{})
		p.OutputChanges[name] = c
	}
	for i, relevant := range p.RelevantAttributes {
		r.path(relevant.Attribute, place(relevant.Resource))
		p.RelevantAttributes[i].Resource = MaskAddress(relevant.Resource, m)
	}
	document, err := json.Marshal(redactedPlan{p.FormatVersion, p.planChanges, schemas.FormatVersion, schemas.used})
	if err != nil {
		return nil, fmt.Errorf("write the redacted plan: %w", err)
	}
	return document, nil
}

func (p plan) resources() []*resourceChange {
	var all []*resourceChange
	for i := range p.ResourceDrift {
		all = append(all, &p.ResourceDrift[i])
	}
	for i := range p.ResourceChanges {
		all = append(all, &p.ResourceChanges[i])
	}
	for i := range p.DeferredChanges {
		all = append(all, &p.DeferredChanges[i].ResourceChange)
	}
	return all
}

func (r *redactor) resource(resource *resourceChange, schemas *catalog) error {
	s, err := schemas.shapeOf(typeName{resource.ProviderName, resource.Mode, resource.Type})
	if err != nil {
		return err
	}
	c, at := &resource.Change, place(resource.Address)
	r.change(c, at, s)
	c.GeneratedConfig = r.masker.Text(c.GeneratedConfig)
	if c.Importing != nil {
		c.Importing.ID = r.masker.Text(c.Importing.ID)
		identity := side{value: c.Importing.Identity}
		r.walk(&side{}, &identity, at, &shape{}, false)
		c.Importing.Identity = identity.value
		schemas.use(typeName{resource.ProviderName, identityMode, resource.Type})
	}
	for _, address := range []*string{&resource.Address, &resource.PreviousAddress, &resource.ModuleAddress} {
		*address = MaskAddress(*address, r.masker)
	}
	if key, ok := resource.Index.(string); ok {
		resource.Index = r.masker.Text(key)
	}
	return nil
}

func (r *redactor) invocation(action *actionInvocation, schemas *catalog) error {
	s, err := schemas.shapeOf(typeName{action.ProviderName, actionMode, action.Type})
	if err != nil {
		return err
	}
	config := side{action.ConfigValues, action.ConfigSensitive, action.ConfigUnknown}
	r.walk(&side{}, &config, place(action.Address), s, false)
	action.ConfigValues = config.value
	action.ConfigSensitive = config.marks
	action.Address = MaskAddress(action.Address, r.masker)
	if trigger := action.LifecycleTrigger; trigger != nil {
		trigger.Resource = MaskAddress(trigger.Resource, r.masker)
	}
	return nil
}
