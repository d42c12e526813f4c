package web

import (
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/signin"
	"furrow/internal/protocol"
	"furrow/internal/server/account"
	"furrow/internal/server/authz"
)

func (s settings) users() (pane, error) {
	users, err := s.service.Users.Users(s.Context(), s.caller, s.URL.Query().Get("after"))
	return pane{"Users", usersPane(s, users)}, err
}

func (s settings) createUser() (secret, error) {
	user, err := s.service.Users.CreateUser(s.Context(), s.caller, protocol.UserRequest{
		Name:       s.text("name"),
		UserChange: protocol.UserChange{Email: new(s.text("email")), SiteAdmin: new(s.checked("admin"))},
	})
	if err != nil {
		return secret{Back: s.url(topicUsers)}, err
	}
	return s.invitation(protocol.LinkRequest{User: user.Name})
}

func (s settings) inviteUser() (secret, error) {
	return s.invitation(protocol.LinkRequest{User: s.PathValue("name"), ResetPassword: s.checked("reset")})
}

func (s settings) invitation(request protocol.LinkRequest) (secret, error) {
	link, err := s.service.SignIn.CreateSignInLink(s.Context(), s.caller, request)
	return secret{
		Title: "Sign-in link for " + link.User, Value: s.base + link.Path, Back: s.url(topicUsers, request.User),
		About: fmt.Sprintf("It works once, within %.0f hours.", signin.InvitationLife.Hours()),
		Use: "Send it to them privately: whoever opens it first is signed in as " + link.User +
			", and can choose the password.",
	}, err
}

func (s settings) user() (pane, error) {
	user, err := s.service.Users.User(s.Context(), s.caller, s.PathValue("name"))
	if err != nil {
		return pane{}, err
	}
	tokens, err := s.service.Tokens.Tokens(s.Context(), s.caller, account.TokenOwner{
		Kind: access.KindUser,
		Ref:  authz.Ref{ID: user.ID},
	})
	return pane{user.Name, userPane(s, user, tokens)}, err
}

// mayUnseat reports whether the visitor may demote, disable or delete the user.
func (s settings) mayUnseat(user protocol.User) bool {
	return user.ID != s.caller.ID && user.ID != access.AdminID
}

// updateUser changes those fields that the form names in "change", since a cleared checkbox posts nothing.
func (s settings) updateUser() (outcome, error) {
	var change protocol.UserChange
	for _, name := range s.PostForm["change"] {
		switch name {
		case "email":
			change.Email = ifEdited(s, name, s.text)
		case "admin":
			change.SiteAdmin = ifEdited(s, name, s.checked)
		case "disabled":
			change.Disabled = new(s.checked(name))
		}
	}
	_, err := s.service.Users.UpdateUser(s.Context(), s.caller, s.PathValue("name"), change)
	return outcome{s.url(topicUsers, s.PathValue("name")), "The user is saved."}, err
}

func (s settings) deleteUser() (outcome, error) {
	name := s.PathValue("name")
	return outcome{
		s.url(topicUsers), "The user " + name + " is deleted.",
	}, s.service.Users.DeleteUser(s.Context(), s.caller, name)
}
