package opa

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// violations evaluates a query, which must give a set or an array, and returns its items as text.
func (p *Program) violations(
	ctx context.Context, query string, input ast.Value, data map[string]any,
) ([]string, error) {
	ref, err := p.rule(query)
	if err != nil {
		return nil, err
	}
	const result = "result"
	compiler := p.compiler.QueryCompiler()
	body, err := compiler.Compile(ast.NewBody(ast.Equality.Expr(ast.VarTerm(result), ast.NewTerm(ref))))
	if err != nil {
		return nil, fmt.Errorf("compile the query: %w", err)
	}
	var answers topdown.QueryResultSet
	store := inmem.NewFromObject(data)
	err = storage.Txn(ctx, store, storage.TransactionParams{}, func(txn storage.Transaction) (err error) {
		answers, err = topdown.NewQuery(body).WithQueryCompiler(compiler).WithCompiler(p.compiler).
			WithStore(store).WithTransaction(txn).WithInput(ast.NewTerm(input)).Run(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(answers) == 0 {
		return nil, fmt.Errorf(
			"%s is undefined for this plan, which is not a pass; make it a set, as in `deny contains msg if { ... }`",
			ref,
		)
	}
	value := answers[0][result].Value
	decoded, err := ast.JSON(value)
	items, isList := decoded.([]any)
	if err != nil || !isList {
		return nil, fmt.Errorf(
			"%s must give a set or an array of violations, and its type is %s; write `deny contains msg if { ... }`",
			ref, ast.ValueName(value),
		)
	}
	messages := make([]string, len(items))
	for i, item := range items {
		messages[i] = text(item)
	}
	return messages, nil
}

func text(item any) string {
	if s, ok := item.(string); ok {
		return s
	}
	encoded, _ := json.Marshal(item) // It came from JSON.
	return string(encoded)
}
