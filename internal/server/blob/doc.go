// Package blob names and streams what is too large for a row: archives, states, plans and what belongs to a run.
//
// Put and Open move content of any size through the memory of one chunk, and keep no transaction open while they wait
// for a client. A value that is parsed whole anyway is read and written through store.Tx, which also deletes blobs,
// so that they go in the same transaction as what refers to them.
package blob
