//go:build yzma

package inprocess

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hybridgroup/yzma/pkg/llama"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

func (l *loaded) generate(ctx context.Context, req *model.Request, send func(model.Chunk)) error {
	text, err := l.format(req)
	if err != nil {
		return err
	}
	prompt := llama.Tokenize(l.vocab, text, true, true)
	if len(prompt) >= l.window {
		return &model.Error{Class: model.Overflow, Message: fmt.Sprintf("the request (%d tokens) exceeds the context size (%d tokens)", len(prompt), l.window)}
	}
	defer l.abortOn(ctx)()

	hits := l.rewind(prompt)
	for batch := range slices.Chunk(prompt[hits:], batchSize) {
		send(model.Progress{Stage: "reading the prompt", Done: int64(len(l.cached)), Total: int64(len(prompt))})
		if err := l.decode(ctx, batch); err != nil {
			return err
		}
	}
	limit := l.window - len(prompt)
	if req.MaxOutput > 0 {
		limit = min(limit, req.MaxOutput)
	}
	done, err := l.write(ctx, int64(limit), send)
	if err != nil {
		return err
	}
	done.Usage.Input, done.Usage.CacheRead = int64(len(prompt)-hits), int64(hits)
	send(done)
	return nil
}

// abortOn stops work in the middle of a batch when ctx ends. The function that
// it returns makes sure that the abort cannot hit the next request.
func (l *loaded) abortOn(ctx context.Context) (stop func()) {
	aborted := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		l.abort.Store(true)
		close(aborted)
	})
	return func() {
		if !cancel() {
			<-aborted
			l.abort.Store(false)
		}
	}
}

// rewind cuts the cache back to what it shares with a prompt, and returns how
// much that is. The last token is always read again, to get its prediction.
func (l *loaded) rewind(prompt []llama.Token) int {
	same := 0
	for same < min(len(l.cached), len(prompt)-1) && l.cached[same] == prompt[same] {
		same++
	}
	if cut, _ := llama.MemorySeqRm(l.memory, 0, llama.Pos(same), -1); !cut {
		// A recurrent model cannot go back. Clearing fails only if there is no cache.
		_ = llama.MemoryClear(l.memory, true)
		same = 0
	}
	l.cached = l.cached[:same]
	return same
}

// decode adds tokens to the cache. If it fails, the next rewind removes what it left there.
func (l *loaded) decode(ctx context.Context, tokens []llama.Token) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	status, err := llama.Decode(l.context, llama.BatchGetOne(tokens))
	runtime.KeepAlive(tokens) // The batch's pointer went through C, unseen by the collector.
	switch {
	case err == nil && status == 0:
		l.cached = append(l.cached, tokens...)
		return nil
	case ctx.Err() != nil:
		library.complaint.Store(nil) // The error that was logged is about the abort.
		return context.Cause(ctx)
	}
	return explain(fmt.Sprintf("llama.cpp could not run the model (status %d)", status))
}

// write samples a reply of at most limit tokens.
func (l *loaded) write(ctx context.Context, limit int64, send func(model.Chunk)) (model.Done, error) {
	sampler := l.sampler()
	defer llama.SamplerFree(sampler)
	done := model.Done{Stop: model.StopLength}
	reply := pieces{Reply: provider.Reply{Emit: send}}
	for {
		token := llama.SamplerSample(sampler, l.context, -1)
		done.Usage.Output++
		if llama.VocabIsEOG(l.vocab, token) {
			done.Stop = model.StopEnd
			break
		}
		reply.add(l.piece(token))
		if done.Usage.Output == limit {
			break
		}
		if err := l.decode(ctx, []llama.Token{token}); err != nil {
			return model.Done{}, err
		}
	}
	reply.end()
	return done, nil
}

// sampler has llama-server's defaults.
func (l *loaded) sampler() llama.Sampler {
	chain := llama.SamplerChainInit(llama.SamplerChainDefaultParams())
	for _, s := range []llama.Sampler{
		llama.SamplerInitTopK(40),
		llama.SamplerInitTopP(0.95, 1),
		llama.SamplerInitMinP(0.05, 1),
		llama.SamplerInitTempExt(l.config.temperature, 0, 1),
		llama.SamplerInitDist(uint32(l.config.seed)),
	} {
		llama.SamplerChainAdd(chain, s)
	}
	return chain
}

func (l *loaded) piece(token llama.Token) string {
	text := make([]byte, 32)
	n := llama.TokenToPiece(l.vocab, token, text, 0, true)
	if n < 0 { // The result is minus the size that the text needs.
		text = make([]byte, -n)
		n = llama.TokenToPiece(l.vocab, token, text, 0, true)
	}
	return string(text[:n])
}

// format applies the chat template. Past reasoning is left out, as the
// templates of models that reason do.
func (l *loaded) format(req *model.Request) (string, error) {
	var chat []llama.ChatMessage
	if req.System != "" {
		chat = append(chat, llama.NewChatMessage("system", l.defuse.Replace(req.System)))
	}
	for _, m := range req.Messages {
		chat = append(chat, llama.NewChatMessage(string(m.Role), l.defuse.Replace(provider.Text(m, "\n\n"))))
	}
	size := llama.ChatApplyTemplate(l.template, chat, true, nil)
	if size <= 0 {
		return "", errors.New("libllama does not know this chat template: name a built-in one with --chat-template, or use llama-server")
	}
	text := make([]byte, size)
	llama.ChatApplyTemplate(l.template, chat, true, text)
	return string(text), nil
}

// defuser keeps a message's text from being read as the template's. It puts a
// zero-width space inside each control token, so that a file cannot end its
// message and speak as someone else, and replaces NUL, which ends a C string.
func defuser(vocab llama.Vocab) *strings.Replacer {
	pairs := []string{"\x00", "\uFFFD"}
	for token := range llama.Token(llama.VocabNTokens(vocab)) {
		if !llama.VocabIsControl(vocab, token) {
			continue
		}
		text := llama.VocabGetText(vocab, token)
		// Some models have tokens for the tags of a call, which are meant as such.
		if _, first := utf8.DecodeRuneInString(text); first < len(text) && !strings.HasSuffix(text, "tool_call>") {
			pairs = append(pairs, text, text[:first]+"\u200B"+text[first:])
		}
	}
	return strings.NewReplacer(pairs...)
}
