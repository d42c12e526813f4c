package hcpapi

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/server/httpx"
)

type resultCount struct {
	AdvisoryFailed  int `json:"advisory-failed"`
	MandatoryFailed int `json:"mandatory-failed"`
	Passed          int `json:"passed"`
	Errored         int `json:"errored"`
}

// summarize counts the results of policy sets, and gives their verdict as a whole.
func summarize(sets ...run.PolicySetResult) (count resultCount, verdict run.Verdict) {
	verdict = run.StagePassed
	for _, set := range sets {
		for _, p := range set.Policies {
			switch {
			case p.Status == run.StagePassed:
				count.Passed++
			case p.Status == run.StageErrored:
				count.Errored++
			case p.Status != run.StageFailed:
				return resultCount{}, p.Status
			case p.Enforcement == run.Advisory:
				count.AdvisoryFailed++
			default:
				count.MandatoryFailed++
			}
			if p.Enforcement == run.Mandatory && p.Status.Bad() {
				verdict = run.StageFailed
			}
		}
	}
	return count, verdict
}

// evaluations returns the stage's one policy evaluation, if it has policies.
func (v stageView) evaluations() []resource {
	if len(v.PolicySets) == 0 {
		return nil
	}
	count, verdict := summarize(v.PolicySets...)
	if v.Override != nil {
		verdict = "overridden"
	}
	return []resource{{
		Type: "policy-evaluations", ID: v.id("poleval"),
		Attributes: struct {
			progress
			Kind  string      `json:"policy-kind"`
			Count resultCount `json:"result-count"`
		}{v.progress(verdict, v.StartedAt), "opa", count},
	}}
}

func (a api) listEvaluations(w http.ResponseWriter, r *http.Request) error {
	v, _, err := a.findStage(r, "ts")
	if err != nil {
		return err
	}
	return writeAll(w, v.evaluations(), func(evaluation resource) resource { return evaluation })
}

type policyOutcome struct {
	Enforcement run.Enforcement `json:"enforcement_level"`
	Query       string          `json:"query"`
	Status      run.Verdict     `json:"status"`
	Name        string          `json:"policy_name"`
	Description string          `json:"description"`
	Result      []string        `json:"result"`
}

func (v stageView) setOutcome(i int, wanted func(run.PolicyResult) bool) resource {
	set, outcomes := v.PolicySets[i], []policyOutcome{}
	for _, p := range set.Policies {
		if !wanted(p) {
			continue
		}
		// The description is all that the CLI prints of a policy, each line behind a bar.
		lines := slices.DeleteFunc(append([]string{p.Description}, p.Messages...), func(line string) bool {
			return line == ""
		})
		outcomes = append(outcomes, policyOutcome{
			p.Enforcement, p.Query, p.Status, p.Name, strings.Join(lines, "\n     | "),
			append([]string{}, p.Messages...),
		})
	}
	count, _ := summarize(set)
	return resource{
		Type: "policy-set-outcomes", ID: fmt.Sprintf("%s-%d", v.id("psout"), i),
		Attributes: struct {
			Outcomes    []policyOutcome `json:"outcomes"`
			Overridable bool            `json:"overridable"`
			Name        string          `json:"policy-set-name"`
			Description string          `json:"policy-set-description"`
			Count       resultCount     `json:"result_count"`
		}{outcomes, set.Overridable, set.Name, set.Description, count},
		Relationships: map[string]relationship{"policy-evaluation": related("policy-evaluations", v.id("poleval"))},
	}
}

// outcomeFilter reads filter[N][status] and filter[N][enforcement_level]. A policy must match both of any one N.
func outcomeFilter(r *http.Request) func(run.PolicyResult) bool {
	query, groups := r.URL.Query(), []string{}
	for name := range query {
		if group, _, ok := strings.Cut(name, "]["); ok && strings.HasPrefix(name, "filter[") {
			groups = append(groups, group)
		}
	}
	return func(p run.PolicyResult) bool {
		return len(groups) == 0 || slices.ContainsFunc(groups, func(group string) bool {
			status := query.Get(group + "][status]")
			level := query.Get(group + "][enforcement_level]")
			return (status == "" || status == string(p.Status)) && (level == "" || level == string(p.Enforcement))
		})
	}
}

func (a api) listSetOutcomes(w http.ResponseWriter, r *http.Request) error {
	v, _, err := a.findStage(r, "poleval")
	if err != nil {
		return err
	}
	var sets []int
	wanted := outcomeFilter(r)
	for i, set := range v.PolicySets {
		if !v.StartedAt.IsZero() && slices.ContainsFunc(set.Policies, wanted) {
			sets = append(sets, i)
		}
	}
	return writeAll(w, sets, func(i int) resource { return v.setOutcome(i, wanted) })
}

func (a api) getSetOutcome(w http.ResponseWriter, r *http.Request) error {
	v, rest, err := a.findStage(r, "psout")
	if err != nil {
		return err
	}
	i, err := strconv.Atoi(rest)
	if err != nil || i < 0 || i >= len(v.PolicySets) {
		return httpx.NotFound(w, r)
	}
	return writeOne(w, http.StatusOK, v.setOutcome(i, outcomeFilter(r)))
}
