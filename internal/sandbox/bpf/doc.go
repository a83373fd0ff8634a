// Package bpf puts together the programs of Linux's seccomp filters.
package bpf
