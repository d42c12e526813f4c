package web

import "github.com/a-h/templ"

// tone is a colour and an icon with one meaning on every page.
type tone string

const (
	tonePlain tone = "plain"
	toneGood  tone = "good"
	toneBusy  tone = "busy"
	toneAsk   tone = "ask"
	toneWarn  tone = "warn"
	toneBad   tone = "bad"
	toneHeld  tone = "held"
)

func (t tone) class() string { return "tone-" + string(t) }

// tab is a link among its siblings.
type tab struct {
	Label   string
	URL     string
	Count   int
	Current bool
}

// input describes a form's field. Type is text unless it is given; "textarea" is one too.
type input struct {
	Name, Label, Type, Value, Hint, Placeholder, Autocomplete string
	Required, Autofocus                                       bool
}

func (in input) attributes() templ.OrderedAttributes {
	return templ.OrderedAttributes{
		{Key: "name", Value: in.Name},
		{Key: "placeholder", Value: templ.KV(in.Placeholder, in.Placeholder != "")},
		{Key: "autocomplete", Value: templ.KV(in.Autocomplete, in.Autocomplete != "")},
		{Key: "required", Value: in.Required},
		{Key: "autofocus", Value: in.Autofocus},
	}
}

// option is one value of a choice.
type option struct{ Value, Label string }

// question describes a button that asks before it posts.
type question struct {
	// ID must be unique in the page, and name what is acted on, so that an update never changes
	// the meaning of an open dialog.
	ID string
	// Button opens the dialog, and Verb, which is the same unless it is given, posts to Action.
	Button, Icon, Title, Verb, Action string
	Danger, Primary, Small            bool
}

func current(is bool) templ.Attributes {
	if is {
		return templ.Attributes{"aria-current": "page"}
	}
	return nil
}
