package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// A pipeline sends its batch once it has so many statements or bytes.
const (
	maxQueuedStatements = 100
	maxQueuedBytes      = 1 << 20
)

// pipelineKey marks the context of a transaction that is to be pipelined. Its value is the statement
// that begins it, or "" for reads that need no transaction.
type pipelineKey struct{}

// beginWriting begins a transaction that may write, and prepareWriting is its first statement.
const (
	beginWriting   = `BEGIN`
	prepareWriting = `SELECT ` + preferIndexes + `, ` + limitUnanswered + `,
		pg_advisory_xact_lock_shared(` + markClass + `, $1)`
)

// aheadKey marks the context of a query that is executed only so that its rows are at hand later.
type aheadKey struct{}

// pipeline is a PostgreSQL connection that saves round trips, which cost more than most statements do.
// It holds back BEGIN and each write, and sends them ahead of the next query, or of COMMIT. The database
// sees the same statements in the same order, but the error of a write comes from a later call.
type pipeline struct {
	*stdlib.Conn
	wire *wire
	// tx is nil outside a pipelined transaction.
	tx *pipelinedTx
}

// IsValid tells the pool whether to keep the connection.
func (p *pipeline) IsValid() bool { return p.wire.usable() && !p.Conn.Conn().IsClosed() }

// ResetSession is called before the connection is used again. The driver pings one that has been idle.
func (p *pipeline) ResetSession(ctx context.Context) error {
	if !p.IsValid() {
		return driver.ErrBadConn
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	return failed("PING", p.Conn.ResetSession(ctx))
}

func (p *pipeline) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	begin, wanted := ctx.Value(pipelineKey{}).(string)
	if !wanted || p.Conn.Conn().IsClosed() {
		plain, err := p.Conn.BeginTx(ctx, options)
		return plain, failed("BEGIN", err)
	}
	p.tx = &pipelinedTx{ctx: ctx, owner: p, conn: p.Conn.Conn(), batch: &pgx.Batch{}, writing: begin == beginWriting}
	if begin != "" {
		p.tx.enqueue(begin, nil)
	}
	if p.tx.writing {
		p.tx.batch.Queue(prepareWriting, p.wire.mark)
	}
	return p.tx, nil
}

func (p *pipeline) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	tx := p.tx
	if tx == nil {
		result, err := p.Conn.ExecContext(ctx, query, args)
		return result, failed(query, err)
	}
	if ctx.Value(aheadKey{}) != nil {
		if outdates(query) {
			// Only rows that are locked stay as they were read.
			tx.ahead = slices.DeleteFunc(tx.ahead, func(r *readRows) bool { return !outdates(r.query) })
		}
		tx.ahead = append(tx.ahead, tx.enqueueQuery(query, args))
		return driver.ResultNoRows, nil
	}
	tx.ahead = nil
	// A statement without arguments, such as LOCK TABLE, may be wanted for its timing.
	tx.enqueue(query, args)
	if len(args) == 0 || tx.batch.Len() >= maxQueuedStatements || tx.size >= maxQueuedBytes {
		return driver.ResultNoRows, tx.flush()
	}
	return driver.ResultNoRows, tx.failure
}

func (p *pipeline) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	tx := p.tx
	if tx == nil {
		rows, err := p.Conn.QueryContext(ctx, query, args)
		return rows, failed(query, err)
	}
	var read *readRows
	if i := slices.IndexFunc(tx.ahead, func(r *readRows) bool {
		return r.query == query && reflect.DeepEqual(r.args, args)
	}); i >= 0 {
		read = tx.ahead[i]
		tx.ahead = slices.Delete(tx.ahead, i, i+1)
	} else {
		read = tx.enqueueQuery(query, args)
		if outdates(query) {
			tx.ahead = nil
		}
	}
	if err := tx.flush(); err != nil {
		return nil, err
	}
	return read, nil
}

// outdates reports whether a query may write, or wait for a lock, so that what was read before it is out of date.
func outdates(query string) bool {
	return !strings.HasPrefix(query, "SELECT ") || strings.Contains(query, " FOR ")
}

type pipelinedTx struct {
	ctx   context.Context
	owner *pipeline
	conn  *pgx.Conn
	batch *pgx.Batch
	size  int
	// writing is false for View and ReadCommitted.
	writing bool
	// ahead are the queries whose rows have not been asked for yet.
	ahead []*readRows
	// failure is the first error. Nothing is sent after it, so no part of a transaction can commit.
	failure error
}

