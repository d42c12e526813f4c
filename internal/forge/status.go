package forge

import (
	"cmp"
	"strings"
)

// DescriptionLimit is GitHub's limit on the description of a status, which is the lowest of the hosts'.
const DescriptionLimit = 140

// Fitted returns the status with a description that every host stores unchanged.
func (s Status) Fitted() Status {
	// GitHub refuses characters that take four bytes in UTF-8.
	const lastOfThreeBytes = 0xFFFF
	description := []rune(strings.Join(strings.Fields(s.Description), " "))
	for i, character := range description {
		if character > lastOfThreeBytes {
			description[i] = '?'
		}
	}
	if len(description) > DescriptionLimit {
		description = append(description[:DescriptionLimit-1], '…')
	}
	s.Description = string(description)
	return s
}

// Shows reports whether the status, as read from a host, makes it needless to set wanted.
func (s Status) Shows(wanted Status) bool {
	wanted = wanted.Fitted()
	// GitLab cannot clear these, and keeps what a pending status had.
	wanted.Description = cmp.Or(wanted.Description, s.Description)
	wanted.URL = cmp.Or(wanted.URL, s.URL)
	wanted.At = s.At
	return s == wanted
}

// StateNamed reads a host's word for a state. Each has several words for what is neither pending nor a success.
func StateNamed(word string) StatusState {
	switch word {
	case "success":
		return Success
	case "pending", "running":
		return Pending
	}
	return Failure
}
