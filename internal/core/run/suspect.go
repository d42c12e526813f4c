package run

// Sighting is what one state shows at an address.
type Sighting struct {
	// Readable is false if the state is missing or encrypted, and so shows nothing.
	Readable bool
	Exists   bool
	// ID and Content stand for the object's ID and for all of it. They are empty where they are not known.
	ID, Content string
}

// ChangeEvidence is what is known of one change of an apply that did not end well. The runner knows more
// than the server does of a lost apply, and both judge by Saved.
type ChangeEvidence struct {
	Action Action
	// Before is from the state that the apply began with, and After from the last that was saved.
	Before, After Sighting
	// Completed says that the engine is known to have finished the change. Only then are the sightings compared.
	Completed bool
	// CreatedID is the ID that the engine gave for the object that it made, if it did.
	CreatedID string
}

// Saved reports whether the saved state surely has the change. A change that it may lack is a suspect.
func (e ChangeEvidence) Saved() bool {
	switch {
	case !e.After.Readable:
		return false
	case e.CreatedID != "" && e.CreatedID == e.After.ID:
		return true
	case e.Action == Delete:
		return !e.After.Exists
	case !e.Before.Readable || !e.After.Exists:
		return false
	case !e.Completed:
		// An update or a replacement cannot be told from the address alone.
		return (e.Action == Create || e.Action == Import) && !e.Before.Exists
	case e.Action == Update:
		return e.Before.Content != e.After.Content
	}
	// An entry from before the apply describes the object that was replaced, or had vanished.
	return !e.Before.Exists || e.Before.ID != e.After.ID
}
