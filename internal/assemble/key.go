package assemble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/keycommand"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// credential is a key that is asked for before each request.
type credential struct {
	key     string
	printed bool // printed came from a key command.
}

// rekeyed is a model whose key comes from [Options.Key] or from a command. It is made
// anew when the key changes, which is rare, so that no adapter need know of this.
type rekeyed struct {
	models   *Models
	cfg      *config.Config
	route    route
	settings session.Settings

	credential
	current backend
	failure error // The next request reports this failure of learnKey.
}

// askForKey asks the program, and then the person's command. With no key from either, the route's own is used.
func (ms *Models) askForKey(ctx context.Context, cfg *config.Config, r route, refused string) (credential, error) {
	if ms.home.Key != nil {
		key, err := ms.home.Key(ctx, r.vendor.Name)
		if err != nil {
			return credential{}, fmt.Errorf("get a key: %w", err)
		}
		if key = strings.TrimSpace(key); key != "" {
			return credential{key: key}, nil
		}
	}
	if r.access.KeyCommand.Script == "" {
		return credential{}, nil
	}
	key, err := ms.printedKey(ctx, cfg, r.vendor, refused)
	return credential{key: key, printed: true}, err
}

// printedKey gives the key that a vendor's command prints. Refused is a key that the provider has just turned down, or "".
func (ms *Models) printedKey(ctx context.Context, cfg *config.Config, v config.Vendor, refused string) (string, error) {
	// It runs unconfined, so never in the workspace, where the agent could plant a script for it.
	open := func() (sandbox.Sandbox, error) { return ms.home.personalSandbox(cfg, ms.home.Paths.Config, nil) }
	key, err := ms.printedKeys.Key(ctx, keycommand.Command{Script: v.KeyCommand.Script, Timeout: v.KeyCommand.Timeout, Open: open}, refused)
	if err != nil && ctx.Err() == nil {
		return "", &model.Error{Class: model.Auth, Message: ms.home.Redactor.Text(fmt.Sprintf("the key_command of %s failed: %v", v.Name, err))}
	}
	return key, err
}

func (r *rekeyed) refresh(ctx context.Context, refused string) error {
	if failure := r.failure; failure != nil {
		r.failure = nil
		return failure
	}
	given, err := r.models.askForKey(ctx, r.cfg, r.route, refused)
	if err != nil {
		return err
	}
	turn.Hold(ctx, given.key)
	if given == r.credential && r.current.Model != nil {
		return nil
	}
	r.release()
	r.credential = given
	keyed := r.route
	keyed.Key = cmp.Or(given.key, keyed.Key)
	keyed.KeyHeaders = keyed.access.KeyHeaders(keyed.Key, given.printed)
	r.current, err = r.models.adapt(keyed, r.settings)
	return err
}

// Stream implements [model.Model]. If a command's key is refused, it runs the command again, and tries a new key once.
func (r *rekeyed) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return provider.Chunks(ctx, func(ctx context.Context, emit func(model.Chunk)) error {
		if err := r.refresh(ctx, ""); err != nil {
			return err
		}
		begun, err := r.relay(ctx, req, emit)
		failure, classified := errors.AsType[*model.Error](err)
		if !r.printed || begun || !classified || failure.Class != model.Auth {
			return err
		}
		refused := r.key
		if err := r.refresh(ctx, refused); err != nil {
			return err
		}
		if r.key != refused {
			_, err = r.relay(ctx, req, emit)
		}
		return err
	})
}

// relay passes a reply on, and reports whether the model had begun it.
func (r *rekeyed) relay(ctx context.Context, req *model.Request, emit func(model.Chunk)) (begun bool, _ error) {
	for chunk, err := range r.current.Stream(ctx, req) {
		if err != nil {
			return begun, err
		}
		if _, waiting := chunk.(model.Progress); !waiting {
			begun = true
		}
		emit(chunk)
	}
	return begun, nil
}

// learnKey asks for the first key ahead of the first request.
func (r *rekeyed) learnKey(ctx context.Context) {
	if r.current.Model != nil {
		return
	}
	if err := r.refresh(ctx, ""); err != nil && ctx.Err() == nil {
		r.failure = err // The request reports it, where it can be retried.
	}
}

func (r *rekeyed) connect(ctx context.Context, show func(model.Progress)) (int, error) {
	r.learnKey(ctx)
	if r.current.connect == nil {
		return 0, nil
	}
	return r.current.connect(ctx, show)
}

func (r *rekeyed) release() {
	if r.current.release != nil {
		r.current.release()
	}
}
