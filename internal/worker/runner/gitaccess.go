package runner

import (
	"furrow/internal/core/source"
	"furrow/internal/worker/gitauth"
)

// grantGit gives a call the credentials for private modules, if it installs modules. Other calls start providers and
// scripts, which must not see them.
func (j *engineSession) grantGit(c call) (*gitauth.Grant, error) {
	if c.args[0] != "init" && c.args[0] != "get" {
		return &gitauth.Grant{}, nil
	}
	// One broken Secret must not stop the runs that never call a module on its host.
	var usable []source.Access
	for _, access := range j.Inputs.GitCredentials {
		if err := gitauth.Check(access.Credentials); err != nil {
			j.say("Warning: the credentials for %s are not used: %s.", access.URL, err)
		} else {
			usable = append(usable, access)
		}
	}
	return gitauth.Open(usable, j.environ(c.workspace), j.progress.Temp)
}
