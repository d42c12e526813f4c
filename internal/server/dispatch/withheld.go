package dispatch

import (
	"fmt"
	"slices"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/protocol"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
)

// confinePreview keeps from a preview's job what its proposed documents may have asked for, but that only an apply or
// the server may have. given are the secrets of the run's own inputs.
func confinePreview(tx *store.Tx, r *run.Run, given []string, described *protocol.RunJob) error {
	if r.PreviewID == "" {
		return nil
	}
	p, err := tx.Preview(r.PreviewID)
	if err != nil {
		return fmt.Errorf("read the preview: %w", err)
	}
	withheld, err := inputs.LoadWithheld(tx, p.OrgID, r.WorkspaceID)
	if err != nil {
		return err
	}
	if p.PullRequest == nil {
		// Whoever may ask for a preview may start an ordinary plan, which has the Repository's token.
		withheld.ForForge = nil
	}
	for _, value := range given {
		switch {
		case withheld.Open.Of(value) != "":
		case withheld.ForApplies.Of(value) != "":
			return fault.New(fault.Conflict, "This change would give a plan %s, which a Profile gives to applies only. "+
				"No preview gets that. Use other credentials, or apply the change without a preview.",
				withheld.ForApplies.Of(value))
		case withheld.ForForge.Of(value) != "":
			return fault.New(fault.Conflict, "This change would give a plan the token in %s, with which Furrow writes to "+
				"the forge. No pull request gets that. Use another token.", withheld.ForForge.Of(value))
		}
	}
	dropGitTokens(withheld, described)
	return nil
}

// dropGitTokens takes the withheld tokens from init, since a module's code can read all that init is given.
func dropGitTokens(withheld inputs.Withheld, described *protocol.RunJob) {
	all := described.Inputs.GitCredentials
	for i, access := range all {
		password := access.Credentials.Password
		holder := withheld.ForForge.Of(password)
		if holder != "" {
			described.Notes = append(described.Notes, "The token in "+holder+" can write to the forge, so a pull request "+
				"does not get it. For private modules, move it to the key apiToken, and put one that only reads in token.")
		}
		if holder != "" || withheld.ForApplies.Of(password) != "" {
			all[i].Credentials.Password = ""
		}
	}
	described.Inputs.GitCredentials = slices.DeleteFunc(all, func(a source.Access) bool { return !a.Credentials.Usable() })
}
