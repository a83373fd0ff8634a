//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// sandbox is what one scenario runs in: a fresh HOME, work folder, TMPDIR and model.
type sandbox struct {
	*server
	root, home, work, tmp string
	env                   []string // env is added to the profile's environment.
}

func newSandbox(p *profile) (*sandbox, error) {
	root, err := os.MkdirTemp("", "belay-bench-")
	if err != nil {
		return nil, err
	}
	b := &sandbox{server: newServer(p), root: root, home: root + "/home", work: root + "/work", tmp: root + "/tmp"}
	err = errors.Join(os.Mkdir(b.home, 0o700), os.Mkdir(b.work, 0o700), os.Mkdir(b.tmp, 0o700))
	for name, raw := range p.Files {
		text := string(raw)
		var lines []string
		if json.Unmarshal(raw, &lines) == nil {
			text = strings.Join(lines, "\n")
		}
		err = errors.Join(err, writeFile(filepath.Join(b.home, name), expand(text+"\n", b.vars(""))))
	}
	if err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *sandbox) close() {
	endDescendants()
	b.http.Close()
	_ = os.RemoveAll(b.root) // The root is in the temporary folder.
}

func (b *sandbox) vars(prompt string) map[string]string {
	return map[string]string{"url": b.http.URL, "home": b.home, "work": b.work, "prompt": prompt}
}

// command builds an agent's command line. It inherits none of the bench's environment.
func (b *sandbox) command(argv []string, prompt string) *exec.Cmd {
	vars := b.vars(prompt)
	var args []string
	for _, a := range argv {
		args = append(args, expand(a, vars))
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = b.work
	cmd.Env = []string{"HOME=" + b.home, "PWD=" + b.work, "TMPDIR=" + b.tmp, "PATH=/usr/bin:/bin", "SHELL=/bin/bash", "LANG=C.UTF-8"}
	cmd.Env = append(cmd.Env, b.env...)
	for k, v := range b.profile.Env {
		cmd.Env = append(cmd.Env, k+"="+expand(v, vars))
	}
	return cmd
}

// start launches the agent against a script.
func (b *sandbox) start(argv []string, prompt string, sc script) (*process, error) {
	b.play(sc)
	return startProcess(b.command(argv, prompt), timeout)
}

func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o600)
}
