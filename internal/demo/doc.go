// Package demo holds `furrow demo`, which supervises a throwaway server as a child process, and is its client.
package demo
