package opa

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"time"

	"furrow/internal/core/run"
)

// Starter starts a child process, and may confine it.
type Starter func(*exec.Cmd) error

// Evaluate answers each of the request's queries, in child processes that argv starts and that call Serve. If a query
// ends its process, a new process takes up the remaining queries.
func Evaluate(ctx context.Context, argv []string, start Starter, req Request) ([]Answer, error) {
	var all []Answer
	for len(req.Queries) > 0 {
		answers, err := evaluateSome(ctx, argv, start, req)
		if err != nil {
			return nil, err
		}
		all = append(all, answers...)
		req.Queries = req.Queries[len(answers):]
	}
	return all, nil
}

// evaluateSome answers at least the first query.
func evaluateSome(ctx context.Context, argv []string, start Starter, req Request) (answers []Answer, err error) {
	encoded, err := json.Marshal(req)
	if err != nil {
		return nil, fmt.Errorf("encode the policies and their input: %w", err)
	}
	// The child enforces the timeout itself. This later deadline is for a child that has hung altogether.
	limited, cancel := context.WithTimeout(ctx, time.Duration(len(req.Queries))*req.Timeout+time.Minute)
	defer cancel()
	var out bytes.Buffer
	cmd := exec.CommandContext(limited, argv[0], argv[1:]...)
	// Standard error is dropped, because a crash may print the input. The environment is empty and not nil, because nil
	// would pass on all of this process's.
	cmd.Stdin = bytes.NewReader(encoded)
	cmd.Stdout = &out
	cmd.Env = []string{}
	if err := start(cmd); err != nil {
		return nil, fmt.Errorf("start the evaluation of policies: %w", err)
	}
	crash := cmd.Wait()
	for decoder := json.NewDecoder(&out); len(answers) < len(req.Queries); {
		var answer Answer
		if decoder.Decode(&answer) != nil {
			break
		}
		answers = append(answers, answer)
	}
	if len(answers) == 0 || crash != nil && len(answers) < len(req.Queries) {
		answers = append(answers, Answer{
			run.StageErrored, []string{fmt.Sprintf("Its evaluation ended without a verdict (%s).", cmd.ProcessState)},
		})
	}
	return answers, ctx.Err()
}
