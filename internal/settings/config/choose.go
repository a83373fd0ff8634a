package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/session"
)

// Offer is a provider that a person with no model could choose.
type Offer struct {
	Provider string
	Model    string // Model is the ID of the provider's default model, if it has a default.
	Variable string // This variable holds the provider's key, if it needs a key.
	Ready    bool   // No key is missing.
}

// Offers lists the providers, or none if a model or an agent is configured.
func (c *Config) Offers() (offers []Offer) {
	if c.Defaults.Model != "" || c.Defaults.Agent != "" {
		return nil
	}
	var builtIn []Offer
	for _, v := range c.allVendors() {
		offer := Offer{Provider: v.Name, Model: v.Model, Ready: !v.NeedsKey || c.hasKey(v)}
		offer.Variable, _ = c.env.first(v.Keys...)
		if offer.Variable == "" && len(v.Keys) > 0 {
			offer.Variable = v.Keys[0]
		}
		switch {
		case v.IsCloud() && !offer.Ready: // A cloud takes more than a pasted key.
		case v.named:
			offers = append(offers, offer)
		case v.Model != "":
			builtIn = append(builtIn, offer)
		}
	}
	return append(offers, builtIn...)
}

// SaveModel adds a model to the user's config.toml, and changes no byte that is there.
func SaveModel(paths Paths, model, baseURL string) (string, error) {
	path := filepath.Join(paths.Config, fileName)
	f, err := readFile(path)
	if err = cmp.Or(err, settings.Of(session.Settings{Model: model, BaseURL: baseURL}).Check("the choice")); err != nil {
		return path, err
	}
	added := struct {
		Model   string `toml:"model"`
		BaseURL string `toml:"base_url,omitempty"`
	}{model, baseURL}
	switch _, named := f.places["model"]; {
	case named:
		return path, fmt.Errorf("%s names a model already", path)
	case f.BaseURL == baseURL:
		added.BaseURL = ""
	case f.BaseURL != "" && (baseURL != "" || settings.Provider(model) != "openai"): // This model's key would go to that URL.
		return path, fmt.Errorf("%s has another base_url", path)
	}
	lines, err := toml.Marshal(added)
	if err != nil {
		return path, err
	}
	return path, prepend(path, string(lines)) // After a table's heading, the lines would belong to that table.
}

// prepend replaces a file in one step, and keeps its mode, a byte order mark and any link to it.
func prepend(path, text string) error {
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	rest := strings.TrimPrefix(string(old), "\ufeff")
	return textfile.Replace(path, []byte(string(old[:len(old)-len(rest)])+text+rest), mode)
}
