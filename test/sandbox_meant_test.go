package test

import (
	"testing"

	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/sandbox/sandboxtest"
)

func TestTheConfinementIsTheOneMeant(t *testing.T) {
	sandboxtest.WantMeantConfinement(t, local.Available(), local.HasNamespaces())
}
