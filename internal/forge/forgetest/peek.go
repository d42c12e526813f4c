package forgetest

import "furrow/internal/forge"

// Peek returns a pull request. It counts as no call, and works during an outage.
func (f *Fake) Peek(number int) forge.PullRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.pulls[number].PullRequest
}
