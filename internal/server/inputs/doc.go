// Package inputs reads what a workspace's runs need: Profiles, Secrets, variables, upstream outputs and its pool.
// It writes nothing.
package inputs
