package config

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox/limit"
)

func TestLimits(t *testing.T) {
	const user = "[limits]\nmemory = '4GiB'\nprocesses = 500\ntmp = '1 GB'\n"
	users := limit.Set{Memory: 4 << 30, Processes: 500, Tmp: 1e9}
	for name, c := range map[string]struct {
		user, project string
		want          limit.Set // Zero stands for the default.
		said          string    // It is a part of the error, or of the warnings.
	}{
		"defaults":              {},
		"all three":             {user: user, want: users},
		"as Windows saves it":   {user: "\uFEFF" + strings.ReplaceAll(user, "\n", " # mine\r\n"), want: users},
		"dotted keys":           {user: "limits.memory = '4GiB'\nlimits.processes = '500'", want: limit.Set{Memory: 4 << 30, Processes: 500}},
		"lifted":                {user: "limits = {memory = 'none', processes = 'none', tmp = 'none'}", want: limit.Unlimited()},
		"a project tightens":    {user: user, project: "[limits]\nprocesses = 20", want: limit.Set{Processes: 20}.Or(users)},
		"one that was lifted":   {user: "limits.tmp = 'none'", project: "limits.tmp = '9TiB'", want: limit.Set{Tmp: 9 << 40}},
		"it cannot raise":       {user: user, project: "[limits]\nmemory = '5GiB'\ntmp = '2MiB'", want: limit.Set{Tmp: 2 << 20}.Or(users), said: "limits.memory is ignored"},
		"nor lift a default":    {project: "[limits]\nprocesses = 'none'", said: "limits.processes is ignored"},
		"a size needs its unit": {user: "\n[limits]\nmemory = 4096", said: `config.toml:2: memory: "4096" is not a size`},
		"a slip of the unit":    {user: "[limits]\nmemory = '4KiB'", said: "less than 1MiB"},
		"zero does not lift":    {user: "[limits]\nprocesses = 0", said: `"none" lifts the limit`},
		"a fraction":            {user: "[limits]\nprocesses = 1.5", said: "not a whole number"},
		"an unknown key":        {user: "[limits]\nram = '4GiB'", said: `unknown key "ram"`},
		"not a table":           {user: "limits = 'none'", said: "write a table like [limits]"},
	} {
		cfg, err := load(t, c.user, c.project, nil)
		if err != nil {
			if c.said == "" || !strings.Contains(err.Error(), c.said) {
				t.Errorf("%s: %v", name, err)
			}
			continue
		}
		warnings := strings.Join(cfg.Warnings, "\n")
		if got, want := cfg.Limits(), c.want.Or(limit.Default()); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
		if !strings.Contains(warnings, c.said) || c.said == "" && warnings != "" {
			t.Errorf("%s: warned %q, want %q", name, warnings, c.said)
		}
	}
}
