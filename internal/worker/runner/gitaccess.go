package runner

import (
	"furrow/internal/worker/gitauth"
)

// grantGit gives a call the credentials for private modules, if it installs modules. Other calls start providers and
// scripts, which must not see them.
func (j *engineSession) grantGit(c call) (*gitauth.Grant, error) {
	if c.args[0] != "init" && c.args[0] != "get" {
		return &gitauth.Grant{}, nil
	}
	return gitauth.Open(j.Inputs.GitCredentials, j.environ(c.workspace), j.progress.Temp)
}
