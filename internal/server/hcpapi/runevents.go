package hcpapi

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/httpx"
	"furrow/internal/server/views"
)

// people are users' IDs by name.
type people map[string]string

// peopleOf finds the users in some runs. The stock CLI, which polls, shows none of them.
func (a api) peopleOf(r *http.Request, runs ...views.Run) (people, error) {
	if client(r).Binary != "" {
		return nil, nil
	}
	return a.Runs.UserIDs(r.Context(), runs...)
}

// include returns the named user, if there is one and the request asks for the relationship.
func (p people) include(r *http.Request, relationship, name string) []resource {
	if p[name] == "" || !asksFor(r, relationship) {
		return nil
	}
	return []resource{userResource(protocol.User{ID: p[name], Name: name})}
}

// relate adds to a run's resource who started and who confirmed it, and returns those to include.
func (p people) relate(r *http.Request, data resource, of *run.Run) (included []resource) {
	for relationship, name := range map[string]string{
		"created-by":   of.CreatedBy(),
		"confirmed-by": of.Last(run.Confirmed).By,
	} {
		data.Relationships[relationship] = related("users", p[name])
		included = append(included, p.include(r, relationship, name)...)
	}
	return included
}

// Events and comments are parts of their run, and their IDs say which: re-RUN-3, wsc-RUN-1.
const (
	eventPrefix   = "re-"
	commentPrefix = "wsc-"
)

func runOfPart(id, prefix string) string {
	id = strings.TrimPrefix(id, prefix)
	return id[:max(strings.LastIndex(id, "-"), 0)]
}

// runEvent is a step of a run's timeline, a warning or a comment.
type runEvent struct {
	id, action, description, by string
	at                          time.Time
	comment                     resource
}

func eventsOf(r *http.Request, of *run.Run) (all []runEvent) {
	id := func(kind string, i int) string { return eventPrefix + of.ID + "-" + kind + strconv.Itoa(i+1) }
	for i, step := range of.Timeline {
		all = append(all, runEvent{id: id("", i), action: string(step.Status), by: step.By, at: step.At})
	}
	warning := "warning"
	if client(r).Binary != "" {
		// The CLI prints the description of this action as a warning, and nothing of the action itself.
		warning = "changed_task_enforcements"
	}
	for i, text := range of.Warnings {
		all = append(all, runEvent{id: id("w", i), action: warning, description: text, at: of.CreatedAt()})
	}
	for i, comment := range commentResources(of) {
		all = append(all, runEvent{
			id:      id("c", i),
			action:  "commented",
			by:      of.Comments[i].By,
			at:      of.Comments[i].At,
			comment: comment,
		})
	}
	slices.SortStableFunc(all, func(a, b runEvent) int { return a.at.Compare(b.at) })
	return all
}

func eventIDs(r *http.Request, of *run.Run) (ids []string) {
	for _, event := range eventsOf(r, of) {
		ids = append(ids, event.id)
	}
	return ids
}

// readEvents returns those of a run's events that keep accepts, and what is to be included with them.
func (a api) readEvents(
	r *http.Request, runID string, keep func(id string) bool,
) (all, included []resource, err error) {
	found, err := a.Runs.ReadRun(r.Context(), caller(r), runID)
	if err != nil {
		return nil, nil, err
	}
	if client(r).Binary != "" {
		// The CLI reads the events once, before it waits. It has no other way to print words of the server's.
		why, err := a.Runs.WhyQueued(r.Context(), caller(r), runID)
		if err != nil {
			return nil, nil, err
		}
		if why != "" {
			found.Warnings = append(found.Warnings, "This run is queued. "+why)
		}
	}
	users, err := a.peopleOf(r, found)
	for _, event := range eventsOf(r, found.Run) {
		if !keep(event.id) {
			continue
		}
		all = append(all, resource{
			Type: "run-events", ID: event.id,
			Attributes: struct {
				Action      string `json:"action"`
				Description string `json:"description,omitempty"`
				CreatedAt   string `json:"created-at"`
			}{event.action, event.description, timestamp(event.at)},
			Relationships: map[string]relationship{
				"actor":   related("users", users[event.by]),
				"comment": related("comments", event.comment.ID),
			},
		})
		included = append(included, users.include(r, "actor", event.by)...)
		if event.comment.ID != "" && asksFor(r, "comment") {
			included = append(included, event.comment)
		}
	}
	return all, included, err
}

func (a api) runEvents(w http.ResponseWriter, r *http.Request) error {
	all, included, err := a.readEvents(r, r.PathValue("id"), func(string) bool { return true })
	if err != nil {
		return err
	}
	return writeAll(w, all, itself, included...)
}

func (a api) getRunEvent(w http.ResponseWriter, r *http.Request) error {
	wanted := r.PathValue("id")
	all, included, err := a.readEvents(r, runOfPart(wanted, eventPrefix), func(id string) bool { return id == wanted })
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return fault.New(fault.NotFound, "run event %q not found", wanted)
	}
	return writeOne(w, http.StatusOK, all[0], included...)
}

type commentAttributes struct {
	Body string `json:"body"`
}

func commentResources(of *run.Run) (all []resource) {
	for i, comment := range of.Comments {
		all = append(all, resource{
			Type:       "comments",
			ID:         commentPrefix + of.ID + "-" + strconv.Itoa(i+1),
			Attributes: commentAttributes{comment.Body},
		})
	}
	return all
}

func (a api) listComments(w http.ResponseWriter, r *http.Request) error {
	found, err := a.Runs.ReadRun(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return writeAll(w, commentResources(found.Run), itself)
}

func (a api) getComment(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	found, err := a.Runs.ReadRun(r.Context(), caller(r), runOfPart(id, commentPrefix))
	if err != nil {
		return err
	}
	for _, comment := range commentResources(found.Run) {
		if comment.ID == id {
			return writeOne(w, http.StatusOK, comment)
		}
	}
	return fault.New(fault.NotFound, "comment %q not found", id)
}

func (a api) createComment(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[commentAttributes](r)
	if err != nil {
		return err
	}
	commented, err := a.Runs.Comment(r.Context(), caller(r), r.PathValue("id"), req.attributes.Body)
	if err != nil {
		return err
	}
	return writeOne(w, http.StatusCreated, commentResources(commented)[len(commented.Comments)-1])
}

// withComment does an action on a run, and then adds the comment that its request may have.
func (a api) withComment(r *http.Request, act func() error) error {
	body, err := httpx.ReadDocument(r.Body)
	if err != nil {
		return err
	}
	var given struct {
		Comment string `json:"comment"`
	}
	if len(body) > 0 && json.Unmarshal(body, &given) != nil {
		return fault.New(fault.Invalid, `the request must be empty, or as in {"comment": "TEXT"}`)
	}
	if given.Comment == "" {
		return act()
	}
	// A comment that would be refused must stop the action, so it is tried on a copy first.
	found, err := a.Runs.ReadRun(r.Context(), caller(r), r.PathValue("id"))
	if err == nil {
		err = found.AddComment(given.Comment, "", time.Time{})
	}
	if err == nil {
		err = act()
	}
	if err == nil {
		_, err = a.Runs.Comment(r.Context(), caller(r), found.ID, given.Comment)
	}
	return err
}
