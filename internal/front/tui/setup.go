package tui

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/internal/front/tui/transcript"
	"github.com/belay/belay/internal/service/machine"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

// Choice is the model that a person has picked. It has no Model if they left without one.
type Choice struct {
	Model, BaseURL string
	Keys           map[string]string // They are by provider, and for this run alone.
}

// setup walks a person through choosing a model. It calls only the server that they name, and writes no key.
type setup struct {
	ctx     context.Context
	local   machine.Setup
	dir     string
	offers  []config.Offer
	screen  *screen
	t       transcript.Transcript
	menu    *menu // menu is nil while a server is being asked.
	home    *menu
	choice  Choice
	problem string // problem says what is wrong with the last answer, until the next key.
}

// Setup asks for a model.
func Setup(ctx context.Context, local machine.Setup, dir string, env []string) (Choice, error) {
	offers, err := local.Offers(dir)
	if err != nil {
		return Choice{}, err
	}
	s := &setup{ctx: ctx, local: local, dir: dir, offers: offers}
	s.screen = newScreen(&s.t.Layout, env)
	s.begin()
	err = s.screen.run(ctx, s)
	return s.choice, err
}

func (s *setup) Init() tea.Cmd { return tea.RequestBackgroundColor }

func (s *setup) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case then:
		msg()
	case tea.PasteMsg:
		if s.menu != nil {
			s.menu.paste(msg.Content)
		}
	case tea.KeyPressMsg:
		s.key(msg)
	}
	return s, s.screen.flush(s.t.Take())
}

func (s *setup) key(k tea.KeyPressMsg) {
	s.problem = ""
	backsOut := k.String() == "esc" && s.menu == s.home
	switch {
	case backsOut || k.String() == "ctrl+c" || k.String() == "ctrl+d":
		s.screen.leave()
	case s.menu == nil || s.screen.leaving:
	case k.String() == "esc":
		s.begin()
	default:
		if choice, done := s.menu.key(k); done {
			s.menu.chosen(choice)
		}
	}
}

func (s *setup) View() tea.View {
	theme := s.t.Theme
	lines := append([]string{""}, s.t.Hang("belay  ", theme.Accent.And(theme.Bold), theme.Dim, "Welcome. There is no model to work with yet.")...)
	lines = append(lines, "")
	if s.menu == nil {
		return s.screen.view(append(lines, "Asking the server for its models…"), nil, false)
	}
	body, cursor := s.menu.view(s.t.Layout, min(14, s.screen.height-6))
	if s.problem != "" {
		body = append(append(body, ""), s.t.Hang("✗ ", theme.Bad, theme.Bad, s.problem)...)
	}
	cursor.Y += len(lines)
	return s.screen.view(append(lines, body...), &cursor, false)
}

func (s *setup) begin() {
	steps := map[string]func(){"server": s.server, "ollama": s.ollama, "file": s.file}
	var items []item
	for _, o := range s.offers {
		detail := "from your config"
		if !o.Ready {
			detail = "needs " + o.Variable
		}
		items = append(items, item{"provider " + o.Provider, o.Provider, detail})
		steps["provider "+o.Provider] = func() { s.provider(o) }
	}
	items = append(items,
		item{"server", "a server", "llama-server, vLLM, LM Studio…"}, item{"ollama", "ollama", "on this machine"}, item{"file", "a GGUF file", "run with llama.cpp"})
	s.home = &menu{title: "Where does your model run?", hint: "↑↓ and enter · esc leaves", items: items, chosen: func(value string) { steps[value]() }}
	s.menu = s.home
}

// ask asks for a line of text.
func (s *setup) ask(title, hint string, chosen func(string)) {
	s.menu = &menu{title: title, hint: hint + " · esc goes back", free: true, chosen: chosen}
}

