package store

import (
	"errors"
	"regexp"
	"strings"
)

// statementError is an error of the database, with the statement that it refused.
type statementError struct {
	// statement is a verb and a table. It never has the arguments.
	statement string
	err       error
}

func (e *statementError) Error() string { return e.statement + ": " + e.err.Error() }

func (e *statementError) Unwrap() error { return e.err }

// failed names the statement in its error, which may be nil. The error of a held-back write arrives through a later
// statement, and keeps the name that it has.
func failed(query string, err error) error {
	if err == nil {
		return nil
	}
	if _, named := errors.AsType[*statementError](err); named {
		return err
	}
	return &statementError{statement: nameStatement(query), err: err}
}

// nameStatement returns the verb of a statement and the first table that it names, as in "INSERT runs".
func nameStatement(query string) string {
	verb, _, _ := strings.Cut(strings.TrimSpace(query), " ")
	table := regexp.MustCompile(`\b(?:FROM|INTO|UPDATE|TABLE)\s+"?(\w+)`).FindStringSubmatch(query)
	if table == nil {
		return verb
	}
	return verb + " " + table[1]
}
