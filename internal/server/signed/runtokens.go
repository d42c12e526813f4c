package signed

import "strings"

const (
	runTokenPrefix  = "furrow_run_"
	taskTokenPrefix = "furrow_task_"
)

// NewRunToken returns the token for the engine of a claimed job. It covers the job's lease, and so ends with it.
func NewRunToken(keys Keys, jobID, leaseHash string) string {
	return runTokenPrefix + jobID + "_" + forRun.sign(keys, jobID+"/"+leaseHash)
}

// IsRunToken reports whether a token has the form of a run token. It checks no signature.
func IsRunToken(token string) bool { return strings.HasPrefix(token, runTokenPrefix) }

// RunTokenJob returns the ID of the job that a run token names. It checks no signature.
func RunTokenJob(token string) string {
	jobID, _ := splitRunToken(token)
	return jobID
}

// VerifyRunToken reports whether a run token was made for the given lease of the job that it names.
func VerifyRunToken(keys Keys, token, leaseHash string) bool {
	jobID, signature := splitRunToken(token)
	return forRun.verify(keys, signature, jobID+"/"+leaseHash)
}

func splitRunToken(token string) (jobID, signature string) {
	jobID, signature, _ = strings.Cut(strings.TrimPrefix(token, runTokenPrefix), "_")
	return jobID, signature
}

// NewTaskToken returns the access token with which a run task reads its run and reports one result.
func NewTaskToken(keys Keys, resultID string) string {
	return taskTokenPrefix + forTask.sign(keys, resultID)
}

// VerifyTaskToken reports whether a task token was made for the given result.
func VerifyTaskToken(keys Keys, token, resultID string) bool {
	return forTask.verify(keys, strings.TrimPrefix(token, taskTokenPrefix), resultID)
}
