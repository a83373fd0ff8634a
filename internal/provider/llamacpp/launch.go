package llamacpp

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// Launch says how to start llama-server.
type Launch struct {
	Args   []string            // Args are the user's arguments, which are passed on in order.
	Files  sandbox.Files       // Files is the workspace, in which relative paths start.
	Getenv func(string) string // Getenv reads the server's environment.

	// Sandbox opens an unconfined sandbox on the workspace. A server runs as a command
	// of that sandbox, and so ends with belay, however belay ends.
	Sandbox func() (sandbox.Sandbox, error)
}

// command is a llama-server's command line, less its address.
type command struct {
	words    []string
	stage    string // stage is what a person is shown until the server is ready.
	identity string // identity is the same for launches that can share a server.
}

func (l Launch) command(id string) (command, error) {
	c := command{stage: "loading the model"}
	source, err := l.source(id)
	if err != nil {
		return c, err
	}
	if source[0] == "--hf-repo" {
		c.stage = "fetching and loading the model"
	}
	if i := slices.IndexFunc(l.Args, isFlag("--host", "--port", "--reuse-port", "--api-key", "--api-key-file", "--api-prefix", "--ssl-key-file", "--ssl-cert-file")); i >= 0 {
		return c, fmt.Errorf("belay keeps the llama-server that it starts private, so it cannot pass %s; start the server yourself and give --base-url", flagName(l.Args[i]))
	}
	program, err := find(l.Getenv("PATH"))
	if err != nil {
		return c, err
	}
	c.words = slices.Concat([]string{program}, source, []string{"--host", "127.0.0.1"})
	// By default slots share their memory, and each request empties the other slots.
	if !slices.ContainsFunc(l.Args, isFlag("-np", "--parallel")) && l.Getenv("LLAMA_ARG_N_PARALLEL") == "" {
		c.words = append(c.words, "--parallel", "1")
	}
	c.words = append(c.words, l.Args...)
	c.identity = fmt.Sprintf("%q", c.words)
	if slices.ContainsFunc(l.Args, l.inWorkspace) {
		c.identity += l.Files.Dir()
	}
	return c, nil
}

// source gives the arguments that name a model.
func (l Launch) source(id string) ([]string, error) {
	if repo, ok := strings.CutPrefix(id, "hf:"); ok {
		if owner, name, _ := strings.Cut(repo, "/"); owner == "" || name == "" || owner[0] == '-' || strings.Contains(name, "/") {
			return nil, errors.New("a model on Hugging Face is named llama/hf:OWNER/REPO or llama/hf:OWNER/REPO:QUANT")
		}
		return []string{"--hf-repo", repo}, nil
	}
	// The file's own name is kept even if it is a link: the names of further shards follow from it.
	folder, name := filepath.Split(id)
	folder, err := l.Files.Resolve(folder + ".")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(folder, name)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("there is no model file at %s; name one as llama/PATH.gguf or llama//ABSOLUTE/PATH.gguf, "+
			"one to download as llama/hf:OWNER/REPO, or a running server with --base-url", path)
	}
	return []string{"--model", path}, nil
}

// inWorkspace reports whether an argument means a file of this workspace, alone or
// in a list such as FILE:SCALE,FILE:SCALE.
func (l Launch) inWorkspace(arg string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(arg, func(r rune) bool { return r == ',' || r == ':' }), func(path string) bool {
		_, err := os.Stat(filepath.Join(l.Files.Dir(), path))
		return err == nil && !filepath.IsAbs(path)
	})
}

func isFlag(names ...string) func(string) bool {
	return func(arg string) bool { return slices.Contains(names, flagName(arg)) }
}

// flagName reads an underscore as a dash, as llama.cpp does.
func flagName(arg string) string {
	name, _, _ := strings.Cut(arg, "=")
	return strings.ReplaceAll(name, "_", "-")
}

// find skips relative folders, through which a workspace could supply the program.
func find(path string) (string, error) {
	for _, dir := range filepath.SplitList(path) {
		if program, err := exec.LookPath(filepath.Join(dir, "llama-server")); err == nil && filepath.IsAbs(dir) {
			return program, nil
		}
	}
	return "", errors.New("llama-server is not on the PATH; install llama.cpp (with brew, conda or from github.com/ggml-org/llama.cpp), or give the --base-url of a running server")
}

// script runs the command in any POSIX shell, less the variables that would change its address or add keys.
func (c command) script(port string) string {
	script := "unset LLAMA_ARG_REUSE_PORT LLAMA_ARG_API_PREFIX LLAMA_ARG_API_KEY_FILE LLAMA_ARG_SSL_KEY_FILE LLAMA_ARG_SSL_CERT_FILE; exec"
	return script + " " + sandbox.Words(slices.Concat(c.words[:1], []string{"--port", port}, c.words[1:])...)
}
