//go:build yzma

package inprocess

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ebitengine/purego"
	"github.com/hybridgroup/yzma/pkg/llama"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/model"
)

const (
	// defaultWindow caps a model's own window, whose cache may not fit in memory.
	defaultWindow = 32768

	// batchSize is how many tokens of a prompt are read between reports of progress.
	batchSize = 256
)

// loaded is a model in memory, with its KV cache.
type loaded struct {
	config   Config
	context  llama.Context
	memory   llama.Memory
	vocab    llama.Vocab
	window   int
	template string
	defuse   *strings.Replacer

	cached []llama.Token // cached is what the KV cache holds.
	abort  atomic.Bool   // abort stops the batch that is being read.
}

// load works on another goroutine, so that show is not called from inside C.
func load(ctx context.Context, c Config, show func(model.Progress)) (l *loaded, err error) {
	percents := make(chan int64)
	go func() {
		defer close(percents)
		last := int64(0)
		percents <- last
		l, err = loadNow(c, func(done float32) bool {
			if percent := int64(100 * done); percent > last {
				last = percent
				percents <- percent
			}
			return ctx.Err() == nil
		})
	}()
	for percent := range percents {
		show(model.Progress{Stage: "loading the model", Done: percent, Total: 100})
	}
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return l, err
}

func loadNow(c Config, carryOn func(done float32) bool) (*loaded, error) {
	library.loading.Lock()
	defer library.loading.Unlock()
	if err := openLibrary(c.Lib); err != nil {
		return nil, err
	}
	library.complaint.Store(nil)
	params := llama.ModelDefaultParams()
	params.NGpuLayers = c.gpuLayers
	params.SetProgressCallback(func(done float32, _ uintptr) uint8 {
		if carryOn(done) {
			return 1
		}
		return 0
	})
	weights, err := llama.ModelLoadFromFile(c.Path, params)
	if err != nil {
		return nil, explain("llama.cpp could not load " + c.Path)
	}
	l, err := prepare(c, weights)
	if err != nil {
		_ = llama.ModelFree(weights) // Freeing fails only for a null model.
	}
	return l, err
}

func prepare(c Config, weights llama.Model) (_ *loaded, err error) {
	l := &loaded{config: c, vocab: llama.ModelGetVocab(weights)}
	l.template = cmp.Or(c.template, llama.ModelChatTemplate(weights, ""), "chatml")
	l.defuse = defuser(l.vocab)
	if _, err := l.format(&model.Request{System: "A trial."}); err != nil {
		return nil, err
	}

	params := llama.ContextDefaultParams()
	params.NCtx = uint32(cmp.Or(c.window, min(llama.ModelNCtxTrain(weights), defaultWindow)))
	params.NBatch, params.NUbatch = batchSize, batchSize
	params.NThreads, params.NThreadsBatch = c.threads, c.threads
	params.SwaFull = 1 // Without this, a sliding window would forget the prefix that rewind goes back to.
	if l.context, err = llama.InitFromModel(weights, params); err != nil {
		return nil, explain(fmt.Sprintf("llama.cpp could not make a context of %d tokens", params.NCtx))
	}
	l.window = int(llama.NCtx(l.context))
	l.memory, _ = llama.GetMemory(l.context) // The call fails only for a null context.
	llama.SetAbortCallback(l.context, l.abort.Load)
	return l, nil
}

// library is llama.cpp, of which a process has one.
var library struct {
	loading sync.Mutex // loading is held while the library or a model loads, because the binding keeps globals.
	folder  string     // folder is empty until the library has loaded.

	// complaint is the first error that was logged since complaint was cleared. Later errors only repeat that something failed.
	complaint atomic.Pointer[string]
}

// openLibrary loads llama.cpp once. The caller holds library.loading.
func openLibrary(folder string) error {
	if library.folder == folder {
		return nil
	}
	if library.folder != "" {
		return fmt.Errorf("this process already uses llama.cpp from %s", library.folder)
	}
	if err := llama.Load(folder); err != nil {
		return fmt.Errorf("loading llama.cpp from %s: %w", folder, err)
	}
	llama.LogSet(purego.NewCallback(keepComplaint))
	llama.Init()
	library.folder = folder
	return nil
}

// keepComplaint takes llama.cpp's log, which would otherwise go to the terminal.
func keepComplaint(level int32, text *byte, _ uintptr) uintptr {
	if llama.LogLevel(level) == llama.LogLevelError {
		library.complaint.CompareAndSwap(nil, new(strings.TrimSpace(unix.BytePtrToString(text))))
	}
	return 0
}

// explain adds llama.cpp's own reason to a failure, if llama.cpp gave a reason.
func explain(failure string) error {
	if complaint := library.complaint.Swap(nil); complaint != nil {
		return fmt.Errorf("%s: %s", failure, *complaint)
	}
	return errors.New(failure)
}
