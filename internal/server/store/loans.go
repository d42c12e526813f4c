package store

import (
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/pool"
)

func (tx *Tx) loans(where string, args ...any) ([]pool.Loan, error) {
	return collect(tx, func(rows *resultRows) (loan pool.Loan, err error) {
		err = rows.Scan(&loan.Kind, &loan.TargetID)
		return loan, err
	}, `SELECT kind, target_id FROM default_pool_loans WHERE `+where, args...)
}

// DefaultPool reads the default pool as it is lent within an organization.
func (tx *Tx) DefaultPool(orgID string) (*pool.Pool, error) {
	loans, err := tx.loans(`org_id = $1 ORDER BY target_id`, orgID)
	return pool.Default(orgID, loans), err
}

// DefaultPoolFor is DefaultPool with only the loans that concern one workspace.
func (tx *Tx) DefaultPoolFor(ws access.Scope) (*pool.Pool, error) {
	loans, err := tx.loans(`target_id IN ($1, $2, $3)`, ws.Org, ws.Project, ws.Workspace)
	return pool.Default(ws.Org, loans), err
}

// SaveDefaultPool stores an organization's loans, and makes due the workspaces that a changed loan concerns.
func (tx *Tx) SaveDefaultPool(p *pool.Pool, now time.Time) error {
	stored, err := tx.DefaultPool(p.OrgID)
	if err != nil {
		return fmt.Errorf("read the loans: %w", err)
	}
	had, wanted := stored.Loans(), p.Loans()
	for _, loan := range slices.Concat(had, wanted) {
		switch {
		case !slices.Contains(had, loan):
			err = tx.addLoan(p.OrgID, loan)
		case !slices.Contains(wanted, loan):
			err = tx.exec(`DELETE FROM default_pool_loans WHERE target_id = $1 AND kind = $2`,
				loan.TargetID, string(loan.Kind))
		default:
			continue
		}
		if err != nil {
			return fmt.Errorf("change the loan to %s: %w", loan.TargetID, err)
		}
		if err := tx.wakeBorrowers(loan, now); err != nil {
			return fmt.Errorf("wake the workspaces of %s: %w", loan.TargetID, err)
		}
	}
	tx.notify(p.OrgID, TopicDue)
	return nil
}

func (tx *Tx) addLoan(orgID string, loan pool.Loan) error {
	return tx.exec(`INSERT INTO default_pool_loans (target_id, kind, org_id) VALUES ($1, $2, $3)`,
		loan.TargetID, string(loan.Kind), orgID)
}

func (tx *Tx) wakeBorrowers(loan pool.Loan, now time.Time) error {
	target := "id"
	switch loan.Kind {
	case pool.ToOrganization:
		target = "org_id"
	case pool.ToProject:
		target = "project_id"
	}
	return tx.exec(`UPDATE workspaces SET due_at = $2 WHERE name IS NOT NULL AND `+target+` = $1`,
		loan.TargetID, now.UnixMilli())
}
