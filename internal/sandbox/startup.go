package sandbox

import "path/filepath"

// StartupFiles lists the files and folders in a home from which the person's shell, git, editor or
// desktop runs code without being asked to. They matter where the home is writable: as the
// workspace, or by an approval for something else in it.
func StartupFiles(home string) []string {
	if !filepath.IsAbs(home) {
		return nil
	}
	return under(home,
		".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".bashrc.d",
		".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout", ".config/fish", ".xprofile", ".xinitrc",
		".gitconfig", ".config/git", ".vimrc", ".config/nvim", ".tmux.conf",
		".config/autostart", ".config/systemd", ".config/environment.d", "Library/LaunchAgents",
		"bin", ".local/bin",
	)
}
