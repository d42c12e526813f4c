package converge

import (
	"errors"
	"regexp"
	"strings"

	"furrow/internal/core/engine"
	"furrow/internal/core/workspace"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/node"
	"furrow/internal/protocol"
)

type resource struct {
	header
	Name              string            `json:"name"`
	Labels            map[string]string `json:"labels"`
	ProviderConfigRef string            `json:"provider_config_ref"`
	// UID is Furrow's addition to the format. With it, the workspace adopts the state that converge made.
	UID  string `json:"uid"`
	Spec struct {
		Source    string            `json:"source"`
		Vars      map[string]string `json:"vars"`
		TFVersion string            `json:"tf_version"`
	} `json:"spec"`
}

func (t *Translator) addResource(origin draft.Origin, app string) header {
	d, doc := t.draft, origin.Root
	var r resource
	d.Decode(doc, &r)
	d.Require(doc, "kind", "kind_version", "name", "spec")
	if spec := doc.Get("spec"); !spec.Absent() {
		d.Require(spec, "source")
	}
	version, err := translateVersion(r.Spec.TFVersion)
	if err != nil {
		d.Errorf(doc.Get("spec", "tf_version"), "%v", err)
	}
	spec := workspace.Spec{
		Source:   r.Spec.Source,
		Engine:   engine.Choice{Binary: engine.Terraform, Version: version},
		TextVars: r.Spec.Vars,
		Class:    Kind,
		StateID:  r.UID,
		Policy:   workspace.FullControl,
		Approval: workspace.ApproveAuto,
	}
	if r.ProviderConfigRef != "" {
		spec.Profiles = []string{r.ProviderConfigRef}
	}
	if app != "" {
		if r.Labels == nil {
			r.Labels = map[string]string{}
		}
		r.Labels[AppLabel] = app
	}
	origin.Fields = map[string]*node.Node{
		"metadata":      doc,
		"spec.engine":   doc.Get("spec", "tf_version"),
		"spec.textVars": doc.Get("spec", "vars"),
		"spec.profiles": doc.Get("provider_config_ref"),
		"spec.stateID":  doc.Get("uid"),
	}
	d.AddWorkspace(protocol.Metadata{Name: r.Name, Labels: r.Labels}, spec, origin)
	d.Documents.Translated = append(d.Documents.Translated, r.Name)
	return r.header
}

// basicToken matches a bracket expression, an escape, or a character that is literal only in a basic regex.
var basicToken = regexp.MustCompile(`\[\^?\]?(?:\[:[a-z]+:\]|[^\]])*\]|\\.|[(){}|+?]`)

// translateVersion rewrites the POSIX basic regex of latest:REGEX in Go's syntax.
func translateVersion(request string) (_ string, err error) {
	expr, ok := strings.CutPrefix(request, engine.Latest+":")
	if !ok {
		return request, nil
	}
	expr = basicToken.ReplaceAllStringFunc(expr, func(token string) string {
		switch {
		case token[0] == '[':
			return strings.ReplaceAll(token, `\`, `\\`)
		case token[0] != '\\':
			return "[" + token + "]"
		case strings.Contains("(){}|+?", token[1:]):
			return token[1:]
		case strings.Contains("<>", token[1:]):
			return `\b`
		case strings.Contains("123456789", token[1:]):
			err = errors.New("back-references are not supported; write the repeated part out")
		}
		return token
	})
	return engine.Latest + ":" + expr, err
}