func (tx *pipelinedTx) enqueue(query string, args []driver.NamedValue) *pgx.QueuedQuery {
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg.Value
		if data, ok := arg.Value.([]byte); ok {
			tx.size += len(data)
		}
	}
	return tx.batch.Queue(query, values...)
}

func (tx *pipelinedTx) enqueueQuery(query string, args []driver.NamedValue) *readRows {
	read := &readRows{query: query, args: args}
	if !tx.writing && readsQueue(query) {
		// Outside a transaction, the settings last for the statements that are sent together.
		tx.batch.Queue(`SELECT ` + preferIndexes)
	}
	tx.enqueue(query, args).Query(read.fill)
	return read
}

func (tx *pipelinedTx) flush() error {
	if tx.failure == nil && tx.batch.Len() > 0 {
		answered := tx.owner.wire.await()
		tx.failure = send(tx.ctx, tx.conn, tx.batch)
		answered()
		tx.batch = &pgx.Batch{}
		tx.size = 0
		refusal, refused := errors.AsType[*pgconn.PgError](tx.failure)
		if refused && refusal.Code == readOnlyTransaction && tx.writing {
			// The other connections lead to the same host, which is no longer the primary.
			tx.owner.wire.all.retire()
		}
	}
	return tx.failure
}

// send runs a batch, and names in its error the statement that failed, which need not be the last.
func send(ctx context.Context, conn *pgx.Conn, batch *pgx.Batch) error {
	for _, queued := range batch.QueuedQueries {
		readResult := queued.Fn
		queued.Fn = func(results pgx.BatchResults) error {
			if readResult != nil {
				return failed(queued.SQL, readResult(results))
			}
			_, err := results.Exec()
			return failed(queued.SQL, err)
		}
	}
	err := conn.SendBatch(ctx, batch).Close()
	if unsent, ok := errors.AsType[pgx.ErrPreprocessingBatch](err); ok {
		return failed(unsent.SQL(), err)
	}
	return failed(batch.QueuedQueries[batch.Len()-1].SQL, err)
}

// open reports whether the database has begun the transaction, and not ended it.
func (tx *pipelinedTx) open() bool { return !tx.conn.IsClosed() && tx.conn.PgConn().TxStatus() != 'I' }

func (tx *pipelinedTx) Commit() error {
	if tx.failure == nil && (tx.open() || tx.batch.Len() > 0) {
		tx.enqueue(`COMMIT`, nil)
		err := tx.flush()
		// A refusal leaves the connection open. Even a farewell from the database may follow the commit.
		if err != nil && tx.writing && tx.conn.IsClosed() {
			tx.failure = fmt.Errorf("%w: %w", ErrCommitUnknown, err)
		}
	}
	return errors.Join(tx.failure, tx.Rollback())
}

func (tx *pipelinedTx) Rollback() error {
	tx.owner.tx = nil
	if !tx.open() {
		return nil
	}
	answered := tx.owner.wire.await()
	_, err := tx.conn.Exec(tx.ctx, `ROLLBACK`)
	answered()
	if err != nil {
		// Nobody else must inherit the transaction.
		tx.owner.Close()
	}
	return failed("ROLLBACK", err)
}

// readRows are a query's rows, all read.
type readRows struct {
	query   string
	args    []driver.NamedValue
	columns []string
	rows    [][]any
}

func (r *readRows) fill(rows pgx.Rows) error {
	// Rows that have failed have no fields to ask for.
	if err := rows.Err(); err != nil {
		return failed(r.query, err)
	}
	for _, field := range rows.FieldDescriptions() {
		r.columns = append(r.columns, field.Name)
	}
	for rows.Next() {
		values, err := rows.Values()
		if err != nil {
			return failed(r.query, err)
		}
		r.rows = append(r.rows, values)
	}
	return failed(r.query, rows.Err())
}

func (r *readRows) Columns() []string { return r.columns }

func (r *readRows) Close() error { return nil }

func (r *readRows) Next(into []driver.Value) (err error) {
	if len(r.rows) == 0 {
		return io.EOF
	}
	for i, value := range r.rows[0] {
		// The converter widens the smaller integers.
		into[i], err = driver.DefaultParameterConverter.ConvertValue(value)
		if err != nil {
			return failed(r.query, err)
		}
	}
	r.rows = r.rows[1:]
	return nil
}
