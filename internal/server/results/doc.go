// Package results records what a finished job did, in its run, its workspace and its state.
package results
