package web

import (
	"furrow/internal/core/access"
	"furrow/internal/core/variable"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
)

func (s settings) sets() (pane, error) {
	sets, err := s.service.Variables.VariableSets(s.Context(), s.caller, s.org.Name)
	if err != nil {
		return pane{}, err
	}
	var owners []option
	if s.can(access.Admin) {
		owners = []option{{"", "The organization"}}
	}
	projects, err := s.projectsToAdminister()
	for _, p := range projects {
		owners = append(owners, option{p.ID, "The project " + p.Name})
	}
	return pane{"Variable sets", setsPane(s, sets, owners)}, err
}

// reach says which workspaces a set applies to.
func reach(set protocol.VariableSet) (parts []string) {
	if set.Global {
		return []string{"All workspaces"}
	}
	if n := len(set.Projects); n > 0 {
		parts = append(parts, counted(n, "project"))
	}
	if n := len(set.Workspaces); n > 0 {
		parts = append(parts, counted(n, "workspace"))
	}
	return parts
}

// setView is a set, and what the visitor may do with it.
type setView struct {
	protocol.VariableSet
	Editable bool
	Targets  []option
}

func (s settings) setRef() authz.Ref { return authz.Ref{ID: s.PathValue("id")} }

func (s settings) set() (pane, error) {
	set, err := s.service.Variables.VariableSet(s.Context(), s.caller, s.setRef())
	if err != nil {
		return pane{}, err
	}
	if err := s.within(set.Organization, "variable set"); err != nil {
		return pane{}, err
	}
	v := setView{
		VariableSet: set,
		Editable:    s.caller.Can(access.Admin, access.Scope{Org: s.org.ID, Project: set.Owner.ID}),
	}
	if set.Owner.ID == "" {
		v.Targets, err = s.targets()
	} else {
		v.Targets = []option{
			{projectTarget + set.Owner.Name, "The project " + set.Owner.Name}, {workspaceTarget, "One workspace"},
		}
	}
	return pane{set.Name, setPane(s, v)}, err
}

func (s settings) toSet(message string) outcome {
	return outcome{s.url(topicSets, s.PathValue("id")), message}
}

func (s settings) createSet() (outcome, error) {
	set, err := s.service.Variables.CreateVariableSet(s.Context(), s.caller, s.org.Name, protocol.VariableSetChange{
		Name: new(s.text("name")), Description: new(s.text("description")), Owner: s.text("owner"),
	})
	if err != nil {
		return outcome{To: s.url(topicSets)}, err
	}
	return outcome{s.url(topicSets, set.ID), "The set is created. Add variables, then apply it."}, nil
}

func (s settings) updateSet() (outcome, error) {
	_, err := s.service.Variables.UpdateVariableSet(s.Context(), s.caller, s.setRef(), protocol.VariableSetChange{
		Name: ifEdited(s, "name", s.text), Description: ifEdited(s, "description", s.text),
		Global: ifEdited(s, "global", s.checked), Priority: ifEdited(s, "priority", s.checked),
	})
	return s.toSet("The set is saved."), err
}

func (s settings) deleteSet() (outcome, error) {
	return outcome{
		s.url(topicSets), "The set is deleted.",
	}, s.service.Variables.DeleteVariableSet(s.Context(), s.caller, s.setRef())
}

func (s settings) retargetSet() (outcome, error) {
	out := s.toSet("The set's workspaces are changed.")
	change := protocol.VariableSetChange{
		Projects:   protocol.TargetChange{Remove: s.lines("remove-project")},
		Workspaces: protocol.TargetChange{Remove: s.lines("remove-workspace")},
	}
	if s.PostForm.Has("on") {
		switch project, workspace, err := s.postedTarget(); {
		case err != nil:
			return out, err
		case project != "":
			change.Projects.Add = []string{project}
		default:
			change.Workspaces.Add = []string{workspace}
		}
	}
	_, err := s.service.Variables.UpdateVariableSet(s.Context(), s.caller, s.setRef(), change)
	return out, missing(err)
}

func (s settings) addSetVariable() (outcome, error) {
	v, err := newVariable(s.Request)
	if err == nil {
		_, err = s.service.Variables.AddSetVariable(s.Context(), s.caller, s.setRef(), v, false)
	}
	return s.toSet("The variable is added."), err
}

func (s settings) editSetVariable() (outcome, error) {
	edit := func(v *variable.Variable) error { return editVariable(s.Request, v) }
	saved, err := s.service.Variables.EditSetVariable(s.Context(), s.caller, s.setRef(), s.PathValue("variable"), edit)
	return s.toSet(savedWords(s.Request, "The variable is saved.", saved)), err
}

func (s settings) deleteSetVariable() (outcome, error) {
	return s.toSet("The variable is deleted."), s.service.Variables.DeleteSetVariable(
		s.Context(), s.caller, s.setRef(), s.PathValue("variable"),
	)
}
