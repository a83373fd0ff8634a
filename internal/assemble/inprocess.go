//go:build yzma

package assemble

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/llamacpp/inprocess"
	"github.com/belay/belay/internal/provider/texttool"
	"github.com/belay/belay/session"
)

// inProcess runs the model llama/PATH.gguf in this process, if BELAY_LLAMA_LIB
// names the folder that holds libllama. ok says that it does, even with an error.
func (ms *Models) inProcess(p provider.Config, s session.Settings) (b backend, ok bool, err error) {
	lib := ms.home.Env.Get("BELAY_LLAMA_LIB")
	if lib == "" {
		return backend{}, false, nil
	}
	// A relative folder would load code from whichever project belay was started in.
	if !filepath.IsAbs(lib) {
		return backend{}, true, fmt.Errorf("%w BELAY_LLAMA_LIB: %q is not an absolute path", session.ErrInvalid, lib)
	}
	path := p.ID
	if rest, under := strings.CutPrefix(path, "~/"); under {
		path = filepath.Join(ms.home.Env.Get("HOME"), rest)
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(s.Dir, path)
	}
	// With links resolved, every name for the file shares one loaded copy.
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return backend{}, true, fmt.Errorf("%w model: %w", session.ErrInvalid, err)
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return backend{}, true, fmt.Errorf("%w model: %s is not a file", session.ErrInvalid, path)
	}
	config, err := inprocess.NewConfig(filepath.Clean(lib), path, s.LlamaArgs)
	if err != nil {
		return backend{}, true, fmt.Errorf("%w %w", session.ErrInvalid, err)
	}
	m := inprocess.Open(config)
	return backend{Model: texttool.Wrap(m), connect: m.Connect}, true, nil
}
