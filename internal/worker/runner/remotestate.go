package runner

import (
	"slices"

	"furrow/internal/terraform/cliconfig"
	"furrow/internal/terraform/tfmodule"
)

// genericHostname stands for whichever server runs the configuration, as in Terraform Enterprise.
const genericHostname = "localterraform.com"

// serverAccess returns the CLI settings with which terraform_remote_state reaches the server as this run.
func (j *engineSession) serverAccess() (string, error) {
	address := j.spool.Settings.ServerURL
	if j.Token == "" || address == "" {
		return "", nil
	}
	hostnames := slices.Concat([]string{genericHostname}, j.Hostnames, cliconfig.Hostnames(address))
	if asked := j.Inputs.Hostname; asked != "" {
		// The stock CLI brought this configuration here, so whatever its own block calls the server is right too.
		hostnames = append(hostnames, asked, tfmodule.BackendHostname(j.progress.Root, j.engine.Binary))
	}
	return cliconfig.ForRun(address, j.Token, hostnames)
}
