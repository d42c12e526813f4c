// Package usecase holds what every use case shares: the server's settings, its store, long polls, paging and the
// audit log.
package usecase
