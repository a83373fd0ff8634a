package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/internal/sandbox/limit"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/session"
)

// eachTable sets the table that a key such as [providers.acme] names, or all of those under [providers].
func eachTable(key toml.Key, value any, form string, set func(name string, table any) error) error {
	all, isTable := value.(map[string]any)
	if mayBeEmpty := key[0] == "agents"; !isTable || len(all) == 0 && !mayBeEmpty {
		return errors.New(form)
	}
	if len(key) > 1 {
		return set(key[1], all[key[1]])
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if err := set(name, all[name]); err != nil {
			return err
		}
	}
	return nil
}

// decodeTable decodes a table strictly. Its error says in what form to write the table.
func decodeTable(table, to any, form string) error {
	text, err := toml.Marshal(table)
	if err == nil {
		err = toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(to)
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		return unknownKey(unknown.Errors[0].Key()[0], form)
	} else if err != nil {
		return errors.New(form)
	}
	return nil
}

func unknownKey(key, form string) error {
	return fmt.Errorf("this table has the unknown key %q (a setting of belay's own goes above the first table); %s", key, form)
}

// setDuration parses a time in a table, and leaves the default if the table has none.
func setDuration(to *time.Duration, text string) (err error) {
	if text != "" {
		*to, err = settings.ParseDuration(text)
	}
	return err
}

// setModel takes a table such as [models."openai/qwen3"].
func (f *file) setModel(key toml.Key, value any) error {
	const form = `write a table like [models."openai/NAME"], with numbers for any of context_window, input, output, cache_read and cache_write, ` +
		`and any tiers = [{ above = TOKENS, input = PRICE, output = PRICE }]`
	if len(key) != 2 || settings.CheckModel(key[1]) != nil {
		return errors.New(form)
	}
	models, _ := value.(map[string]any)
	given, _ := models[key[1]].(map[string]any)
	e := catalog.Entry{Model: key[1]}
	if err := decodeTable(models[key[1]], &e, form); err != nil || !e.Valid() {
		return cmp.Or(err, errors.New(form))
	}
	e.Free = given["input"] != nil && given["output"] != nil && e.Input+e.Output == 0
	f.models[key[1]] = e
	return nil
}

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

// leastSize is the lowest limit in bytes. Not even a shell runs in less, so a lower value has the wrong unit.
const leastSize = 1 << 20

// Limits returns the limits on the commands of a session.
func (c *Config) Limits() limit.Set { return c.limits.Or(limit.Default()) }

// setLimits takes the table [limits].
func (f *file) setLimits(key toml.Key, value any) error {
	const form = `write a table like [limits], with any of memory = "4GiB", processes = 1000 and tmp = "2GiB"; "none" lifts one`
	values, isTable := value.(map[string]any)
	if !isTable || len(key) > 2 {
		return errors.New(form)
	}
	fields := limitFields(&f.limits)
	for name, value := range values {
		to, text := fields[name], fmt.Sprint(value)
		var err error
		switch {
		case to == nil:
			return unknownKey(name, form)
		case text == "none":
			*to = limit.None
		case name == "processes":
			if *to, err = strconv.ParseInt(text, 10, 20); err != nil || *to < 1 {
				err = fmt.Errorf("%q is not a whole number from 1 to %d", text, 1<<19-1)
			}
		default:
			*to, err = settings.ParseSize(text)
			if err == nil && *to < leastSize {
				err = fmt.Errorf("%q is less than 1MiB", text)
			}
		}
		if err != nil {
			return fmt.Errorf(`%s: %w; "none" lifts the limit`, name, err)
		}
	}
	return nil
}

// tightenLimits drops the limits of a project's file that are higher than those that hold without it.
func (c *Config) tightenLimits(f *file) {
	if f.limits == (limit.Set{}) {
		return
	}
	current := c.Limits()
	wanted, allowed := limitFields(&f.limits), limitFields(&current)
	for _, name := range []string{"memory", "processes", "tmp"} {
		if *wanted[name] > *allowed[name] {
			c.ignore(f, "limits."+name, "")
			*wanted[name] = 0
		}
	}
}

func limitFields(s *limit.Set) map[string]*int64 {
	return map[string]*int64{"memory": &s.Memory, "processes": &s.Processes, "tmp": &s.Tmp}
}
