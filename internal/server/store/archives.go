package store

import (
	"database/sql"
	"time"
)

// Archive is a stored archive, and since when nothing has used it, if that has been noticed.
type Archive struct {
	Blob
	UnusedSince time.Time
}

// Archives lists every organization's archives.
func (tx *Tx) Archives() ([]Archive, error) {
	return collect(tx, func(rows *resultRows) (a Archive, err error) {
		var since sql.NullInt64
		err = rows.Scan(&a.Owner, &a.Name, &since)
		a.Kind = ArchiveBlob
		a.UnusedSince = fromMillis(since)
		return a, err
	}, `SELECT b.owner_id, b.name, u.since FROM blobs b
		LEFT JOIN unused_archives u ON u.org_id = b.owner_id AND u.digest = b.name WHERE b.kind = 'tree'`)
}

// TreeArchives lists the names of an organization's archives.
func (tx *Tx) TreeArchives(orgID string) ([]string, error) {
	return column[string](tx, `SELECT name FROM blobs WHERE kind = 'tree' AND owner_id = $1`, orgID)
}

// PackedArchives lists the archives that are still stored as tar.gz.
func (tx *Tx) PackedArchives() ([]Blob, error) {
	return collect(tx, func(rows *resultRows) (Blob, error) {
		b := Blob{Kind: PackedBlob}
		err := rows.Scan(&b.Owner, &b.Name)
		return b, err
	}, `SELECT owner_id, name FROM blobs WHERE kind = 'archive'`)
}

// MarkUnused starts an archive's time of disuse.
func (tx *Tx) MarkUnused(archive Blob, now time.Time) error {
	return tx.exec(`INSERT INTO unused_archives (org_id, digest, since) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		archive.Owner, archive.Name, now.UnixMilli())
}

// UseArchive reports whether an archive exists, and keeps retention from deleting it now.
func (tx *Tx) UseArchive(archive Blob) (bool, error) {
	const query = `DELETE FROM unused_archives WHERE org_id = $1 AND digest = $2`
	if err := tx.exec(query, archive.Owner, archive.Name); err != nil {
		return false, err
	}
	return tx.HasBlob(archive)
}

// DeleteUnusedArchive deletes an archive, unless it has been used since cutoff. The mark's row
// orders this against UseArchive: whichever comes second sees what the first did.
func (tx *Tx) DeleteUnusedArchive(archive Blob, cutoff time.Time) (deleted bool, err error) {
	marks, err := column[string](tx,
		`DELETE FROM unused_archives WHERE org_id = $1 AND digest = $2 AND since <= $3 RETURNING digest`,
		archive.Owner, archive.Name, cutoff.UnixMilli())
	if err != nil || len(marks) == 0 {
		return false, err
	}
	return true, tx.DeleteBlob(archive)
}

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
