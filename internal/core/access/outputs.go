package access

import "slices"

// OutputsReach reports whether the runs of the consumer may read the upstream's outputs: whether a team that has
// write access to the consumer was given the level outputs on the upstream.
// A higher level does not count, or a team that administers everything would open each workspace to all the others.
func OutputsReach(grants []Grant, upstream, consumer Scope) bool {
	for _, given := range grants {
		if given.Level != LevelOutputs || !given.covers(upstream) {
			continue
		}
		writes := slices.ContainsFunc(grants, func(g Grant) bool {
			return g.TeamID == given.TeamID && g.Level.Includes(LevelWrite) && g.covers(consumer)
		})
		if writes {
			return true
		}
	}
	return false
}

func (g Grant) covers(scope Scope) bool {
	return g.Target == scope.Org || g.Target == scope.Project || g.Target == scope.Workspace
}
