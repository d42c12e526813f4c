package store

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"sync"
)

// The limits keep queries with long lists of values, of which no two are alike, from filling memory.
const (
	maxStatements    = 400
	maxStatementArgs = 20
)

// statements holds the prepared statements of one SQLite pool. Parsing a query costs more than
// running it, and unlike PostgreSQL's driver, SQLite's keeps none.
type statements struct {
	db       *sql.DB
	mu       sync.RWMutex
	prepared map[string]*sql.Stmt
}

func newStatements(db *sql.DB) *statements {
	return &statements{db: db, prepared: map[string]*sql.Stmt{}}
}

func (s *statements) find(query string) (stmt *sql.Stmt, full bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.prepared[query], len(s.prepared) >= maxStatements
}

// statement returns the query prepared, or else nil, and has it prepared for the next transaction.
// To do that now would take a second connection, and the writers' pool has one.
func (tx *Tx) statement(query string, args int) *sql.Stmt {
	if tx.statements == nil || args > maxStatementArgs {
		return nil
	}
	stmt, full := tx.statements.find(query)
	if stmt != nil {
		return tx.tx.StmtContext(tx.ctx, stmt)
	}
	verb, _, _ := strings.Cut(query, " ")
	if !full && slices.Contains([]string{"SELECT", "INSERT", "UPDATE", "DELETE", "WITH"}, verb) &&
		!slices.Contains(tx.unprepared, query) {
		tx.unprepared = append(tx.unprepared, query)
	}
	return nil
}

func (s *statements) prepare(ctx context.Context, queries []string) {
	for _, query := range queries {
		stmt, err := s.db.PrepareContext(ctx, query)
		if err != nil {
			continue // It only stays slow.
		}
		s.mu.Lock()
		wanted := s.prepared[query] == nil
		if wanted {
			s.prepared[query] = stmt
		}
		s.mu.Unlock()
		if !wanted {
			stmt.Close()
		}
	}
}
