package runner

import (
	"slices"

	"furrow/internal/terraform/cliconfig"
	"furrow/internal/terraform/planjson"
	"furrow/internal/terraform/tfmodule"
	"furrow/internal/terraform/unknown"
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

// ownHostnames returns the names by which a configuration may know the server.
func (j *engineSession) ownHostnames() []string {
	return slices.Concat(
		j.Hostnames, cliconfig.Hostnames(j.spool.Settings.ServerURL), []string{genericHostname, j.Inputs.Hostname},
	)
}

func (j *engineSession) locator() unknown.Locator {
	return unknown.Locator{Organization: j.Inputs.Context.Organization, Hostnames: j.ownHostnames(), Env: j.Inputs.Env}
}

// noteRemoteStates reports the states that a plan read.
func (j *engineSession) noteRemoteStates(shown []byte) error {
	reads, err := j.locator().RemoteStates(shown)
	if err != nil {
		return err
	}
	for i, read := range reads {
		reads[i].Address = planjson.MaskAddress(read.Address, j.mask)
		reads[i].Location = j.mask.Text(read.Location)
	}
	j.result.RemoteStates = reads
	return nil
}

// salvageRemoteStates reports what a plan read before it failed, perhaps for want of an output that is yet to come.
func (j *describer) salvageRemoteStates(v verdict) {
	if !v.sawRemoteState || j.Inputs.Preview != nil || j.ctx.Err() != nil {
		return
	}
	if shown := j.showFailedPlan("show-failed"); shown != nil {
		_ = j.noteRemoteStates(shown) // The plan's own error is the one to report.
	}
}
