// Package bpf puts together and applies the programs of Linux's seccomp filters.
// It does not decide which calls are allowed, and imports nothing of belay's.
package bpf
