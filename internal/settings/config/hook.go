package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/session"
)

// Hook is a [[hooks]] table.
type Hook struct {
	On       session.HookPoint `toml:"on"`
	Tools    string            `toml:"tools"`
	Command  string            `toml:"command"`
	Name     string            `toml:"name"`
	Time     any               `toml:"timeout"`
	Confined bool              `toml:"sandbox"` // The hook runs where the agent's commands do.

	Timeout time.Duration `toml:"-"`
}

const hookForm = `write a table like [[hooks]], with text for on and command, and for any of tools, timeout and name, and true or false for sandbox`

// setHooks takes the next [[hooks]] table, or all of a list that is written on the key's own line.
func (f *file) setHooks(value any, line int) error {
	list, _ := value.([]any)
	if len(f.hooks) >= len(list) {
		return errors.New(hookForm)
	}
	err := f.addHook(list[len(f.hooks)])
	if isInline := !strings.HasPrefix(strings.TrimSpace(f.lines[line-1]), "["); err == nil && isInline && len(f.hooks) < len(list) {
		return f.setHooks(value, line)
	}
	return err
}

func (f *file) addHook(table any) error {
	var h Hook
	if err := decodeTable(table, &h, hookForm); err != nil || strings.TrimSpace(h.Command) == "" {
		return cmp.Or(err, errors.New(hookForm))
	}
	if h.Time != nil {
		if err := setDuration(&h.Timeout, fmt.Sprint(h.Time)); err != nil {
			return fmt.Errorf("timeout: %w", err)
		}
	}
	h.Command = strings.ReplaceAll(h.Command, "\r\n", "\n")
	if h.Name == "" {
		h.Name, _, _ = strings.Cut(fmt.Sprintf("%.60s", strings.TrimSpace(h.Command)), "\n")
	}
	f.hooks = append(f.hooks, h)
	return hook.Check(h.On, h.Tools)
}
