package store

import (
	"time"

	"furrow/internal/core/preview"
)

// TopicPreviews is notified when a preview becomes due. A change of one preview is notified under its ID.
const TopicPreviews = "previews"

// TablePreviews holds previews.
const TablePreviews Table = "previews"

// PreviewPart is a kind of row that a preview has in another table.
type PreviewPart string

// The parts. A stand-in is a removed workspace, which owns the runs of a workspace that does not exist yet.
const (
	PreviewRun     PreviewPart = "run"
	PreviewStandIn PreviewPart = "stand-in"
	PreviewSource  PreviewPart = "source"
)

// Preview finds a preview.
func (tx *Tx) Preview(id string) (*preview.Preview, error) {
	return first(bodies[preview.Preview](tx, `SELECT id, body FROM previews WHERE id = $1`, id))
}

// LockPreview reads a preview, and keeps others from changing or waking it until the transaction ends.
func (tx *Tx) LockPreview(id string) (*preview.Preview, error) {
	return first(bodies[preview.Preview](tx, `SELECT id, body FROM previews WHERE id = $1`+tx.forUpdate(), id))
}

// SavePreview stores a new or locked preview.
func (tx *Tx) SavePreview(p *preview.Preview) error {
	tx.notify(p.ID)
	return tx.save(`INSERT INTO previews (id, body, org_id, creator_id, is_open, due_at, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (id) DO UPDATE SET body = $2, is_open = $5, due_at = $6`,
		p.ID, p, p.OrgID, p.CreatorID, !p.State.Ended(), p.Due().UnixMilli(), p.CreatedAt.UnixMilli())
}

// PostponePreview sets when a preview is due next.
func (tx *Tx) PostponePreview(id string, due time.Time) error {
	return tx.exec(`UPDATE previews SET due_at = $2 WHERE id = $1`, id, due.UnixMilli())
}

// WakePreview makes a preview due, unless it has ended.
func (tx *Tx) WakePreview(id string, now time.Time) error {
	tx.notify(TopicPreviews)
	return tx.exec(`UPDATE previews SET due_at = $2 WHERE id = $1 AND is_open`, id, now.UnixMilli())
}

// WakeSourcePreviews makes due the previews that wait for a source.
func (tx *Tx) WakeSourcePreviews(sourceID string, now time.Time) error {
	tx.notify(TopicPreviews)
	return tx.exec(`UPDATE previews SET due_at = $3
		WHERE id IN (SELECT preview_id FROM preview_parts WHERE kind = $1 AND name = $2)`,
		string(PreviewSource), sourceID, now.UnixMilli())
}

// DuePreviews lists some of the previews that are due, the longest due first.
func (tx *Tx) DuePreviews(now time.Time, most int) ([]string, error) {
	return column[string](tx, `SELECT id FROM previews WHERE due_at <= $1 ORDER BY due_at LIMIT $2`, now.UnixMilli(), most)
}

// CountOpenPreviews counts a creator's previews that have not ended.
func (tx *Tx) CountOpenPreviews(creatorID string) (int, error) {
	return first(column[int](tx, `SELECT COUNT(*) FROM previews WHERE creator_id = $1 AND is_open = TRUE`, creatorID))
}

// PreviewName is a preview's ID and its organization's.
type PreviewName struct{ ID, OrgID string }

// PreviewsAfter lists a page of all previews.
func (tx *Tx) PreviewsAfter(after string, limit int) ([]PreviewName, error) {
	return collect(tx, func(rows *resultRows) (name PreviewName, err error) {
		err = rows.Scan(&name.ID, &name.OrgID)
		return name, err
	}, `SELECT id, org_id FROM previews WHERE id > $1 ORDER BY id LIMIT $2`, after, limit)
}

// AddPreviewPart records that a row belongs to a stored preview.
func (tx *Tx) AddPreviewPart(previewID string, kind PreviewPart, id string) error {
	return tx.exec(`INSERT INTO preview_parts (preview_id, kind, name) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		previewID, string(kind), id)
}

// PreviewParts lists the IDs of a preview's parts of one kind.
func (tx *Tx) PreviewParts(previewID string, kind PreviewPart) ([]string, error) {
	return column[string](tx, `SELECT name FROM preview_parts WHERE preview_id = $1 AND kind = $2 ORDER BY name`,
		previewID, string(kind))
}

const partsOfPreview = `(SELECT name FROM preview_parts WHERE preview_id = $1 AND kind = $2)`

// ReleasePreviewSources lets go of a preview's sources. Each is made due, and is then deleted unless it is still used.
func (tx *Tx) ReleasePreviewSources(previewID string, now time.Time) error {
	ids, err := column[string](tx, `DELETE FROM preview_parts WHERE preview_id = $1 AND kind = $2 RETURNING name`,
		previewID, string(PreviewSource))
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := tx.ScheduleSource(id, now); err != nil {
			return err
		}
	}
	return nil
}

// DeleteBlobsOf deletes every blob of an owner.
func (tx *Tx) DeleteBlobsOf(ownerID string) error {
	return tx.exec(`DELETE FROM blobs WHERE owner_id = $1`, ownerID)
}

// DeletePreview deletes a preview with its runs and its stand-ins. It reads no sealed value, so it works on damage too.
func (tx *Tx) DeletePreview(id string, now time.Time) error {
	if err := tx.ReleasePreviewSources(id, now); err != nil {
		return err
	}
	for _, rows := range []struct {
		where string
		kind  PreviewPart
	}{
		{`jobs WHERE subject_id`, PreviewRun},
		{`blobs WHERE owner_id`, PreviewRun},
		{`log_chunks WHERE run_id`, PreviewRun},
		{`task_timers WHERE run_id`, PreviewRun},
		{`runs WHERE id`, PreviewRun},
		{`workspaces WHERE id`, PreviewStandIn},
	} {
		if err := tx.exec(`DELETE FROM `+rows.where+` IN `+partsOfPreview, id, string(rows.kind)); err != nil {
			return err
		}
	}
	if err := tx.DeleteBlobsOf(id); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM previews WHERE id = $1`, id)
}
