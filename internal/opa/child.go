package opa

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
)

// MaxMemory is what the process that evaluates a policy set may hold.
const MaxMemory = 1 << 30

// Request asks Serve to evaluate some queries.
type Request struct {
	Modules map[string]string          `json:"modules"`
	Data    map[string]json.RawMessage `json:"data"`
	Queries []string                   `json:"queries"`
	Input   json.RawMessage            `json:"input"`
	// Secrets are masked in the answers, before a limit could cut one in two.
	Secrets []string `json:"secrets"`
	// Timeout bounds each query, and Memory the process.
	Timeout time.Duration `json:"timeout"`
	Memory  int64         `json:"memory"`
	// MemoryAdvice follows the message about Memory, if that limit can be raised.
	MemoryAdvice string `json:"memoryAdvice,omitempty"`
}

// Answer is the verdict of one query.
type Answer struct {
	Status   run.Verdict `json:"status"`
	Messages []string    `json:"messages"`
}

// Serve reads a Request, and writes an Answer for each query in turn. After one that has exceeded
// a limit it returns early, with that query still at work: Rego cannot be made to give memory back,
// nor be stopped within a built-in function. So the process must then exit.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	var req Request
	if err := json.NewDecoder(in).Decode(&req); err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	// The goroutine that watches the limits needs a processor of its own, and garbage must not count as used memory.
	runtime.GOMAXPROCS(2)
	debug.SetMemoryLimit(req.Memory * 3 / 4)
	answers := make(chan Answer, len(req.Queries))
	go req.answer(ctx, answers)
	for range req.Queries {
		answer, exceeded := req.await(answers)
		if err := json.NewEncoder(out).Encode(answer); err != nil {
			return fmt.Errorf("send an answer: %w", err)
		}
		if exceeded {
			return nil
		}
	}
	return nil
}

func (req Request) await(answers <-chan Answer) (answer Answer, exceeded bool) {
	const watchEvery = 5 * time.Millisecond
	held := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for deadline := time.Now().Add(req.Timeout); time.Now().Before(deadline); {
		select {
		case answer := <-answers:
			return answer, false
		case <-time.After(watchEvery):
		}
		metrics.Read(held)
		if held[0].Value.Uint64()-held[1].Value.Uint64() > uint64(req.Memory) {
			message := fmt.Sprintf("It needed more than the limit of %d MiB of memory. %s", req.Memory>>20, req.MemoryAdvice)
			return Answer{run.StageErrored, []string{strings.TrimSpace(message)}}, true
		}
	}
	return Answer{
		run.StageErrored, []string{fmt.Sprintf("It did not end within the set's timeout of %s.", req.Timeout)},
	}, true
}

func (req Request) answer(ctx context.Context, answers chan<- Answer) {
	masker := mask.New(req.Secrets)
	evaluate, unusable := req.prepare()
	for _, query := range req.Queries {
		answer, err := Answer{Status: run.StagePassed}, unusable
		if err == nil {
			answer.Messages, err = evaluate(ctx, query)
		}
		if err != nil {
			answer = Answer{run.StageErrored, []string{err.Error()}}
		} else if len(answer.Messages) > 0 {
			answer.Status = run.StageFailed
		}
		for i, message := range answer.Messages {
			answer.Messages[i] = masker.Text(message)
		}
		answers <- Answer{answer.Status, run.Shorten(answer.Messages)}
	}
}

func (req Request) prepare() (func(ctx context.Context, query string) ([]string, error), error) {
	program, problems := Compile(req.Modules)
	if problems != nil {
		return nil, errors.New(problems[0].String())
	}
	input, err := ast.ValueFromReader(bytes.NewReader(req.Input))
	if err != nil {
		return nil, fmt.Errorf("read the input: %w", err)
	}
	// The store turns each value into plain JSON.
	data := map[string]any{}
	for name, value := range req.Data {
		data[name] = value
	}
	return func(ctx context.Context, query string) ([]string, error) {
		return program.violations(ctx, query, input, data)
	}, nil
}
