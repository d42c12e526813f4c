package protocol

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// DamagedLabel marks a listed document that cannot be read. Only the kind and name of such a document are real.
const DamagedLabel = "furrow/damaged"

// Damage is a stored record that cannot be read, or that disagrees with another.
type Damage struct {
	Record string `json:"record" doc:"Its ID, which a request to mend it names."`
	What   string `json:"what" doc:"What the record is, and whose."`
	// Problem and Remedy are sentences.
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
}

// Verification is one line of the answer to a request to verify everything stored.
type Verification struct {
	Values int     `json:"values" doc:"How many have been read so far."`
	Bytes  int64   `json:"bytes"`
	Damage *Damage `json:"damage,omitempty"`
	Done   bool    `json:"done,omitempty" doc:"Set on the last line. An answer without it was cut short."`
}

// Verify has the server read everything that it stores, and calls report with each line of its answer.
func (c *Client) Verify(ctx context.Context, report func(Verification) error) error {
	body, err := c.open(ctx, request{method: http.MethodGet, path: NativeBase + "/verify"})
	if err != nil {
		return err
	}
	defer body.Close()
	lines := json.NewDecoder(body)
	for {
		var line Verification
		if err := lines.Decode(&line); err != nil {
			return fmt.Errorf("the server did not finish verifying, and its log may say why: %w", err)
		}
		if err := report(line); err != nil || line.Done {
			return err
		}
	}
}

// MendRequest asks for a damaged record to be rebuilt, replaced or deleted.
type MendRequest struct {
	Record string `json:"record" minLength:"1" maxLength:"200"`
	// Content is checked against the state's recorded checksum.
	Content []byte `json:"content,omitempty" doc:"A good copy, if the record is a state file."`
}

// Mended says what was done about a damaged record.
type Mended struct {
	Message string `json:"message" doc:"What was done, and what is left to do."`
}

// Mend rebuilds, replaces or deletes a damaged record.
func (c *Client) Mend(ctx context.Context, req MendRequest) (Mended, error) {
	return call[Mended](ctx, c, request{method: http.MethodPost, path: NativeBase + "/mend", json: req})
}
