package firestartr

import (
	"fmt"
	"strings"

	"furrow/internal/core/backend"
	"furrow/internal/core/workspace"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/node"
	"furrow/internal/protocol"
)

// backendSuffix ends the name of the Profile that holds a provider config's use as a backend.
const backendSuffix = ".backend"

type providerConfig struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		draft.ClusterMetadata
		Name       string            `json:"name"`
		Labels     map[string]string `json:"labels"`
		UID        *node.Node        `json:"uid"`
		Generation *node.Node        `json:"generation"`
	} `json:"metadata"`
	Spec   configSpec `json:"spec"`
	Status *node.Node `json:"status"`
}

type configSpec struct {
	Type string `json:"type"`
	// Source and Version have no effect in Firestartr either: the module's required_providers decides.
	Source  string `json:"source"`
	Version string `json:"version"`
	Config  string `json:"config"`
	Inline  string `json:"inline"`
	Env     string `json:"env"`
	Secrets map[string]struct {
		SecretRef struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
			Key       string `json:"key"`
		} `json:"secretRef"`
	} `json:"secrets"`
}

// addConfig adds a Profile for each way in which a claim may use the provider config, since claims may be applied
// later. Such a Profile does nothing until a workspace names it.
func (t *Translator) addConfig(origin draft.Origin) {
	d, doc := t.draft, origin.Root
	var c providerConfig
	d.Decode(doc, &c)
	if c.APIVersion != apiVersion {
		d.Errorf(doc.Nearest("apiVersion"), "expected apiVersion %s; write that", apiVersion)
	}
	at := doc.Get("spec")
	if !d.Require(doc, "spec") || !d.Require(at, "type", "config") || d.Faulty(at.Get("config")) {
		return
	}
	if env := strings.TrimSpace(c.Spec.Env); env != "" && env != "{}" {
		d.Warnf(at.Get("env"), "never reaches the engine, as in Firestartr; put variables in the env of a Profile")
	}
	config := d.ParseJSON(at.Get("config"))
	if config == nil || !d.Expect(config, node.Map) {
		return
	}

	meta := protocol.Metadata{Name: c.Metadata.Name, Labels: c.Metadata.Labels}
	origin.Fields = map[string]*node.Node{"spec.providers": at.Get("inline"), "spec.backend": at.Get("config")}
	providers := c.Spec.Inline
	if providers == "" {
		providers = t.providerBlock(c.Spec.Type, config)
		origin.Fields["spec.providers"] = at.Get("config")
	}
	d.AddProfile(meta, workspace.Profile{Providers: providers, Secrets: c.Spec.secretsIn(providers)}, origin)

	raw, whyNot := t.backendBlock(c.Spec.Type, config)
	t.notBackends[meta.Name] = whyNot
	if raw != "" && meta.Name != "" {
		meta.Name += backendSuffix
		d.AddProfile(meta, workspace.Profile{Backend: &backend.Config{Raw: raw}, Secrets: c.Spec.secretsIn(raw)}, origin)
	}
}

// secretsIn returns the secrets that text uses, so that a run is given no others.
func (s configSpec) secretsIn(text string) map[string]workspace.SecretKey {
	used := map[string]workspace.SecretKey{}
	for _, match := range backend.SecretPlaceholder.FindAllStringSubmatch(text, -1) {
		if secret, ok := s.Secrets[match[1]]; ok {
			used[match[1]] = workspace.SecretKey{Secret: secret.SecretRef.Name, Key: secret.SecretRef.Key}
		}
	}
	return used
}

func (t *Translator) providerBlock(name string, config *node.Node) string {
	w := hclWriter{report: &t.draft.Report}
	w.block(`provider "`+backend.Escape(name)+`"`, config)
	return w.String()
}

// backendBlock returns the backend.tf of a config, or else why it can be no backend.
func (t *Translator) backendBlock(configType string, config *node.Node) (raw, whyNot string) {
	arguments := map[string]*node.Node{}
	for name, value := range config.Fields {
		if value.Kind == node.Bool || value.Kind == node.Number {
			text := *value
			text.Kind, value = node.String, &text
		}
		arguments[name] = value
	}
	arguments["key"] = &node.Node{Kind: node.String, Text: backend.KeyPlaceholder}

	kind, needed := configType, ""
	switch configType {
	case "aws":
		kind = "s3"
		needed = "bucket"
	case "azurerm":
		needed = "container_name"
	case "kubernetes":
		arguments = map[string]*node.Node{
			"secret_suffix":     arguments["key"],
			"in_cluster_config": {Kind: node.Bool, Text: "true"},
		}
		if namespace := config.Get("namespace"); namespace != nil {
			arguments["namespace"] = namespace
		}
	default:
		return "", fmt.Sprintf("Backend type %s not supported; name a config of type aws, azurerm or kubernetes", configType)
	}
	if needed != "" && config.Get(needed) == nil {
		return "", fmt.Sprintf("this config has no %s, so it cannot keep state; add one, or name another config", needed)
	}
	w := hclWriter{report: &t.draft.Report}
	w.open("terraform")
	w.open(`backend "` + kind + `"`)
	w.attributes(&node.Node{Kind: node.Map, Fields: arguments})
	w.close()
	w.close()
	return w.String(), ""
}
