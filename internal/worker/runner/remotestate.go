package runner

import (
	"os"
	"slices"

	coreengine "furrow/internal/core/engine"
	"furrow/internal/core/run"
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
	j.result.RemoteStates = j.maskReads(reads)
	return nil
}

func (j *engineSession) maskReads(reads []run.RemoteState) []run.RemoteState {
	for i, read := range reads {
		reads[i].Address = planjson.MaskAddress(read.Address, j.mask)
		reads[i].Location = j.mask.Text(read.Location)
	}
	return reads
}

// salvageRemoteStates reports what a plan read, or tried to, before it failed: perhaps for want of a state or an output
// that is yet to come. The plan's own error is the one to report, so errors here are dropped.
func (j *describer) salvageRemoteStates(v verdict) {
	if !v.sawRemoteState || j.ctx.Err() != nil {
		return
	}
	// A preview that has rewritten the configuration has shown its plan already.
	shown := j.shown
	if j.rewrite == nil {
		shown = j.showFailedPlan("show-failed")
	}
	_ = j.noteRemoteStates(shown)
	named, _ := j.namedStates()
	j.result.RemoteStates = append(j.result.RemoteStates, j.maskReads(named)...)
}

// namedStates returns the states that the user's own configuration names.
func (j *engineSession) namedStates() ([]run.RemoteState, error) {
	if j.rewrite != nil {
		return j.rewrite.NamedStates(), nil
	}
	work, err := os.OpenRoot(string(j.progress.Work))
	if err != nil {
		return nil, err
	}
	defer work.Close()
	dirs := unknown.Dirs{Work: work, Root: j.progress.Root, TofuFiles: j.has(coreengine.TofuFiles)}
	loaded, err := unknown.Load(dirs, run.Preview{}, j.locator())
	if err != nil {
		return nil, err
	}
	return loaded.NamedStates(), nil
}