func (s *setup) provider(o config.Offer) {
	name := func(keys map[string]string) {
		s.ask("Which model of "+o.Provider+"?", "its ID", func(id string) { s.finish(Choice{Model: o.Provider + "/" + id, Keys: keys}) })
		if o.Model != "" {
			s.menu.items, s.menu.hint = []item{{o.Model, o.Model, "the default"}}, "or type another ID · esc goes back"
		}
	}
	if o.Ready {
		name(nil)
		return
	}
	s.ask("Paste your key for "+o.Provider+".", "it is used for this run, and not saved", func(key string) {
		s.t.Note("To skip this next time, set %s in your shell.", o.Variable)
		name(map[string]string{o.Provider: key})
	})
	s.menu.secret = true
}

func (s *setup) server() {
	s.ask("What is the server's URL?", "such as http://localhost:8080/v1", func(typed string) {
		url := baseURL(typed)
		s.served("openai", url, url)
	})
}

// baseURL completes an address as servers print it, such as localhost:8080.
func baseURL(typed string) string {
	if !strings.Contains(typed, "://") {
		typed = "http://" + typed
	}
	typed = strings.TrimSuffix(typed, "/")
	if strings.Count(typed, "/") == 2 {
		typed += "/v1"
	}
	return typed
}

func (s *setup) ollama() {
	usual := s.local.OllamaURL()
	s.ask("Where does Ollama listen?", "or type another URL", func(url string) {
		url = baseURL(url)
		if url == usual {
			s.served("ollama", url, "")
		} else {
			s.served("ollama", url, url)
		}
	})
	s.menu.items = []item{{usual, usual, "the default"}}
}

// served offers a server's models. A server that lists none may still have some.
func (s *setup) served(provider, url, saved string) {
	if err := settings.Of(session.Settings{BaseURL: url}).Check("setting"); err != nil {
		s.problem = err.Error()
		return
	}
	s.menu = nil
	s.screen.outside(func() then {
		ids, err := machine.ServedModels(s.ctx, url)
		return func() {
			if err != nil {
				s.problem = "The server's models could not be listed: " + err.Error()
			}
			s.ask("Which model?", "choose or type its name", func(id string) { s.finish(Choice{Model: provider + "/" + id, BaseURL: saved}) })
			for _, id := range ids {
				s.menu.items = append(s.menu.items, item{value: id, label: id})
			}
		}
	})
}

func (s *setup) file() {
	s.ask("Where is the GGUF file?", "llama-server must be on the PATH", func(path string) {
		name, err := s.modelAt(path)
		if err != nil {
			s.problem = err.Error()
			return
		}
		s.finish(Choice{Model: name})
	})
}

// modelAt checks a model's file now, or else every later run would begin with a default that cannot work.
func (s *setup) modelAt(path string) (string, error) {
	path = strings.Trim(path, `'"`)
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(s.screen.env.Get("HOME"), rest)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	name := "llama/" + path
	if !config.LoadsFile(name) {
		return "", errors.New("The file's name must end in .gguf.") //nolint:staticcheck // It is shown alone, as a sentence.
	}
	_, err = s.local.Choices(session.Settings{}, settings.Of(session.Settings{Model: name, Dir: s.dir}))
	return name, err
}

// finish offers to save a choice, unless it would be of no use without its key.
func (s *setup) finish(c Choice) {
	done := func(answer string) {
		s.choice = c
		s.screen.leave()
		if answer != "save" {
			return
		}
		if path, err := s.local.SaveModel(c.Model, c.BaseURL); err != nil {
			s.t.Warn("The choice is not saved: %v", err)
		} else {
			s.t.Note("Saved in %s.", path)
		}
	}
	if c.Keys != nil {
		done("")
		return
	}
	s.menu = &menu{title: "Make " + c.Model + " your default?", hint: "↑↓ and enter · esc goes back", chosen: done, items: []item{
		{"save", "Yes", "add it to config.toml"}, {"once", "No", "for this run only"},
	}}
}
