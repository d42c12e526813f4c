package web

import (
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func (s settings) repositories() (pane, error) {
	after := s.URL.Query().Get("after")
	found, err := s.service.Views.Repositories().List(s.Context(), s.caller, s.org.Name, after, nil)
	return pane{"Repositories", repositoriesPane(s, found)}, err
}

func repositoryTone(r protocol.Repository) tone {
	switch r.Status.Phase {
	case workspace.Ready:
		return toneGood
	case workspace.Failed:
		return toneBad
	}
	return toneBusy
}
