// Package authz finds what a request names, and checks that its caller has the right to it.
package authz
