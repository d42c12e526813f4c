package store

// AddUploader records that a user, a team or an organization's token has sent an archive's bytes.
// The record goes with the archive.
func (tx *Tx) AddUploader(archive Blob, callerID string) error {
	return tx.exec(`INSERT INTO archive_uploaders (org_id, digest, caller_id) VALUES ($1, $2, $3)
		ON CONFLICT DO NOTHING`, archive.Owner, archive.Name, callerID)
}

// HasUploaded reports whether AddUploader was called for the archive and the caller.
func (tx *Tx) HasUploaded(archive Blob, callerID string) (bool, error) {
	return first(column[bool](tx, `SELECT EXISTS (SELECT 1 FROM archive_uploaders
		WHERE org_id = $1 AND digest = $2 AND caller_id = $3)`, archive.Owner, archive.Name, callerID))
}
