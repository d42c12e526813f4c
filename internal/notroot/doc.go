// Package notroot starts programs that refuse to run as root, as PostgreSQL and Gitea do.
package notroot
