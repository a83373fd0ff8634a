//go:build !yzma

package assemble

import (
	"fmt"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/session"
)

// inProcess refuses to run a model in this process, if that is asked for. The
// binding would make the binary dynamic, so only the yzma tag links it.
func (ms *Models) inProcess(p provider.Config, _ session.Settings) (b backend, ok bool, err error) {
	if ms.home.Env.Get("BELAY_LLAMA_LIB") == "" {
		return backend{}, false, nil
	}
	return backend{}, true, fmt.Errorf("%w model: BELAY_LLAMA_LIB is set, but this build cannot run %s in process: "+
		"build it with `go build -tags yzma ./cmd/belay`, or unset the variable to use llama-server", session.ErrInvalid, p.Name)
}
