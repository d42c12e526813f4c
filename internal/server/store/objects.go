package store

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"furrow/internal/core/tree"
)

// ObjectPrefix begins the name of every blob of kind ObjectBlob.
const ObjectPrefix = "object:"

// namesPerQuery keeps a list of names, with the organization, short enough for a prepared statement.
const namesPerQuery = maxStatementArgs - 1

// Object returns the blob that holds a file or a listing for an organization. Its name is a keyed hash,
// because a plain digest would give away the content of a short file, such as a password.
func (s *Store) Object(orgID string, d tree.Digest) Blob {
	return Blob{Owner: orgID, Name: ObjectPrefix + s.Fingerprint("object of "+orgID, d[:]), Kind: ObjectBlob}
}

// Object is Store.Object.
func (tx *Tx) Object(orgID string, d tree.Digest) Blob { return tx.store.Object(orgID, d) }

// ObjectContent is BlobContent for an object that some tree has, so its absence is damage.
func (tx *Tx) ObjectContent(orgID string, d tree.Digest) (Content, error) {
	object := tx.Object(orgID, d)
	content, err := tx.BlobContent(object)
	if errors.Is(err, ErrNotFound) || IsDamage(err) {
		return Content{}, &DamageError{Label: object.Label(), What: "a file of code"}
	}
	return content, err
}

// InlineObjects reads many objects in few queries. It leaves out those that are in chunks, missing or damaged,
// which ObjectContent tells apart.
func (tx *Tx) InlineObjects(orgID string, digests []tree.Digest) (map[tree.Digest][]byte, error) {
	named := map[string]tree.Digest{}
	for _, d := range digests {
		named[tx.Object(orgID, d).Name] = d
	}
	objects := map[tree.Digest][]byte{}
	for some := range slices.Chunk(slices.Collect(maps.Keys(named)), namesPerQuery) {
		where, args := nameIn(orgID, some)
		_, err := collect(tx, func(rows *resultRows) (name string, err error) {
			var sealed []byte
			if err := rows.Scan(&name, &sealed); err != nil {
				return "", err
			}
			data, err := tx.store.ring.Open(Blob{Owner: orgID, Name: name}.Label(), sealed)
			if err == nil {
				objects[named[name]] = data
			}
			return name, nil
		}, `SELECT name, data FROM blobs WHERE owner_id = $1 AND content_id = '' AND `+where, args...)
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// MissingObjects returns those of the names that the organization has no object for.
func (tx *Tx) MissingObjects(orgID string, names []string) ([]string, error) {
	var missing []string
	for some := range slices.Chunk(names, namesPerQuery) {
		where, args := nameIn(orgID, some)
		found, err := column[string](tx, `SELECT name FROM blobs WHERE owner_id = $1 AND `+where, args...)
		if err != nil {
			return nil, err
		}
		for _, name := range some {
			if !slices.Contains(found, name) {
				missing = append(missing, name)
			}
		}
	}
	return missing, nil
}

// UseObjects is MissingObjects, and keeps the sweep from deleting the others now.
func (tx *Tx) UseObjects(orgID string, names []string) (missing []string, err error) {
	for some := range slices.Chunk(names, namesPerQuery) {
		where, args := nameIn(orgID, some)
		if err := tx.exec(`DELETE FROM unused_objects WHERE org_id = $1 AND `+where, args...); err != nil {
			return nil, err
		}
	}
	return tx.MissingObjects(orgID, names)
}

// nameIn repeats the last name to fill the list, so that one prepared statement serves every length.
func nameIn(orgID string, names []string) (where string, args []any) {
	args = []any{orgID}
	for i := range namesPerQuery {
		args = append(args, names[min(i, len(names)-1)])
	}
	return fmt.Sprintf(`name IN (%s)`, placeholders(2, namesPerQuery)), args
}

// ObjectsAfter lists the names of an organization's objects, in order.
func (tx *Tx) ObjectsAfter(orgID, after string, limit int) ([]string, error) {
	const query = `SELECT name FROM blobs WHERE owner_id = $1 AND name > $2 AND kind = 'object' ORDER BY name LIMIT $3`
	return column[string](tx, query, orgID, after, limit)
}

// UnusedObjects returns the organization's marked objects, and since when each has been in no tree.
func (tx *Tx) UnusedObjects(orgID string) (map[string]time.Time, error) {
	marks := map[string]time.Time{}
	_, err := collect(tx, func(rows *resultRows) (none struct{}, err error) {
		var name string
		var since int64
		err = rows.Scan(&name, &since)
		marks[name] = time.UnixMilli(since)
		return none, err
	}, `SELECT name, since FROM unused_objects WHERE org_id = $1`, orgID)
	return marks, err
}

// MarkUnusedObject starts an object's time of disuse.
func (tx *Tx) MarkUnusedObject(orgID, name string, now time.Time) error {
	return tx.exec(`INSERT INTO unused_objects (org_id, name, since) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		orgID, name, now.UnixMilli())
}

// DeleteUnusedObject deletes an object, unless it has been used since cutoff. The mark's row
// orders this against UseObjects: whichever comes second sees what the first did.
func (tx *Tx) DeleteUnusedObject(orgID, name string, cutoff time.Time) (deleted bool, err error) {
	const query = `DELETE FROM unused_objects WHERE org_id = $1 AND name = $2 AND since <= $3 RETURNING name`
	marks, err := column[string](tx, query, orgID, name, cutoff.UnixMilli())
	if err != nil || len(marks) == 0 {
		return false, err
	}
	return true, tx.DeleteBlob(Blob{Owner: orgID, Name: name})
}

// OrganizationIDs lists every organization.
func (tx *Tx) OrganizationIDs() ([]string, error) {
	return column[string](tx, `SELECT id FROM organizations ORDER BY id`)
}
