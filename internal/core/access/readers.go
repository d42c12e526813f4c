package access

import "slices"

// OutputReaders returns the IDs of the teams that may read a workspace's outputs, at any level.
func OutputReaders(grants []Grant, upstream Scope) (teams []string) {
	for _, g := range grants {
		if g.Level.Includes(LevelOutputs) && g.covers(upstream) {
			teams = append(teams, g.TeamID)
		}
	}
	return teams
}

// AnyWrites reports whether one of the teams was given write access to a workspace or to its project. A grant on the
// organization does not count, or a team that administers everything would open each workspace to all the others.
func AnyWrites(grants []Grant, teams []string, ws Scope) bool {
	return slices.ContainsFunc(grants, func(g Grant) bool {
		own := g.Target == ws.Project || g.Target == ws.Workspace
		return own && g.Level.Includes(LevelWrite) && slices.Contains(teams, g.TeamID)
	})
}
