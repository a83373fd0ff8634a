// Package instructions builds the system prompt from belay's own text and the AGENTS.md files that
// apply to a workspace. It follows no link out of the project, and adds nothing that changes by itself.
package instructions

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/session"
)

//go:embed system.md
var system string

// budget is the most bytes that all AGENTS.md files together may have.
const budget = 64 << 10

const (
	name     = "AGENTS.md"
	fallback = "CLAUDE.md" // This serves in a folder that has no AGENTS.md.
)

// Own is what a session brings of its own.
type Own struct {
	System       string // This takes the place of belay's system prompt.
	Instructions string // These count as if they were in the nearest AGENTS.md, but are never cut.

	// Guest is set for an external agent, which has a system prompt of its own. Found is
	// set if it also finds the project's files by itself.
	Guest, Found bool
}

// Load returns the instructions, which end with the extra parts. Nothing in them
// changes by itself, as a date would, so they stay in the provider's cache.
func Load(files sandbox.Files, configDir string, own Own, extra ...string) session.InstructionsLoaded {
	// The nearest file is read first, so that it is the last to be cut.
	l := loader{room: budget}
	if text := strings.TrimSpace(own.Instructions); text != "" {
		l.sections = append(l.sections, Section("instructions", "", text))
	}
	dirs := Ancestors(files)
	root := dirs[len(dirs)-1]
	for _, dir := range dirs {
		if !own.Found {
			l.addFolder(dir, func(path string) (io.ReadCloser, error) { return openUnder(files, root, path) })
		}
	}
	if !slices.Contains(dirs, configDir) {
		l.addFolder(configDir, func(path string) (io.ReadCloser, error) { return os.Open(path) })
	}

	text := fmt.Sprintf("%s\nWorkspace: %s (%s)", cmp.Or(own.System, system), files.Dir(), runtime.GOOS)
	if own.Guest {
		text = own.System
	}
	if len(l.sections) > 0 {
		slices.Reverse(l.sections)
		text += "\n\nFollow these instructions from the user and the project. Where they differ, the later file wins.\n\n" +
			strings.Join(l.sections, "\n\n")
	}
	for _, part := range extra {
		if part != "" {
			text += "\n\n" + part
		}
	}
	return session.InstructionsLoaded{Text: strings.ToValidUTF8(strings.TrimLeft(text, "\n"), "\uFFFD"), Warnings: l.warnings}
}

// Ancestors lists the workspace and the folders above it, up to the root of its
// repository. Outside a repository it lists only the workspace.
func Ancestors(files sandbox.Files) []string {
	var dirs []string
	for dir := files.Dir(); ; dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
		if f, err := files.Open(filepath.Join(dir, ".git")); err == nil {
			f.Close()
			return dirs
		}
		if dir == filepath.Dir(dir) {
			return dirs[:1]
		}
	}
}

// openUnder opens a file of the project. It refuses a link out of the project, by
// which a clone could put any of the user's files into a request.
func openUnder(files sandbox.Files, root, path string) (io.ReadCloser, error) {
	target, err := files.Resolve(path)
	if err != nil {
		return nil, err
	}
	if !sandbox.Holds(root, target) {
		return nil, errors.New("it is a link to a file outside the project")
	}
	return files.Open(target)
}

type loader struct {
	room     int
	sections []string
	warnings []string
}

type opener func(path string) (io.ReadCloser, error)

func (l *loader) addFolder(dir string, open opener) {
	if !l.add(filepath.Join(dir, name), open) {
		l.add(filepath.Join(dir, fallback), open)
	}
}

// add loads one file of instructions, and reports whether it exists.
func (l *loader) add(path string, open opener) bool {
	var text string
	var cut bool
	f, err := open(path)
	if err == nil {
		defer f.Close()
		text, cut, err = textfile.Read(f, l.room)
	}
	if err == nil && strings.ContainsRune(text, 0) {
		err = errors.New("it is not UTF-8 text")
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	if err != nil {
		l.warnings = append(l.warnings, fmt.Sprintf("%s was left out: %v", path, err))
		l.sections = append(l.sections, fmt.Sprintf("[%s could not be loaded: %v]", path, err))
		return true
	}
	l.room -= len(text)
	text = strings.TrimSpace(text)
	if cut {
		l.warnings = append(l.warnings, fmt.Sprintf("%s was cut: %s files may have %d KiB in all, and the nearest come first", path, name, budget>>10))
		text += "\n[This file was cut here for length. Read the rest if you need it.]"
	}
	if text != "" {
		l.sections = append(l.sections, Section("instructions", fmt.Sprintf("path=%q", path), text))
	}
	return true
}

// Section puts someone else's text between tags that nothing in it can close.
func Section(tag, attributes, text string) string {
	parts := strings.Split(text, "</")
	for i := 1; i < len(parts); i++ {
		if rest := strings.TrimSpace(parts[i]); len(rest) >= len(tag) && strings.EqualFold(rest[:len(tag)], tag) {
			parts[i-1] += "&lt;/"
		} else {
			parts[i-1] += "</"
		}
	}
	return "<" + strings.TrimSpace(tag+" "+attributes) + ">\n" + strings.Join(parts, "") + "\n</" + tag + ">"
}
