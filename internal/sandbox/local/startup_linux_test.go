package local_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox"
)

func TestAWritableHomeKeepsItsStartupFiles(t *testing.T) {
	const setup = "mkdir home/dotfiles; echo >home/.bashrc; echo >home/dotfiles/zsh; ln -s dotfiles/zsh home/.zshrc"
	plants := []string{
		"echo >>~/.bashrc", "echo >>~/dotfiles/zsh", "echo >~/.profile", "ln -s x ~/.zshenv", "echo >~/x; mv ~/x ~/.bash_login",
		"mkdir -p ~/.local/bin; echo >~/.local/bin/ls", "mkdir -p ~/y/autostart; mv -T ~/y ~/.config",
	}
	b := site{setup: setup, workspace: "home"}.forbids(t, plants...)
	b.can("echo >notes; mkdir -p .config/tool; echo >.config/tool/settings")
	if got := b.told("echo >.profile"); !strings.Contains(got, `write_paths: ["$R/home/.profile"]`) {
		t.Errorf("told %q", got)
	}
	b.expect(true, sandbox.Access{WritePaths: []string{"$R/home/.bashrc", "$R/home/.profile"}}, "echo >>.bashrc; echo >.profile")

	b = site{setup: setup}.open(t, true)
	home := sandbox.Access{WritePaths: []string{"$R/home"}}
	b.expect(false, home, plants...)
	b.expect(true, home, "mkdir -p ~/.tool ~/.config")
	config := sandbox.Access{WritePaths: []string{"$R/home/.config"}}
	b.expect(true, config, "mkdir ~/.config/tool")
	b.expect(false, config, "mkdir ~/.config/autostart")
}
