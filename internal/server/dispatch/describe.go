package dispatch

import (
	"cmp"
	"fmt"

	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/policies"
	"furrow/internal/server/signed"
	"furrow/internal/server/states"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// describeJob adds to a claimed job all that its worker needs in order to do it.
func (s *Service) describeJob(tx *store.Tx, job *store.Job, claimed *protocol.Job) (err error) {
	switch job.Kind {
	case protocol.JobFetch:
		claimed.Fetch, err = s.describeFetch(tx, job)
	case protocol.JobReplay:
		claimed.Check = true
		claimed.Replay, err = describeReplay(tx, job)
	default:
		claimed.Run, claimed.Check, err = describeRunJob(tx, job)
		if err == nil {
			claimed.Run.Token = signed.NewRunToken(s.Store, job.ID, job.LeaseHash)
			claimed.Run.Hostnames = s.Hostnames
		}
	}
	if err != nil {
		return err
	}
	return describeTrees(tx, job, claimed)
}

func (s *Service) describeFetch(tx *store.Tx, job *store.Job) (*protocol.FetchJob, error) {
	src, err := tx.Source(job.SubjectID)
	if err != nil {
		return nil, fmt.Errorf("read the source: %w", err)
	}
	credentials, err := inputs.SourceCredentials(tx, src)
	if err != nil {
		return nil, fmt.Errorf("read the source's credentials: %w", err)
	}
	return &protocol.FetchJob{
		SourceID:   cmp.Or(src.Merge.BranchID, src.ID),
		Address:    src.Address,
		Known:      src.Known(),
		Head:       src.Merge.Head,
		Env:        src.Env,
		Git:        credentials,
		MaxArchive: s.MaxUpload,
	}, nil
}

func describeRunJob(tx *store.Tx, job *store.Job) (described *protocol.RunJob, isCheck bool, err error) {
	r, err := tx.Run(job.SubjectID)
	if err != nil {
		return nil, false, fmt.Errorf("read the run: %w", err)
	}
	ws, err := inputs.WorkspaceOf(tx, r)
	if err != nil {
		return nil, false, fmt.Errorf("read the workspace: %w", err)
	}
	isCheck = r.Operation == run.OpCheck
	described = &protocol.RunJob{
		RunID: r.ID, WorkspaceID: ws.ID, WorkspaceName: ws.EngineName(), Mode: r.Mode, Options: r.Options,
		Structured: r.Origin == run.FromCLI && r.Reader == "",
		Render:     r.Reader == run.PlainCloud || r.Options.GenerateConfig, TextLog: r.Reader != "",
		HasState: r.StateVersionID != "",
		Gateway:  ws.Spec.UsesGateway(), Trace: isCheck && reconcile.WantsTrace(ws),
	}
	described.VerdictOnly = isCheck && !ws.Checks.Current.Requests.Any()
	described.Whole = r.Managed() && r.Mode == run.Speculative
	described.Repair = r.Operation == run.OpRepair
	described.Query = r.Operation == run.OpQuery
	if described.Query {
		// An init is skipped only for a plan that goes through the gateway.
		described.Gateway = false
	}
	if job.Kind == protocol.JobPlan || job.Kind == protocol.JobTest {
		described.Notes = r.LogNotes()
	}
	if r.MigrateFrom != nil {
		described.MigrateFrom = *r.MigrateFrom
	}
	if ws.Name != ws.EngineName() {
		described.RenamedTo = ws.Name
	}
	states.DescribeState(described, ws)
	described.HasWrittenFiles, err = hasWrittenFiles(tx, job)
	if err != nil {
		return nil, false, err
	}
	repositories, err := inputs.ModuleCredentials(tx, ws)
	if err != nil {
		return nil, false, err
	}
	in, err := blob.RunInputs(r.ID).Get(tx)
	if err != nil {
		return nil, false, fmt.Errorf("read the run's inputs: %w", err)
	}
	described.Policies, err = policies.DescribePolicies(tx, r, ws, in)
	if err != nil {
		return nil, false, err
	}
	given := in.Secrets
	in.Secrets = append(in.Secrets, in.FormerSecrets...)
	in.FormerSecrets = nil
	in.GitCredentials = append(in.GitCredentials, repositories...)
	described.Inputs = in
	if err := confinePreview(tx, r, given, described); err != nil {
		return nil, false, err
	}
	return described, isCheck, grantApplyEnv(tx, job, ws, described)
}

func describeReplay(tx *store.Tx, job *store.Job) (*protocol.ReplayJob, error) {
	trace, given := blob.Trace(job), blob.ReplayInputs(job.TraceID)
	tx.ExpectReplay(store.Blob(given), trace)
	described := &protocol.ReplayJob{WorkspaceID: job.WorkspaceID}
	var err error
	described.OrgID, described.WorkspaceName, err = tx.WorkspaceName(job.WorkspaceID)
	if err != nil {
		return nil, fmt.Errorf("read the workspace's name: %w", err)
	}
	described.Inputs, err = usecase.Optional(given.Get(tx))
	if err != nil {
		return nil, err
	}
	described.Trace, err = usecase.Optional(tx.SmallBlob(trace))
	return described, err
}
