package toolconf

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/belay/belay/internal/guard/redact"
)

// maxSourced bounds a file that a start-up file runs. A larger one is a program, as nvm.sh is, and not the person's own settings.
const maxSourced = 16 << 10

// IsStartup reports whether a file is a shell's start-up file, or one that such a file runs. Commands can do without these.
func (f File) IsStartup() bool { return f.format == shellFormat }

// startupFiles lists where bash, zsh, ksh, csh, fish and desktop sessions take variables from.
func startupFiles(home, config, zsh string) (paths []string) {
	for _, place := range []struct{ dir, names string }{
		{home, ".profile .bashrc .bash_profile .bash_login .bash_aliases .kshrc .mkshrc .cshrc .tcshrc .login .xprofile .pam_environment"},
		{home, ".zshenv .zprofile .zshrc .zlogin"},
		{zsh, ".zshenv .zprofile .zshrc .zlogin"},
		{config, "fish/config.fish fish/fish_variables"},
	} {
		for name := range strings.FieldsSeq(place.names) {
			paths = append(paths, filepath.Join(place.dir, name))
		}
	}
	for _, dir := range []string{home + "/.bashrc.d", home + "/.oh-my-zsh/custom", config + "/fish/conf.d", config + "/environment.d"} {
		entries, _ := os.ReadDir(dir) // Most of these folders are missing.
		for _, entry := range entries {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

var shellPatterns = sync.OnceValue(func() (p struct{ source, assignment *regexp.Regexp }) {
	p.source = regexp.MustCompile(`(?:^|\s)(?:source|\.)\s+["']?(~|\$HOME|\$\{HOME\}|)"?(/[^\s"';$*]+)`)
	p.assignment = regexp.MustCompile(`^(?:(?:set(?: +-[\w-]+)*|setenv) +(\w+) +|SETUVAR(?: --\w+)* (\w+):|(\w+)=|--([\w-]+)[= ])` +
		`((?:'[^']*'|"(?:[^"\\]|\\[\s\S])*")(?:\\'|'[^'\n]*')*|(?:[^\s;&|()'"\\]|\\.)+)`)
	return p
})

// sourced lists the files in the home folder that a start-up file runs by name.
func sourced(text, home string) (paths []string) {
	for line := range strings.Lines(text) {
		if !strings.Contains(line, "source ") && !strings.Contains(line, ". ") {
			continue
		}
		for _, match := range shellPatterns().source.FindAllStringSubmatch(line, maxFiles) {
			path := filepath.Clean(match[2])
			if match[1] != "" {
				path = filepath.Join(home, path)
			}
			if info, err := os.Stat(path); err == nil && info.Size() <= maxSourced && strings.HasPrefix(path, filepath.Clean(home)+"/") {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// cleanShell takes out values and leaves their lines, since a shell refuses a block that has become empty.
func (c *cleaner) cleanShell(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(withoutAssignedSecrets(text)) {
		line = c.withoutLogins(line)
		judged := line
		if strings.HasPrefix(strings.TrimSpace(line), "alias ") { // An alias's name is a command's, whatever it sounds like.
			_, judged, _ = strings.Cut(line, "=")
		}
		for _, secret := range append(redact.Variable{Value: judged}.Secrets(), redact.New().Hidden(line)...) {
			if isLiteral(secret) {
				line = strings.ReplaceAll(line, secret, withheld)
			}
		}
		kept.WriteString(line)
	}
	c.found = c.found || kept.String() != text
	return kept.String()
}

// withheld stands where a secret was a part of some longer text.
const withheld = "xxxxxxxx"

// withoutAssignedSecrets has each variable that is set to a secret keep the value that it has, so that one which was passed on stays.
func withoutAssignedSecrets(text string) string {
	var kept strings.Builder
	for i := 0; i < len(text); {
		startsWord := i == 0 || strings.IndexByte(" \t\n;#('\"", text[i-1]) >= 0
		if startsWord && mayAssign(text[i:]) && !strings.HasSuffix(text[:i], "alias ") {
			if cleaned, n := cleanAssignment(text[i:]); n > 0 {
				kept.WriteString(cleaned)
				i += n
				continue
			}
		}
		kept.WriteByte(text[i])
		i++
	}
	return kept.String()
}

// mayAssign is a cheap test that spares most words the match against the pattern.
func mayAssign(text string) bool {
	const longestName = 128
	text = text[:min(len(text), longestName)]
	end := strings.IndexAny(text, "= \t\n")
	return end > 0 && (text[end] == '=' || strings.HasPrefix(text, "set") || strings.HasPrefix(text, "SETUVAR") || strings.HasPrefix(text, "--"))
}

// cleanAssignment gives what is to replace the first n bytes of a text, if they set a variable or a flag to a secret.
func cleanAssignment(text string) (cleaned string, n int) {
	match := shellPatterns().assignment.FindStringSubmatch(text)
	if match == nil {
		return "", 0
	}
	name, written := match[1]+match[2]+match[3]+match[4], match[5]
	value := strings.Trim(written, `"'`)
	isComputed := written[0] != '\'' && !isLiteral(value)
	isShellsOwn := name == strings.ToLower(name) && match[4] == "" && redact.IsPlain(value) // A function has such variables as key=up.
	if isComputed || isShellsOwn || len(redact.Variable{Name: name, Value: value}.Secrets()) == 0 || !redact.IsNamedCredential(name, value) {
		return "", 0
	}
	lead := strings.TrimSuffix(match[0], written)
	if match[3] != "" {
		return lead + "${" + name + "-}", len(match[0])
	}
	return lead + withheld, len(match[0])
}

// isLiteral reports whether a value is written out, and not taken from a variable or a command.
func isLiteral(value string) bool { return value != "" && !strings.ContainsAny(value[:1], "$`(") }
