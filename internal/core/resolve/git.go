package resolve

import (
	"furrow/internal/core/source"
)

// gitCredentials returns what opens the private modules that the workspace calls. Those of its Repositories are
// added when a job is claimed. A sourceSecret that is missing blocks only the fetch: a destroy may need no module.
func (s InputSources) gitCredentials() []source.Access {
	var all []source.Access
	spec := s.Workspace.Spec
	own := source.CredentialsIn(s.Secrets[spec.SourceSecret].Data)
	address, err := source.Parse(spec.Source)
	if err == nil && own.Usable() && (address.Kind == source.Git || address.Kind == source.HTTPS) {
		all = append(all, source.Access{URL: address.URL, Credentials: own})
	}
	return all
}
